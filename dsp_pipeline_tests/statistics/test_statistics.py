"""Net areas, overlaps and totals, against figures worked out by hand or by shapely and pyproj."""

import csv
import io
import json
import random
from concurrent.futures import ThreadPoolExecutor

import pytest
import shapely
from pyproj import Geod

from dsp_pipeline.errors import ConfigError
from dsp_pipeline.migration.journal import statistics_due
from dsp_pipeline.statistics import stages
from dsp_pipeline_tests import readers
from dsp_pipeline_tests.faults import before, crashing
from dsp_pipeline_tests.waiting import wait_for
from dsp_pipeline_tests.world import BOW_TIE, square


def hectares(wkt):
    shape = shapely.orient_polygons(shapely.from_wkt(wkt.split(";")[-1]))
    return Geod(ellps="WGS84").geometry_area_perimeter(shape)[0] / 10_000


#: Of a square of 0.01°, which is about 115 ha.
CELL = hectares(square(-49.5))


def box(west, cells, south=-20.5):
    """One cell high, and so many wide."""
    return f"SRID=4674;{shapely.box(west, south, round(west + cells / 100, 9), south + 0.01).wkt}"


def compute(world, state=None):
    world.config["pipeline"]["statistics"] = True
    world.migrate()
    return world.compute_statistics(state)


def in_cells(world, *columns, view="property", key="id"):
    rows = world.geo.rows(f"SELECT {key}, {', '.join(columns)} FROM dsp_statistics.{view}")
    return {
        id: tuple(None if area is None else round(float(area) / CELL, 2) for area in areas)
        for id, *areas in rows
    }


def stats(world, *arguments):
    code, output, errors = world.call("stats", "--json", *arguments)
    assert code == 0, errors
    return json.loads(output)


@pytest.fixture
def overlapping(world):
    """Along one row, from the west: old covers half of new, which touches neighbour."""
    world.add_property("z-old", "A1", shape=box(-49.50, 2), created="2001-01-01Z")
    world.add_property("new", "A1", shape=box(-49.49, 2), created="2002-01-01Z")
    world.add_property("neighbour", "A1", shape=box(-49.47, 1), created="2003-01-01Z")
    # These two share one cell, which lies in state B. The lower id ranks first.
    world.add_property("9", "A2", shape=box(-48.01, 3), created="2004-01-01Z")
    world.add_property("10", "B1", shape=box(-47.99, 2), created="2004-01-01Z")
    for id, property in (1, "z-old"), (2, "z-old"), (3, "new"):
        world.add_reserve(id, property, shape=box(-49.49, 1), created="2005-01-01Z")
    compute(world)
    return world


def test_no_hectare_counts_twice(overlapping):
    world = overlapping

    assert in_cells(world, "area", "net_area", "overlap_area", "outside_area") == {
        "z-old": (2, 2, 1, 0),
        "new": (2, 1, 1, 0),
        "neighbour": (1, 1, 0, 0),
        "9": (3, 3, 1, 2),
        "10": (2, 1, 1, 0),
    }
    pairs = "SELECT first_id, second_id, first_share::float8, second_share::float8"
    assert sorted(world.geo.rows(f"{pairs} FROM dsp_statistics.overlap")) == [
        ("9", "10", 0.3333, 0.5),
        ("z-old", "new", 0.5, 0.5),
    ]
    themes = in_cells(world, "summed_area", "net_area", view="property_theme", key="property_id")
    assert themes == {"z-old": (2, 1), "new": (1, 0)}
    columns = ("summed_area", "net_area", "legal_reserve_summed_area", "legal_reserve_net_area")
    totals = in_cells(world, *columns, view="territory")
    assert (totals[""], totals["A"], totals["B1"]) == ((10, 8, 3, 1), (8, 7, 3, 1), (2, 1, 0, 0))
    [a, b] = world.read_csv("statistics/level-2.csv")
    assert (a["name"], a["properties"], a["overlapping_properties"]) == ("São Paulo", "4", "3")
    assert (a["mostly_outside"], b["mostly_outside"]) == ("1", "0")
    assert float(b["territory_area"]) == pytest.approx(hectares(square(-48, -21, 1)), rel=1e-6)
    assert world.verify() == []


