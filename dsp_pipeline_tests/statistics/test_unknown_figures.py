"""A figure is either true or absent, in the views, the commands, the CSV files and the site."""

import json

import geopandas
import pytest
import shapely
import yaml

from dsp_pipeline.errors import ConfigError
from dsp_pipeline_tests.imports.files import ring, write_shapefile
from dsp_pipeline_tests.publishing.catalogue.site import received, text_of
from dsp_pipeline_tests.statistics.test_statistics import CELL, box, compute, in_cells, stats
from dsp_pipeline_tests.world import square

pytestmark = pytest.mark.slow
NEED_A_BORDER = ("territory_area", "inside_area", "registered_percent", "mostly_outside")


def deliver(world, *arguments):
    code, _, errors = world.call("import", *arguments, "--database", world.source.url)
    assert code == 0, errors


def draft(world, name="drafted"):
    """Drafts settings for the imported tables, makes them the world's, and returns their file."""
    folder = world.folder / name
    code, _, errors = world.call("init", "--output", folder, "--schema", "imported")
    assert code == 0, errors
    world.environment["DSP_CONFIG"] = str(folder / "application.yaml")
    world.environment.pop("DSP_DOWNLOAD_THEMES_FILE", None)
    return folder / "application.yaml"


def publish(world):
    world.migrate()
    world.export()
    world.compute_statistics()


def totals(world, level=3):
    return {row["id"]: row for row in world.read_csv(f"statistics/level-{level}.csv")}


def plot(number, west, town="Alfa", **more):
    row = {"cod_imovel": f"SP-000{number}", "cod_estado": "SP", "municipio": town}
    usual = {"num_area": round(CELL, 2), "ind_status": "AT", "dat_criaca": "03/04/2016"}
    return row | usual | more | {"shape": ring(west)}


@pytest.fixture
def delivered(world):
    """Three properties of Alfa have one outline. Beta has a property, and no layer was sent."""
    rows = [
        plot(1, -49.5, dat_criaca="31/02/2010"),
        plot(2, -49.5, dat_criaca="05/06/2023", num_area=900.0),
        plot(3, -49.5, dat_criaca="20/01/2015"),
        plot(4, -49.4, ind_status="CA"),
        plot(5, -48.5, "Beta"),
    ]
    reserves = [{"cod_imovel": row["cod_imovel"], "shape": row["shape"]} for row in rows[2:4]]
    write_shapefile(world.folder / "in/AREA_IMOVEL.shp", rows)
    deliver(world, write_shapefile(world.folder / "in/RESERVA.shp", reserves).parent)
    return draft(world)


def test_drafted_settings_publish_only_what_the_files_say(world, delivered):
    publish(world)

    assert in_cells(world, "net_area") == {
        "SP-0001": (0,),
        "SP-0002": (0,),
        "SP-0003": (1,),
        "SP-0005": (1,),
    }
    alfa, beta = totals(world).values()
    counts = "properties", "properties_left_out", "declared_area_differs", "reserva_features"
    assert [alfa[name] for name in counts] == ["3", "1", "1", "1"]
    assert [beta[name] for name in counts] == ["1", "0", "0", ""]
    assert (alfa["reserva_net_area"], beta["reserva_net_area"]) == (f"{CELL:.3f}", "")
    assert {alfa[name] for name in NEED_A_BORDER} == {""}
    assert {stats(world)["total"][name] for name in NEED_A_BORDER} == {None}
    shown = world.call("stats")[1]
    assert "leave out 1 property (cancelled)" in shown and "mostly outside" not in shown

    for key, rows in ("site/level-3/SP-ALFA.html", 3), ("site/level-2/SP.html", 4):
        page = text_of(world, key)
        assert f"Rural properties {rows} " in page and "Reserva: features 1 " in page
        assert "The figures leave out 1 property (cancelled)" in page
        assert "territory registered" not in page and "mostly outside" not in page
        assert "dat_criaca text Created" in page and page.count("Created") == 1
    assert "are not borders" in text_of(world, "index.html")
    page = text_of(world, "site/level-3/SP-BETA.html")
    assert "Reserva: area No data" in page and "Reserva: features No data" in page
    scripts = received(world, "site/level-3/SP-ALFA.outlines.js")
    assert scripts["outlines"]["border"] is None
    assert {"created_at", "updated_at"}.isdisjoint(scripts["details"]["columns"])
    assert world.verify(bucket=True) == []


