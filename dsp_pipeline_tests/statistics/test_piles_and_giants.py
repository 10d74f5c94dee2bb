"""Piled outlines are overlaid once, and an edit under a giant outline redoes only its tiles."""

import random

import pytest
import shapely

from dsp_pipeline.statistics import queries
from dsp_pipeline_tests.statistics.test_statistics import box, compute, hectares

pytestmark = pytest.mark.slow


def area(shape):
    polygons = [it for it in shapely.get_parts(shape) if it.area]
    return sum(hectares(it.wkt) for it in polygons)


def put(world, shapes, id, shape):
    """Ids are numbers, and all rows have one date, so the lower id ranks first."""
    wkt = f"SRID=4674;{shape.wkt}"
    if id in shapes:
        world.edit("property", str(id), shape=wkt)
    else:
        world.add_property(str(id), shape=wkt, created="2001-01-01Z")
    shapes[id] = shape


def assert_as_shapely_gives(world, shapes, **tolerance):
    query = "SELECT id::int, net_area::float, overlap_area::float FROM dsp_statistics.property"
    found = {id: figures for id, *figures in world.geo.rows(query)}
    assert found.keys() == shapes.keys()
    for id, shape in shapes.items():
        net = shape - shapely.union_all([it for other, it in shapes.items() if other < id])
        under = shape & shapely.union_all([it for other, it in shapes.items() if other != id])
        assert found[id] == pytest.approx([area(net), area(under)], **tolerance), id

    query = "SELECT first_id::int, second_id::int, area::float, geom::text FROM {}"
    pairs = {row[:2]: row[2:] for row in world.geo.rows(query.format("dsp_statistics.overlap"))}
    shared = {(a, b): shapes[a] & shapes[b] for a in shapes for b in shapes if a < b}
    # The least overlap that is listed is 100 m² by default.
    assert {pair for pair, it in shared.items() if area(it) > 0.02} <= pairs.keys()
    for pair, (its_area, ground) in pairs.items():
        assert its_area == pytest.approx(area(shared[pair]), **tolerance), pair
        assert (shapely.from_wkb(ground) ^ shared[pair]).area < 1e-14, pair
    listed = "SELECT sum(listed_overlaps) FROM dsp_statistics.property"
    assert world.geo.value(listed) == 2 * len(pairs)
    assert world.verify() == []


def test_identical_outlines_store_no_pair_and_are_all_listed(world):
    world.add_properties(300)
    world.add_property("beside", shape=box(-49.495, 1), created="2022-01-01Z")

    compute(world)

    assert world.geo.value("SELECT count(*) FROM dsp_pipeline.overlap") == 1
    assert world.geo.value("SELECT count(*) FROM dsp_statistics.overlap") == 301 * 300 // 2
    having_net = "SELECT id FROM dsp_statistics.property WHERE net_area > 0 ORDER BY 1"
    assert world.geo.column(having_net) == ["beside", "p00001"]


def test_rows_join_and_leave_a_pile_whose_shapes_are_not_all_stored(world, monkeypatch):
    monkeypatch.setattr(queries, "MAX_STORED_PARTS", 1)
    pick, shapes = random.Random(3), {}
    outlines = [
        shapely.Point(-49.5 + pick.gauss(0, 0.004), -20.5 + pick.gauss(0, 0.004)).buffer(size, 2)
        for size in (0.001, 0.002, 0.005, 0.005, 0.006, 0.007, 0.02)
    ]
    for id in range(16):
        put(world, shapes, id, pick.choice(outlines))

    for _ in range(6):
        compute(world)

        assert_as_shapely_gives(world, shapes, abs=0.003)
        assert world.geo.value("SELECT count(geom) FROM dsp_pipeline.overlap") <= len(shapes)
        for id in pick.sample(sorted(shapes), 3):
            put(world, shapes, id, pick.choice(outlines))


def test_edit_under_a_giant_outline_measures_only_its_own_tiles_again(world, monkeypatch):
    monkeypatch.setattr(queries, "MIN_SMALL_NEIGHBOURS", 10)
    pick, shapes = random.Random(5), {}
    # It crosses the border between A1 and A2.
    put(world, shapes, 20, shapely.Point(-49.02, -20.5).buffer(0.1))
    for id in [*range(20), *range(21, 40)]:
        centre = shapely.Point(pick.uniform(-49.12, -48.92), pick.uniform(-20.6, -20.4))
        put(world, shapes, id, centre.buffer(0.008, 2))
    compute(world)
    assert_as_shapely_gives(world, shapes, abs=0.01, rel=1e-5)
    versions = "SELECT number, xmin::text FROM dsp_pipeline.tile"
    before = set(world.geo.rows(versions))

    put(world, shapes, 3, shapely.Point(-49.02, -20.5).buffer(0.008, 2))
    compute(world)

    after = set(world.geo.rows(versions))
    assert len(after) == 256 and 0 < len(after - before) <= 18
    assert_as_shapely_gives(world, shapes, abs=0.01, rel=1e-5)
    inside = "SELECT inside_area::float FROM dsp_statistics.territory WHERE id = 'A1'"
    in_a1 = shapely.union_all(list(shapes.values())) & shapely.box(-50, -21, -49, -20)
    assert world.geo.value(inside) == pytest.approx(area(in_a1), rel=1e-4)


def test_damaged_tile_is_found_and_repaired(world, monkeypatch):
    monkeypatch.setattr(queries, "MIN_SMALL_NEIGHBOURS", 1)
    shapes = {}
    put(world, shapes, 1, shapely.Point(-49.5, -20.5).buffer(0.002))
    put(world, shapes, 2, shapely.Point(-49.5, -20.5).buffer(0.1))
    compute(world)
    world.geo.execute("UPDATE dsp_pipeline.tile SET by_earlier = 1000")
    put(world, shapes, 1, shapely.Point(-49.51, -20.5).buffer(0.002))
    compute(world)
    assert ("statistics", "area_of_interest", None, "different", ["2"]) in world.verify()

    world.reconcile()
    compute(world)

    assert_as_shapely_gives(world, shapes, abs=0.01, rel=1e-5)