@pytest.mark.slow
def test_the_commands_show_them(overlapping):
    world = overlapping

    country, state = stats(world), stats(world, "--territory", "sao paulo")

    assert (country["is_current"], country["total"]["properties"]) == (True, 5)
    assert [row["id"] for row in country["within"] + state["within"]] == ["R", "A1", "A2"]
    assert "overlapping properties" in world.call("stats")[1]
    listed = csv.DictReader(
        io.StringIO(world.call("stats", "--territory", "A1", "--properties", "--csv")[1])
    )
    net = {row["id"]: row["legal_reserve_net_area"] for row in listed}
    assert net == {"neighbour": "", "new": "0.000", "z-old": f"{CELL:.3f}"}
    assert len(stats(world, "--properties")["properties"]) == 5
    assert "mostly_outside" in world.call("stats", "--properties")[1]
    [pair] = json.loads(world.call("overlaps", "10", "--json")[1])["overlaps"]
    assert (pair["other_id"], pair["share_of_this"], pair["other_ranks_first"]) == ("9", 0.5, True)
    assert "33.3%" in world.call("overlaps", "10")[1]
    assert world.call("overlaps", "neighbour")[1] == "It has no overlap of 100 m² or more.\n"
    assert world.call("overlaps", "absent")[0] == 1
    assert world.call("overlaps", "--territory", "B", "--output", "shared.gpkg")[0] == 0
    [(row, shape)] = readers.read(world.folder / "shared.gpkg")
    assert (row["first_id"], shape.bounds) == ("9", pytest.approx((-47.99, -20.5, -47.98, -20.49)))


def test_an_edit_reaches_only_its_old_and_new_neighbours_and_lag_is_said(overlapping):
    world = overlapping
    world.edit("property", "new", owner="no matter")
    unchanged = compute(world)
    assert (unchanged.properties, unchanged.files_uploaded, len(world.keys())) == (0, 0, 3)

    world.edit("property", "z-old", shape=box(-47.98, 1), municipality="B1")
    world.migrate()
    assert not stats(world)["is_current"] and "figures lag" in world.call("stats")[2]
    assert world.verify()[0][3] == "pending"

    assert compute(world).properties == 3
    assert in_cells(world, "net_area") == {
        "z-old": (1,),
        "new": (2,),
        "neighbour": (1,),
        "9": (3,),
        "10": (0,),
    }
    world.source.execute("DELETE FROM src.property WHERE code = '9'")
    world.reconcile()
    assert compute(world).rows_repaired == 0
    assert in_cells(world, "net_area")["10"] == (1,) and world.verify() == []


@pytest.mark.slow
def test_the_filter_leaves_out_properties_with_their_features(overlapping):
    world = overlapping
    world.config["pipeline"]["statistics-filter"] = "owner IS DISTINCT FROM '100% void' -- a note"
    compute(world)
    world.edit("property", "z-old", owner="100% void")

    compute(world)

    assert "z-old" not in in_cells(world, "area") and in_cells(world, "net_area")["new"] == (2,)
    assert in_cells(world, "net_area", view="property_theme", key="property_id") == {"new": (1,)}
    world.config["pipeline"]["statistics-filter"] = "ownr = 1"
    for command in ["run", "statistics"], ["check"]:
        code, output, errors = world.call(*command)
        assert code == 2 and 'statistics-filter: column "ownr"' in output + errors


@pytest.mark.slow
def test_quality_marks_and_slivers(world):
    world.source.execute("ALTER TABLE src.property ADD declared float8")
    world.properties_block["total-area-column"] = "declared"
    world.add_property("bow-tie", shape=BOW_TIE)
    world.add_property("one", shape=box(-49.9, 1), declared=CELL * 1.04)
    reversed_ring = shapely.reverse(shapely.from_wkt(box(-49.9, 1).split(";")[1]))
    world.add_property("twin", shape=f"SRID=4674;{reversed_ring.wkt}", declared=CELL * 0.94)
    # It shares about 58 m² with each of those two.
    world.add_property("sliver", shape=box(-49.8900005, 1))

    compute(world)

    total = stats(world)["total"]
    marks = (
        "invalid_outlines",
        "identical_outlines",
        "declared_area_differs",
        "overlapping_properties",
    )
    assert [total[name] for name in marks] == [1, 2, 1, 2]
    [(area, net)] = world.geo.rows(
        "SELECT area, net_area FROM dsp_statistics.property WHERE id = 'sliver'"
    )
    assert float(area - net) == pytest.approx(0.0058, abs=0.001)
    assert float(
        world.geo.value("SELECT area FROM dsp_statistics.property WHERE id = 'bow-tie'")
    ) == pytest.approx(world.areas()["bow-tie"], abs=0.001)