def test_settings_of_the_first_release_claim_no_border_date_or_comparison(world, delivered):
    settings = yaml.safe_load(delivered.read_text())
    for key in "total-area-column", "registration-date-column", "registration-date-order":
        del settings["batch"]["area-of-interest"][key]
    del settings["pipeline"]["statistics-filter"], settings["pipeline"]["statistics-filter-label"]
    delivered.write_text(yaml.safe_dump(settings))
    world.source.execute(
        "UPDATE imported.area_imovel SET import_created_at = '2020-01-01Z'"
        " WHERE cod_imovel = 'SP-0002'"
    )

    publish(world)

    assert in_cells(world, "net_area")["SP-0001"] == (1,)
    alfa = totals(world)["SP-ALFA"]
    assert {alfa[name] for name in (*NEED_A_BORDER, "declared_area_differs")} == {""}
    marks = "SELECT DISTINCT is_mostly_outside, declared_area_differs FROM dsp_statistics.property"
    assert world.geo.rows(marks) == [(None, None)]
    page = text_of(world, "site/level-3/SP-ALFA.html")
    # SICAR's own column is known by its name. The time of the import is not called so.
    assert "dat_criaca text Created" in page and page.count("Created") == 1
    assert "declared area" not in page and "leave out" not in page


def test_date_of_a_delivery_follows_its_properties_into_borders_that_come_later(world):
    rows = [plot(n, -49.5 + n / 50) for n in range(1, 9)]
    deliver(world, write_shapefile(world.folder / "imoveis.shp", rows), "--as-of", "2026-01-31")
    draft(world)
    publish(world)
    # Each level has one row, so their sizes alone tell which lies within which.
    codes = {}
    for level, code, side in ("region", "3", 3), ("state", "35", 2), ("mun", "3501", 1):
        codes = {f"{level[:3]}_code": code} | codes
        row = codes | {"name": level.title(), "shape": ring(-50, -21, side)}
        write_shapefile(world.folder / f"borders/{level}.shp", [row])
    deliver(world, world.folder / "borders")

    draft(world, "with borders")
    publish(world)

    files = json.loads(world.read("manifest.json"))["files"]
    dates = {(it["territory_id"], it["as_of"]) for it in files}
    assert dates == {("3501", "2026-01-31"), ("35", "2026-01-31")}
    changes = json.loads(world.call("history", "SP-0001", "--json")[1])["changes"]
    assert [change["as_of"] for change in changes] == ["2026-01-31"] * 2


def test_land_counts_for_the_border_that_it_lies_in(world):
    # A2 ends at 48°W. The older of these has one cell in A2 and two in B1.
    world.add_property("old", "A2", shape=box(-48.01, 3), created="2001-01-01Z")
    world.add_property("new", "B1", shape=box(-47.99, 2), created="2002-01-01Z")
    world.add_property("at sea", "B1", shape=box(-47.01, 4))
    compute(world)
    assert in_cells(world, "net_area", "inside_area", view="territory") == {
        "": (8, 5),
        "R": (8, 5),
        "A": (3, 1),
        "B": (5, 4),
        "A1": (None, None),
        "A2": (3, 1),
        "B1": (5, 4),
    }

    # Only B1's border moves, and so takes in the cell of a property of A2.
    world.edit("municipality", "B1", shape=square(-48.01, -21, 1))
    compute(world)
    assert in_cells(world, "inside_area", view="territory")["B1"] == (4,)
    world.edit("municipality", "B1", shape=square(-47.98, -21, 1))
    compute(world)
    assert in_cells(world, "inside_area", view="territory")["B1"] == (4,)
    assert world.verify() == []

    world.geo.execute("UPDATE dsp_pipeline.net_area SET inside_m2 = NULL WHERE id = 'old'")
    assert ("statistics", "area_of_interest", None, "different", ["old"]) in world.verify()


