"""The manual's page, on real properties and real references, against shapely and pyproj."""

import json
import re

import geopandas
import pytest
import shapely
import yaml
from pyproj import Geod

from dsp_pipeline_tests.processes import PROJECT
from dsp_pipeline_tests.screening.test_eudr import assert_accepted
from dsp_pipeline_tests.screening.test_screening import screen

pytestmark = pytest.mark.slow
PAGE = PROJECT / "docs/screening.md"
REFERENCES = [
    "conservation_unit",
    "indigenous_land",
    "undesignated_public_forest",
    "settlement_forest",
    "legal_amazon",
]


def square_metres(shape):
    polygons = [it for it in shapely.get_parts(shapely.get_parts(shape)) if it.area]
    geod = Geod(ellps="WGS84")
    return sum(geod.geometry_area_perimeter(shapely.orient_polygons(it))[0] for it in polygons)


def outlines(world, table, key):
    rows = world.source.rows(f"SELECT {key}::text, geom::text FROM imported.{table}")
    parts = {id: shapely.get_parts(shapely.from_wkb(shape)) for id, shape in rows}
    return {id: shapely.union_all(shapely.make_valid(its)) for id, its in parts.items()}


def assert_agrees_with_shapely(world):
    """Returns how many properties touch each reference."""
    properties, touching = outlines(world, "area_imovel", "cod_imovel"), {}
    for name in REFERENCES:
        tree = shapely.STRtree(list(outlines(world, name, "ref_id").values()))
        shapely.prepare(tree.geometries)
        found = dict(world.geo.rows(f"SELECT id, {name}_area::float FROM dsp_statistics.screening"))
        assert found.keys() == properties.keys()
        for id, outline in properties.items():
            near = (it for it in tree.geometries[tree.query(outline)] if it.intersects(outline))
            parts = [outline if it.covers(outline) else it & outline for it in near]
            counted = [it for it in parts if it is outline or square_metres(it) >= 100]
            expected = square_metres(shapely.union_all(counted)) / 10_000 if counted else 0
            # A new vertex on a long edge moves its geodesic, yet no part exceeds the whole.
            expected = min(expected, square_metres(outline) / 10_000)
            assert found[id] == pytest.approx(expected, rel=0.001, abs=0.002), (name, id)
        touching[name] = sum(map(bool, found.values()))
    return touching


def test_manual_from_a_reference_file_to_each_answer(world, data_folder):
    def dsp(*arguments):
        code, output, errors = world.call(*arguments)
        assert code == 0, (arguments, errors)
        return output

    source = "--database", world.source.url
    world.source.execute("DROP SCHEMA src CASCADE")
    world.source.execute("ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO reader")
    for town in "3135209_januaria", "1200385_placido_de_castro":
        dsp("import", data_folder / f"car_{town}.gpkg", "--layer", "area_imovel", *source)
    (world.folder / "references.gpkg").symlink_to(data_folder / "brazil_reference_areas.gpkg")
    examples = "".join(re.findall(r"(?s)```sh\n(.*?)```", PAGE.read_text()))
    importing, *asked = (line.split()[1:] for line in examples.splitlines())
    dsp(*importing, *source)
    dsp("init", *source, "--output", world.folder / "draft")

    draft = (world.folder / "draft/application.yaml").read_text()
    start, _, offer = draft.partition("  # references:")
    drafted = yaml.safe_load(start + "  references:" + offer.replace("\n  # ", "\n  "))
    offered = {it["name"]: it for it in drafted["pipeline"]["references"]}
    assert (
        set(REFERENCES) <= offered.keys() and "references" not in yaml.safe_load(draft)["pipeline"]
    )
    of_page = yaml.safe_load(re.search(r"(?s)```yaml\n(.*?)```", PAGE.read_text())[1])["pipeline"]
    named = {it["name"]: it for it in of_page["references"]}
    world.config = {name: drafted[name] for name in ("batch", "execution-jobs", "kpis")}
    world.config["pipeline"] = of_page | {
        "references": [(offered | named)[it] for it in REFERENCES]
    }
    world.environment["EXECUTION_JOBS_GEO_FILE_GENERATION_JOB"] = "false"
    world.themes = json.loads((world.folder / "draft/downloadThemesConfig.json").read_text())[
        "themes"
    ]
    dsp("run")

    touching = assert_agrees_with_shapely(world)
    assert 2990 <= touching["conservation_unit"] <= 3002 and 38 <= touching["indigenous_land"] <= 40
    assert touching["legal_amazon"] == 2841

    partly = "indigenous_land_share BETWEEN 0.1 AND 0.4"
    redrawn = world.geo.value(f"SELECT min(id) FROM dsp_statistics.screening WHERE {partly}")
    world.source.execute(
        "UPDATE imported.area_imovel SET import_updated_at = now(), geom = ST_Multi(ST_Difference("
        "geom, (SELECT ST_Union(geom) FROM imported.indigenous_land))) WHERE cod_imovel = %s",
        redrawn,
    )
    world.source.execute(
        "UPDATE imported.conservation_unit SET geom = ST_Translate(geom, 0.003, 0)"
    )
    dsp("run")

    assert assert_agrees_with_shapely(world)["indigenous_land"] == touching["indigenous_land"] - 1
    edits = screen(world, "--redrawn", "--since", "2026-01-01")["edits"]
    assert {it["id"] for it in edits} == {redrawn}
    assert [it["area_after"] for it in edits if it["reference"] == "indigenous_land"] == [0]
    (world.folder / "ids.txt").write_text(
        "\n".join(world.geo.column("SELECT id FROM dsp.area_of_interest"))
    )
    geopandas.read_file(
        data_folder / "car_3135209_januaria.gpkg", layer="area_imovel", rows=20
    ).to_file(world.folder / "plots.gpkg")
    assert len(asked) == 7
    for words in asked:
        assert dsp(*words).strip(), words
    for feature in json.loads((world.folder / "eudr.geojson").read_text())["features"]:
        assert_accepted(shapely.geometry.shape(feature["geometry"]))