@pytest.mark.slow
def test_copies_a_giant_and_an_outline_of_100_000_vertices(world):
    world.add_properties(500)
    world.add_property("giant", shape=square(-50, -21, 1), created="2022-01-01Z")
    world.source.execute(
        "INSERT INTO src.property (code, municipality, created, shape) VALUES ('round', 'A1', "
        "'2020-01-01Z', ST_Buffer('SRID=4674;POINT(-49.5 -20.5)'::geometry, 0.05, 25000))"
    )

    compute(world)

    total = stats(world)["total"]
    assert total["net_area"] == pytest.approx(hectares(square(-50, -21, 1)), rel=1e-6)
    assert (total["identical_outlines"], total["overlapping_properties"]) == (500, 502)
    assert world.geo.value("SELECT count(*) FROM dsp_statistics.property WHERE net_area > 0") == 2


def test_each_property_of_a_heap_has_the_figures_that_shapely_gives(world):
    pick = random.Random(1)
    shapes = [
        shapely.Point(-49.5 + pick.gauss(0, 0.01), -20.5 + pick.gauss(0, 0.01)).buffer(
            pick.choice([0.002, 0.004, 0.012]), quad_segs=3
        )
        for _ in range(50)
    ]
    shapes += shapes[20:24]
    for rank, shape in enumerate(shapes):
        world.add_property(str(rank), shape=f"SRID=4674;{shape.wkt}", created="2001-01-01Z")

    compute(world)

    query = "SELECT id::int, net_area::float, overlap_area::float, listed_overlaps FROM {}"
    rows = sorted(world.geo.rows(query.format("dsp_statistics.property")))
    assert len(rows) == 54 and min(row[3] for row in rows) < 3 and max(row[3] for row in rows) > 25
    for (rank, *figures, _), shape in zip(rows, shapes, strict=True):
        net = shape - shapely.union_all(shapes[:rank])
        under = shape & shapely.union_all(shapes[:rank] + shapes[rank + 1 :])
        expected = [0 if it.is_empty else hectares(it.wkt) for it in (net, under)]
        assert figures == pytest.approx(expected, abs=0.002), rank


@pytest.mark.slow
@pytest.mark.parametrize("where", ["antimeridian", "projected"])
def test_far_places_and_other_srids(world, where):
    shapes = [box(-49.5, 2), box(-49.49, 2)]
    if where == "projected":
        world.properties_block["srid"] = 31982
    else:
        crossing = (
            "POLYGON((179.99 -20.5, -179.99 -20.5, -179.99 -20.49, 179.99 -20.49, 179.99 -20.5))"
        )
        shapes = [f"SRID=4674;{crossing}", box(-180, 2)]
        world.add_property("greenwich", shape=box(0, 1))
    for code, shape in zip("ab", shapes, strict=True):
        world.add_property(code, shape=shape)

    compute(world)

    found = in_cells(world, "area", "net_area", "overlap_area")
    assert (found["a"], found["b"]) == ((2, 2, 1), (2, 1, 1))
    assert found.get("greenwich", (1, 1, 0)) == (1, 1, 0) and world.verify() == []


@pytest.mark.slow
def test_hairline_that_is_left_around_a_hole_has_no_area(world):
    # The inner outline's extra vertex keeps its southern edge from bending as far as the outer's.
    inner = [(-49.7999999, 60.0000001), (-49.5, 60.0000001), (-49.2000001, 60.0000001)]
    inner += [(-49.2000001, 60.5999999), (-49.7999999, 60.5999999)]
    world.add_property("a", shape=f"SRID=4674;{shapely.Polygon(inner).wkt}")
    world.add_property("b", shape=f"SRID=4674;{shapely.box(-49.8, 60, -49.2, 60.6).wkt}")
    world.add_property("c", shape=f"SRID=4674;{shapely.box(-49.9, 59.9, -49.1, 60.7).wkt}")

    compute(world)

    figures = in_cells(world, "area", "overlap_area")
    assert figures["c"][1] == pytest.approx(figures["b"][0], rel=0.005)
    assert world.verify() == []


