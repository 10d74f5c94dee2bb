"""Exports for the EU's deforestation system."""

import json
import random

import pytest
import shapely

from dsp_pipeline.formats.eudr import accepted_shapes
from dsp_pipeline_tests.statistics.test_statistics import CELL, box
from dsp_pipeline_tests.world import BOW_TIE


def assert_accepted(shape):
    assert shape.is_valid and shape.geom_type in ("Polygon", "MultiPolygon")
    for polygon in shapely.get_parts(shape):
        corners = [(round(x, 6), round(y, 6)) for x, y in polygon.exterior.coords[1:]]
        assert not polygon.interiors and len(set(corners)) == len(corners)


def test_any_holes_are_cut_open_and_the_ground_stays():
    pick = random.Random(2)
    for _ in range(40):
        surface = shapely.Point(-49.5, -20.5).buffer(0.01)
        for _ in range(pick.randrange(8)):
            x, y = -49.5 + pick.gauss(0, 0.004), -20.5 + pick.gauss(0, 0.004)
            width, height = (10 ** pick.uniform(-6.5, -2.5) for _ in "xy")
            surface -= shapely.box(x, y, x + width, y + height)

        shapes = list(accepted_shapes(surface))

        for shape in shapes:
            assert_accepted(shape)
        assert (shapely.union_all(shapes) ^ surface).area < 1e-6 * surface.length
        assert sum(it.area for it in shapes) == pytest.approx(surface.area, rel=1e-3)


@pytest.mark.slow
def test_export_takes_ids_and_writes_what_the_system_accepts(world):
    ring = shapely.from_wkt(box(-49.3, 4).split(";")[1]) - shapely.box(
        -49.29, -20.4975, -49.27, -20.4925
    )
    world.add_property("holed", shape=f"SRID=4674;{ring.wkt}")
    world.add_property("crossed", shape=BOW_TIE)
    world.migrate()
    path = world.folder / "plots.geojson"

    code, _, errors = world.call("export", "holed", "crossed", "--eudr", "--output", path)

    features = json.loads(path.read_text())["features"]
    assert code == 0 and "cut through its holes" in errors
    assert [it["properties"]["ProductionPlace"] for it in features] == ["crossed", "holed", "holed"]
    assert sum(it["properties"]["Area"] for it in features[1:]) == pytest.approx(3 * CELL, rel=1e-4)
    for feature in features:
        assert_accepted(shape := shapely.geometry.shape(feature["geometry"]))
        assert (shapely.get_coordinates(shape) == shapely.get_coordinates(shape).round(6)).all()
    reserves = world.folder / "reserves.csv"
    assert (
        "Wrote 1 row"
        in world.call("export", "half", "--theme", "reserves", "--output", reserves)[1]
    )
    code, _, errors = world.call("export", "half", "nobody", "--output", path)
    assert (
        code == 2 and "'nobody'" in errors and json.loads(path.read_text())["features"] == features
    )
