"""Runs the commands of docs/deliveries.md on real municipalities, and checks what is published."""

import csv
import io
import json
import os
import re
import subprocess

import boto3
import geopandas
import numpy
import pandas
import pyproj
import pytest
import shapely

from dsp_pipeline.embedded.stack import BUCKET, Stack, scratch_folder
from dsp_pipeline_tests.imports.files import zip_up
from dsp_pipeline_tests.processes import PATH, PROJECT

TOWNS = {"placido": "1200385", "ribeirao": "3543402"}
MANUAL = (PROJECT / "docs/deliveries.md").read_text()
BLOCKS = re.findall(r"(?s)```sh\n(.*?)```(?:\n\n```text\nError: (.*?)\n```)?", MANUAL)


def write_borders(data_folder, path):
    """Writes the three levels, and returns the border of each municipality."""

    def read(layer, column, codes):
        rows = geopandas.read_file(data_folder / "brazil_territory.gpkg", layer=layer)
        rows = rows[rows[column].astype(str).isin(codes)]
        rows.to_file(path, layer=layer)
        return rows

    # The last two have no delivery.
    towns = read("municipality", "mun_code", [*TOWNS.values(), "3548906", "3127107"])
    states = read("state", "state_code", list(towns["state_code"].astype(str)))
    read("region", "region_code", list(states["region_code"].astype(str)))
    return dict(zip(towns["mun_code"], towns.geometry, strict=True))


def months_of(data_folder):
    """Gives the layers of each town and month."""
    source = data_folder / "car_1200385_placido_de_castro.gpkg"
    placido = geopandas.read_file(source, layer="area_imovel").iloc[:300]
    reserves = geopandas.read_file(source, layer="reserva_legal")
    ribeirao = geopandas.read_file(data_folder / "car_3543402_ribeirao_preto.gpkg")
    for town in placido, ribeirao:
        town["telefone"] = [f"(68) 9{n:04}-0000" for n in range(len(town))]

    def of_placido(properties, first_id):
        own = reserves[reserves["cod_imovel"].isin(properties["cod_imovel"])]
        own = own.assign(idf=range(first_id, first_id + len(own))).drop(columns="link_candidates")
        return {"AREA_IMOVEL": properties, "RESERVA_LEGAL": own}

    months = {("placido", 1): of_placido(placido, 1), ("ribeirao", 1): {"AREA_IMOVEL": ribeirao}}

    without_reserve = placido[~placido["cod_imovel"].isin(reserves["cod_imovel"])]
    moved = without_reserve.iloc[-1:]
    placido = placido.drop([*placido.index[10:15], *moved.index])
    placido.loc[placido.index[20:24], "situacao"] = "CA"
    redrawn = placido.index[30:36]
    placido.loc[redrawn, "geometry"] = placido.loc[redrawn].geometry.translate(0.0002, 0)
    ribeirao = pandas.concat([ribeirao.iloc[8:], moved], ignore_index=True)
    ribeirao.loc[:300, "telefone"] = "(16) 90000-0000"
    months["placido", 2] = of_placido(placido, 5000)
    months["ribeirao", 2] = {"AREA_IMOVEL": ribeirao}

    renamed = ribeirao.iloc[3:].rename(columns={"situacao": "ind_status"})
    months["ribeirao", 3] = {"AREA_IMOVEL": renamed}
    months["placido", 3] = of_placido(placido.iloc[45:], 9000)
    return months


def write_zip(folder, town, month, layers):
    (folder / "in").mkdir(exist_ok=True)
    for name, rows in layers.items():
        rows.to_file(folder / "in" / f"{name}.shp")
    zip_up(folder / f"{town}_2026-0{month}.zip", (folder / "in").iterdir())


def hectares(shapes):
    geod = pyproj.Geod(ellps="WGS84")
    oriented = shapely.orient_polygons(shapely.get_parts(shapely.make_valid(list(shapes))))
    polygons = [it for it in shapely.get_parts(oriented) if it.geom_type == "Polygon"]
    return sum(geod.geometry_area_perimeter(it)[0] for it in polygons) / 10_000


class Published:
    def __init__(self, store):
        keys = {"aws_access_key_id": store.access_key, "aws_secret_access_key": store.secret_key}
        self.s3 = boto3.client("s3", endpoint_url=store.endpoint, region_name="us-east-1", **keys)

    def text(self, key):
        return self.s3.get_object(Bucket=BUCKET, Key=key)["Body"].read().decode()

    def rows(self, key):
        csv.field_size_limit(1 << 30)
        return list(csv.DictReader(io.StringIO(self.text(key))))

    def files(self, theme):
        listed = json.loads(self.text("manifest.json"))["files"]
        wanted = {"level": 3, "format": "csv", "theme": theme}
        return {it["territory_id"]: it for it in listed if wanted.items() <= it.items()}

    def theme(self, theme):
        return [row for file in self.files(theme).values() for row in self.rows(file["key"])]