@pytest.mark.slow
def test_an_overlay_that_fails_is_listed_and_stops_nothing(overlapping):
    world = overlapping
    world.geo.execute(
        "CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN"
        " IF EXISTS (SELECT FROM dsp_pipeline.surface WHERE id = 'cursed'"
        "  AND outline IN (NEW.first_outline, NEW.second_outline))"
        " THEN RAISE internal_error USING MESSAGE = 'TopologyException'; END IF;"
        " RETURN NEW; END $$;"
        "CREATE TRIGGER fail BEFORE INSERT ON dsp_pipeline.overlap FOR EACH ROW"
        " EXECUTE FUNCTION fail()"
    )
    world.add_property("cursed", shape=box(-49.47, 0.5))
    world.add_property("sound", "B1", shape=box(-47.98, 2))

    compute(world)

    assert "overlay_failed   TopologyException" in world.call("rejects", "cursed")[1]
    assert in_cells(world, "net_area")["sound"] == (1,)
    assert "1 row could not be overlaid" in world.call("stats")[2]
    assert ("statistics", "area_of_interest", None, "not overlaid", ["cursed"]) in world.verify()
    world.geo.execute("ALTER TABLE dsp_pipeline.overlap DISABLE TRIGGER fail")
    world.reconcile()
    compute(world)
    assert in_cells(world, "net_area")["cursed"] == (0,) and world.verify() == []
    world.geo.execute("ALTER TABLE dsp_pipeline.overlap ENABLE TRIGGER fail")
    world.edit("property", "cursed", shape=box(-49.47, 2))
    compute(world)
    assert "overlay_failed" in world.call("rejects", "cursed")[1]
    world.edit("property", "cursed", shape=box(-49.3, 1))
    compute(world)
    assert "neither set aside nor suspect" in world.call("rejects", "cursed")[1]


@pytest.mark.slow
@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE dsp_pipeline.net_area SET net_m2 = net_m2 + 100 WHERE id = 'new'",
        "DELETE FROM dsp_pipeline.overlap",
        "DELETE FROM dsp_pipeline.surface WHERE id = 'z-old'",
        "UPDATE dsp_pipeline.surface SET geom = ST_Translate(geom, 0.1, 0) WHERE id = '9'",
        "UPDATE dsp_pipeline.level_3_total SET rows = 99",
    ],
)
def test_verify_finds_damage_and_reconciliation_repairs_it(overlapping, damage):
    world, right = overlapping, stats(overlapping)["total"]
    world.geo.execute(damage)
    code, output, _ = world.call("verify")
    assert code == 1 and "statistics" in output and "`dsp run reconciliation`" in output

    assert world.call("run", "reconciliation")[0] == 0

    assert world.verify() == [] and stats(world)["total"] == right


@pytest.mark.slow
def test_a_first_computation_resumes_and_holds_up_no_migration(world):
    world.config["pipeline"] |= {"chunk-rows": 10, "workers": 1, "lock-wait-seconds": 1}
    world.source.execute(
        "INSERT INTO src.property (code, municipality, shape) SELECT 'p' || n, 'A1',"
        " ST_MakeEnvelope(-49.9 + n / 100.0, -20.5, -49.88 + n / 100.0, -20.49, 4674)"
        " FROM generate_series(1, 40) AS n"
    )

    def publish():
        world.add_property("meanwhile", shape=box(-49.1, 1))
        world.migrate()
        world.export()

    with before(stages, "_find_overlaps", publish), crashing(stages, "_compute", call=3):
        compute(world)
    assert "first computation has not ended" in world.call("stats")[2]

    assert compute(world).properties == 21
    assert in_cells(world, "net_area", view="territory")[""] == (42,)


@pytest.mark.slow
def test_withdrawal_and_turning_them_off_leave_no_outline(overlapping):
    world = overlapping
    assert world.call("withdraw", "z-old")[0] == 0
    assert world.geo.rows("SELECT FROM dsp_pipeline.surface WHERE parent_id = 'z-old'") == []
    assert world.geo.column("SELECT first_id FROM dsp_statistics.overlap") == ["9"]
    # Only the pair of 9 and 10 is stored.
    assert world.geo.value("SELECT count(*) FROM dsp_pipeline.overlap") == 1
    compute(world)
    assert in_cells(world, "net_area")["new"] == (2,)

    world.config["pipeline"]["statistics"] = False
    world.add_property("later")
    world.migrate()
    assert "statistics/level-3.csv" in world.keys()
    world.export()

    assert not [key for key in world.keys() if key.startswith("statistics/")]
    assert (
        world.geo.rows("TABLE dsp_statistics.property")
        == world.geo.rows("TABLE dsp_pipeline.statistics_due")
        == []
    )