def test_municipality_with_no_row_differs_from_one_whose_rows_are_left_out(world):
    world.config["pipeline"] |= {"statistics": True, "catalogue": True}
    world.config["pipeline"]["statistics-filter"] = "owner IS NULL"
    world.add_property("void", "A1", owner="nobody")
    world.add_property("p1", "B1")

    publish(world)

    figures = "properties", "net_area", "legal_reserve_net_area", "properties_left_out"
    assert {id: [row[name] for name in figures] for id, row in totals(world).items()} == {
        "A1": ["0", "0.000", "0.000", "1"],
        "A2": ["", "", "", ""],
        "B1": ["1", f"{CELL:.3f}", "0.000", "0"],
    }
    assert "site/level-3/A2.html" not in world.keys()
    state = text_of(world, "site/level-2/A.html")
    assert "1 property (by a rule of the publisher)" in state and "for 1 of 2 munic" in state
    assert "no data" in world.call("stats", "--territory", "A")[1]


def test_own_date_may_be_month_first_and_must_be_a_copied_column(world):
    world.properties_block["registration-date-column"] = "born"
    with pytest.raises(ConfigError, match="'born', which is not in additional-columns"):
        world.settings()
    world.properties_block["registration-date-column"] = "owner"
    world.properties_block["registration-date-order"] = "month-first"
    for id, written in ("a", "yesterday"), ("b", "02/01/2020"), ("c", "01/02/2020"):
        world.add_property(id, owner=written)

    compute(world)

    assert in_cells(world, "net_area") == {"a": (0,), "b": (0,), "c": (1,)}


def test_januaria_within_its_real_border(world, data_folder):
    delivery = data_folder / "car_3135209_januaria.gpkg"
    country = data_folder / "brazil_territory.gpkg"
    towns = geopandas.read_file(country, layer="municipality", where="state_code = '31'")
    [border] = towns[towns.mun_code == "3135209"].geometry
    towns[towns.intersects(border)].to_file(world.folder / "municipality.gpkg")
    deliver(world, world.folder / "municipality.gpkg")
    deliver(world, delivery, "--layer", "area_imovel")
    draft(world)

    publish(world)

    plots = geopandas.read_file(delivery, layer="area_imovel").query("situacao != 'CA'")
    plots = plots.to_crs(6933)
    [border] = geopandas.GeoSeries([border], crs=4674).to_crs(6933)
    own = plots[plots.cod_imovel.str.startswith("MG-3135209")]
    outside = shapely.area(own.geometry.values.difference(border)) > own.area / 2
    found = totals(world)["3135209"]
    assert float(found["registered_percent"]) == pytest.approx(
        100 * (plots.union_all() & border).area / border.area, abs=0.01
    )
    counts = [found[name] for name in ("properties", "mostly_outside", "declared_area_differs")]
    differing = abs(own.num_area * 10_000 - own.area) > 0.05 * own.area
    assert list(map(int, counts)) == [len(own), outside.sum(), differing.sum()]
    assert [row["registered_percent"] for row in totals(world, 2).values()] == [""]
    # Five properties have the codes of four neighbours, whose own files were never delivered.
    others = [row for id, row in totals(world).items() if id != "3135209"]
    assert sum(int(row["properties"] or 0) for row in others) == len(plots) - len(own) == 5
    assert {(row["registered_percent"], row["municipalities_with_data"]) for row in others} == {
        ("", "0")
    }
    assert "only a few stray properties" in text_of(world, "site/level-3/3108255.html")
    assert "stray" not in text_of(world, "site/level-3/3135209.html")