def assert_equals_the_files(published, borders, latest, dates):
    frames = (it["AREA_IMOVEL"].rename(columns={"ind_status": "situacao"}) for it in latest)
    properties = pandas.concat(frames)
    found = {row["id"]: row for row in published.theme("area_of_interest")}
    assert {id: row["situacao"] for id, row in found.items()} == dict(
        zip(properties["cod_imovel"], properties["situacao"], strict=True)
    )
    for code, shape in zip(properties["cod_imovel"], properties.geometry, strict=True):
        assert shapely.from_wkt(found[code]["geom"]).bounds == pytest.approx(shape.bounds)
    reserves = latest[0]["RESERVA_LEGAL"]
    links = [row["area_of_interest_id"] for row in published.theme("reserva_legal")]
    assert sorted(links) == sorted(reserves["cod_imovel"])

    files = published.files("area_of_interest")
    assert [files[code]["as_of"] for code in TOWNS.values()] == dates
    figures = {row["id"]: row for row in published.rows("statistics/level-3.csv")}
    for code, day in zip(TOWNS.values(), dates, strict=True):
        assert f'Data as of <time datetime="{day}"' in published.text(f"site/level-3/{code}.html")
        delivered = properties[properties["cod_imovel"].str.contains(f"-{code}-")]
        own = delivered[delivered["situacao"] != "CA"]
        assert int(figures[code]["properties_left_out"]) == len(delivered) - len(own) > 0
        united = shapely.union_all(shapely.make_valid(list(own.geometry)))
        assert int(figures[code]["properties"]) == len(own)
        assert float(figures[code]["summed_area"]) == pytest.approx(hectares(own.geometry), 1e-4)
        assert float(figures[code]["net_area"]) == pytest.approx(hectares([united]), 1e-4)
        assert_quality_and_share(figures[code], own, borders[code])

    counted = properties["cod_imovel"][properties["situacao"] != "CA"]
    kept = reserves[reserves["cod_imovel"].isin(counted)]
    placido, ribeirao = (figures[code] for code in TOWNS.values())
    assert int(placido["reserva_legal_features"]) == len(kept)
    united = shapely.union_all(list(kept.geometry))
    assert float(placido["reserva_legal_net_area"]) == pytest.approx(hectares([united]), 1e-4)
    assert ribeirao["reserva_legal_features"] == ribeirao["reserva_legal_net_area"] == ""
    for code in borders.keys() - TOWNS.values():
        assert figures[code]["properties"] == figures[code]["registered_percent"] == ""


def assert_quality_and_share(figures, own, border):
    shapes = shapely.make_valid(list(own.geometry))
    areas = numpy.array([hectares([it]) for it in shapes])
    outside = numpy.array([hectares([it - border]) for it in shapes])
    share = 100 * hectares([shapely.union_all(shapes) & border]) / hectares([border])
    assert float(figures["registered_percent"]) == pytest.approx(share, abs=0.01)
    assert int(figures["mostly_outside"]) == sum(outside > areas / 2)
    assert int(figures["declared_area_differs"]) == sum(abs(own["num_area"] - areas) > areas / 20)


@pytest.mark.filterwarnings("ignore:.*geographic CRS")
def test_three_months_with_a_renamed_column_a_spoilt_file_and_an_old_one(tmp_path, data_folder):
    months = months_of(data_folder)
    borders = write_borders(data_folder, tmp_path / "borders.gpkg")
    for (town, month), layers in months.items():
        write_zip(tmp_path, town, month, layers)
    blocks = iter(BLOCKS)

    def shell(commands):
        done = subprocess.run(
            ["sh", "-ec", commands], env=environment, cwd=tmp_path, capture_output=True, text=True
        )
        return done.returncode, done.stdout, " ".join(done.stderr.split())

    def run_next_block():
        commands, error = next(blocks)
        code, output, errors = shell(commands)
        assert (code != 0, error in errors) == (bool(error), True), errors
        return output

    with scratch_folder() as folder, Stack(folder) as stack:
        environment = (
            os.environ | stack.environment() | {"PATH": PATH, "DSP_STACK_DIR": str(folder)}
        )
        published = Published(stack.seaweedfs)

        assert "set_aside" not in run_next_block()
        january = [months["placido", 1], months["ribeirao", 1]]
        assert_equals_the_files(published, borders, january, ["2026-01-31"] * 2)
        since = pandas.Timestamp.now("UTC").isoformat()

        run_next_block()
        february = [months["placido", 2], months["ribeirao", 2]]
        assert_equals_the_files(published, borders, february, ["2026-02-28"] * 2)
        changes = json.loads(shell(f"dsp changes --since {since} --ids --json")[1])["tables"]
        counts = [(it["added"], it["reshaped"], it["removed"]) for it in changes]
        lost = len(january[0]["RESERVA_LEGAL"]) - len(february[0]["RESERVA_LEGAL"])
        assert counts == [(0, 6, 13), (0, 0, lost)]
        # The new phone numbers are private, so Ribeirão Preto only has its eight removals.
        page = re.sub(r"<[^>]+>", " ", published.text("site/level-3/3543402.html"))
        assert re.search(r"Removed .* 0 +0 +8\b", " ".join(page.split()))
        history = json.loads(shell(f"dsp history {changes[0]['ids']['reshaped'][0]} --json")[1])
        assert [it["as_of"] for it in history["changes"]] == ["2026-01-31", "2026-02-28"]

        for _ in range(4):
            run_next_block()
        listed = run_next_block()
        code, output, errors = shell("dsp run && dsp verify --deep")

        assert code == 0, output + errors
        march = [months["placido", 2], months["ribeirao", 3]]
        assert_equals_the_files(published, borders, march, ["2026-02-28", "2026-03-31"])
        assert re.search(r"(?s)borders.*placido +2026-02-28.*ribeirao +2026-03-31", listed)
        assert next(blocks, None) is None