@pytest.mark.slow
def test_a_theme_may_be_united_before_it_is_measured(world):
    world.add_property("p1", shape=box(-49.5, 4))
    for id, shape in enumerate([box(-49.5, 2), box(-49.49, 2), box(-49.49, 2)]):
        world.add_reserve(id, "p1", shape=shape)
    world.migrate()
    assert world.measures()["p1"] == pytest.approx(6 * CELL, rel=1e-5)

    world.config["kpis"]["themes"][0]["method"] = "Union"
    world.migrate()

    assert world.measures()["p1"] == pytest.approx(3 * CELL, rel=1e-5)
    assert world.verify() == []


@pytest.mark.slow
def test_a_border_that_is_shared_in_part_is_no_overlap_in_a_projected_srid(world):
    world.properties_block["srid"] = 31982
    x, y = 640_000, 7_730_000
    world.add_property("big", shape=f"SRID=31982;{shapely.box(x, y, x + 6000, y + 6000)}")
    for west in x, x + 2030, x + 4060:
        for south in y - 1000, y + 6000:
            shape = shapely.box(west, south, west + 2030, south + 1000)
            world.add_property(f"{west} {south}", shape=f"SRID=31982;{shape}")

    compute(world)

    total = stats(world)["total"]
    assert (total["overlapping_properties"], total["net_area"]) == (0, total["summed_area"])


@pytest.mark.slow
def test_ids_of_the_same_number_have_one_order(world):
    world.add_property("7", shape=box(-49.49, 2), created="2001-01-01Z")
    world.add_property("007", shape=box(-49.5, 2), created="2001-01-01Z")

    compute(world)

    assert in_cells(world, "net_area") == {"007": (2,), "7": (1,)} and world.verify() == []


@pytest.mark.slow
def test_a_row_on_which_the_filter_fails_is_named(world):
    world.config["pipeline"]["statistics-filter"] = "owner::int < 5"
    world.add_property("p1", owner="1")
    compute(world)
    world.add_property("p2", owner="n/a")

    with pytest.raises(ConfigError, match="statistics-filter: fails on the property 'p2'"):
        compute(world)

    world.edit("property", "p2", owner="2")
    assert compute(world).totals[None]["properties"] == 2


@pytest.mark.slow
def test_a_withdrawal_waits_for_a_chunk_that_has_read_the_property(overlapping, monkeypatch):
    world, forget_rows, withdrawals = overlapping, statistics_due.forget_rows, []
    world.edit("property", "new", shape=box(-49.49, 1))
    world.migrate()
    waiting = "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND NOT granted"

    def then_withdraw(*arguments):
        forget_rows(*arguments)
        if not withdrawals:
            withdrawals.append(pool.submit(world.command, "withdraw", "new"))
            wait_for(lambda: world.geo.value(waiting))

    monkeypatch.setattr(statistics_due, "forget_rows", then_withdraw)
    with ThreadPoolExecutor(1) as pool:
        world.compute_statistics()

    assert withdrawals[0].result().returncode == 0
    assert world.geo.rows("SELECT FROM dsp_pipeline.surface WHERE parent_id = 'new'") == []
    assert world.geo.column("SELECT first_id FROM dsp_statistics.overlap") == ["9"]


@pytest.mark.slow_after_first
@pytest.mark.parametrize("view", ["status", "property", "overlap"])
def test_dropped_view_is_noticed_and_created_again(overlapping, view):
    world, rows = overlapping, f"SELECT count(*) FROM dsp_statistics.{view}"
    had = world.geo.value(rows)
    world.geo.execute(f"DROP VIEW dsp_statistics.{view}")

    code, _, errors = world.call("stats")
    assert code == 1 and "Run `dsp run statistics`" in errors

    world.compute_statistics(None)
    assert world.geo.value(rows) == had
