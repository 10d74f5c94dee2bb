"""What each property touches, against figures worked out by hand."""

import csv
import io
import json
import re

import pyogrio
import pytest
import shapely

from dsp_pipeline.errors import ConfigError
from dsp_pipeline.orchestration.location import build_definitions
from dsp_pipeline.statistics import stages
from dsp_pipeline_tests import readers
from dsp_pipeline_tests.faults import crashing
from dsp_pipeline_tests.imports.files import write_geojson
from dsp_pipeline_tests.screening.references import add_reference, put_feature
from dsp_pipeline_tests.statistics.test_statistics import CELL, box, compute, stats
from dsp_pipeline_tests.world import BOW_TIE, square

pytestmark = pytest.mark.slow


def screen(world, *arguments):
    code, output, errors = world.call("screen", "--json", *arguments)
    assert code == 0, errors
    return json.loads(output)


def shares(world, name="park"):
    rows = world.geo.rows(f"SELECT id, {name}_share::float FROM dsp_statistics.screening")
    return {id: share and round(share, 3) for id, share in rows}


def screened_by(world):
    """Computes, and gives the properties that were screened."""
    versions = "SELECT id, xmin::text FROM dsp_pipeline.screened"
    before = set(world.geo.rows(versions))
    compute(world)
    return {id for id, _ in set(world.geo.rows(versions)) - before}


def test_ground_under_two_features_counts_once_and_a_theme_only_inside(world):
    compute(world)

    answer = screen(world, "half")

    [row] = answer["properties"]
    assert row == {
        "id": "half",
        "found": True,
        "area": pytest.approx(6 * CELL, rel=1e-5),
        "park_area": pytest.approx(3 * CELL, rel=1e-5),
        "park_share": pytest.approx(1 / 2, abs=1e-5),
        "embargo_area": pytest.approx(CELL, rel=1e-5),
        "embargo_share": pytest.approx(1 / 6, abs=1e-5),
        "legal_reserve_share": pytest.approx(1 / 6, abs=1e-5),
        "barred": True,
        "ana": True,
    }
    features = {it["label"]: round(it["area"] / CELL, 3) for it in answer["features"]}
    assert features == {"park 1": 2, "park 2": 2, "embargo 1": 1}
    assert answer["is_current"] and answer["references"]["park"]["changed_at"]
    totals = stats(world, "--territory", "A")["total"]
    assert (totals["park_properties"], totals["barred_properties"], totals["ana_unknown"]) == (
        2,
        2,
        1,
    )
    assert totals["park_summed_area"] == pytest.approx(4 * CELL, rel=1e-5)
    assert world.verify() == []


def test_each_way_of_asking_and_each_format(world):
    compute(world)
    (listed := world.folder / "ids.csv").write_text('\ufeffclear;\r\n\r\n"=nobody"\r\n within \r\n')

    code, output, errors = world.call("screen", "--ids", listed, "--csv")

    rows = [
        [it[name] for name in ("id", "found", "park_share", "barred", "ana")]
        for it in csv.DictReader(io.StringIO(output))
    ]
    assert (code, rows) == (
        0,
        [
            ["clear", "true", "0.000000", "false", "false"],
            ["'=nobody", "false", "", "", ""],
            ["within", "true", "1.000000", "true", ""],
        ],
    )
    assert re.search(r"properties 20.*; park 20.*; embargo 20", errors) and "No copied" in errors
    assert [it["id"] for it in screen(world, "--territory", "são paulo")["properties"]] == [
        "half",
        "within",
    ]
    assert [it["id"] for it in screen(world, "--at=-20.495, -49.515")["properties"]] == ["within"]
    assert "latitude comes first" in world.call("screen", "--at=-49.515,-20.495")[1]
    assert re.search(r"park +1 +park 1 ", world.call("screen", "within")[1])
    for wrong in [], ["half", "--territory", "A"], ["--at=1"], ["--redrawn"], ["--ids", "absent"]:
        assert world.call("screen", *wrong)[0] == 2


def test_someone_elses_plots_get_the_same_figures_and_the_properties_under_them(world):
    compute(world)
    rings = [
        shapely.from_wkt(it.split(";")[1]).exterior.coords[:]
        for it in (box(-49.52, 6), box(-40, 1))
    ]
    plots = [{"plot_id": id, "shape": ring} for id, ring in zip("ab", rings, strict=True)]
    path = write_geojson(world.folder / "plots.geojson", [*plots, {"plot_id": "c", "shape": None}])

    found = screen(world, "--outline", path)["plots"]

    assert [(it["id"], it["properties"]) for it in found] == [
        ("a", ["half", "within"]),
        ("b", []),
        ("c", []),
    ]
    assert [it["park_share"] for it in found] == [pytest.approx(5 / 6, abs=1e-5), 0, None]


def test_change_on_either_side_screens_only_what_it_touches(world):
    circle = shapely.Point(-48.5, -20.5).buffer(0.4, quad_segs=2000)
    put_feature(world, "park", 3, f"SRID=4674;{circle.wkt}")
    world.add_property("north", "A2", shape=square(-48.505, -20.105))
    world.add_property("south", "A2", shape=square(-48.505, -20.905))
    compute(world)
    assert shares(world)["north"] == pytest.approx(0.5, abs=0.002)

    notched = circle - shapely.box(-48.505, -20.1025, -48.495, -20.0)
    put_feature(world, "park", 3, f"SRID=4674;{notched.wkt}")
    assert "north" in (touched := screened_by(world)) and not touched & {"half", "within", "clear"}
    assert shares(world)["north"] == 0.25

    put_feature(world, "park", 2, None)
    assert screened_by(world) == {"half"}
    world.source.execute("UPDATE src.park SET title = 'renamed' WHERE id = 1")
    assert screened_by(world) == set()
    assert screen(world, "within")["features"][0]["label"] == "renamed"
    world.edit("property", "clear", shape=box(-49.53, 1))
    assert screened_by(world) == {"clear"}
    world.edit("reserve", 1, property="within", shape=box(-49.52, 1))
    assert screened_by(world) == {"half", "within"}

    assert shares(world) == {
        "half": 0.333,
        "within": 1,
        "clear": 1,
        "north": 0.25,
        "south": pytest.approx(0.5, abs=0.002),
    }
    assert shares(world, "legal_reserve") == dict.fromkeys(shares(world), 0) | {"within": 1}
    assert world.verify() == []


def test_sensor_notices_an_edit_of_a_reference_that_has_no_dates(world):
    compute(world)
    world.tick()
    assert world.tick() is None

    put_feature(world, "embargo", 1, box(-47.5, 1))

    assert world.tick().undated_rows == 1
    assert "figures lag" in world.call("screen", "clear")[2]
    world.compute_statistics()
    assert shares(world, "embargo") == {"half": 0, "within": 0, "clear": 1}


def test_slivers_invalid_features_filters_and_rejects(world):
    sliver = f"SRID=4674;{shapely.box(-47.6, -20.6, -47.4999995, -20.4).wkt}"
    add_reference(
        world, "forest", {1: sliver, 2: BOW_TIE, 3: box(-49.52, 1)}, **{"where-clause": "id <> 3"}
    )
    world.source.execute("INSERT INTO src.forest VALUES (4, 'undrawn', NULL)")

    compute(world)

    half = shapely.from_wkt(box(-49.5, 6).split(";")[1])
    covered = shapely.make_valid(shapely.from_wkt(BOW_TIE.split(";")[1])) & half
    assert shares(world, "forest") == {
        "half": round(covered.area / half.area, 3),
        "within": 0,
        "clear": 0,
    }
    assert "forest: 1 row could not be copied" in world.call("screen", "clear")[2]
    assert "no_geometry" in world.call("rejects", "--table", "reference:forest")[1]
    world.config["pipeline"]["min-overlap-square-metres"] = 0
    compute(world)
    assert screen(world, "clear")["properties"][0]["forest_share"] == pytest.approx(5e-5, rel=0.05)


def test_unknown_input_gives_an_unknown_result_and_never_a_pass(world):
    world.config["pipeline"]["statistics-filter"] = "id <> 'clear'"
    world.config["pipeline"]["rules"] += [
        {"name": "by_case", "when": "CASE WHEN park_share > 0.6 THEN true ELSE false END"},
        {"name": "ownerless", "when": "OWNER IS NULL -- or 'area'"},
    ]
    results = "SELECT id, barred, by_case, ownerless FROM dsp_statistics.screening ORDER BY id"
    with crashing(stages.Stages, "_screen"):
        compute(world)
    assert {row[1:3] for row in world.geo.rows(results)} == {(None, None)}

    compute(world)

    assert world.geo.rows(results) == [
        ("clear", None, None, False),
        ("half", True, False, False),
        ("within", True, True, True),
    ]


def test_wrong_rule_is_named_by_the_check_and_by_the_run(world):
    rules = world.config["pipeline"]["rules"]
    for when, cause in ("parc_share > 0", "parc_share"), ("area", "must be type boolean"):
        rules[1]["when"] = when
        code, output, _ = world.call("check")
        assert code and "pipeline.rules[1].when" in output and cause in output
    rules[1]["when"] = "1 / park_share > 2"
    with pytest.raises(ConfigError, match="ana fails on some property: division by zero"):
        compute(world)
    rules[1]["name"] = "park_area"
    assert "second column named park_area" in world.call("check")[1]
    del rules[1]

    assert screened_by(world) == set()
    assert world.verify() == []


def test_references_come_and_go_without_redoing_the_statistics(world):
    compute(world)
    add_reference(world, "forest", {1: box(-47.5, 1)})
    assert compute(world).properties == 0
    assert shares(world, "forest") == {"half": 0, "within": 0, "clear": 1}

    world.config["pipeline"] |= {"references": [], "rules": []}

    assert compute(world).properties == 0 and world.verify() == []
    assert world.geo.value("SELECT to_regclass('dsp_statistics.screening')") is None
    assert world.geo.rows("TABLE dsp_pipeline.piece") == []


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE dsp_pipeline.screened SET covered_m2 = NULL WHERE id = 'half'",
        "DELETE FROM dsp_pipeline.piece WHERE id = '2'",
        "UPDATE dsp_pipeline.screening_total SET properties = 9",
        "DELETE FROM dsp_reference.park WHERE id = '2'",
    ],
)
def test_verify_finds_damage_and_reconciliation_repairs_it(world, damage):
    compute(world)
    world.geo.execute(damage)
    assert world.verify() != []

    world.reconcile()
    compute(world)

    assert (shares(world)["half"], world.verify()) == (0.5, [])


def test_only_the_owners_own_edit_counts_as_redrawn(world):
    compute(world)
    since = world.geo.value("SELECT clock_timestamp()").isoformat()
    world.edit("property", "half", shape=box(-49.48, 4))
    world.edit("property", "clear", shape=box(-47.5, 0.6))
    compute(world)
    # The park then leaves both properties, and an embargo comes to where `clear` once was.
    put_feature(world, "park", 1, box(-49.9, 5))
    put_feature(world, "embargo", 2, box(-47.493, 1))
    compute(world)
    world.edit("property", "within", shape=box(-49.52, 0.6))
    compute(world)
    path = world.folder / "shed.gpkg"

    [edit] = screen(world, "--redrawn", "--since", since, "--output", path)["edits"]

    in_cells = [round(edit[name] / CELL, 3) for name in ("area_before", "area_after", "area_shed")]
    assert (edit["id"], edit["reference"], in_cells) == ("half", "park", [3, 1, 2])
    [(row, _)] = readers.read(path)
    assert (row["id"], row["reference"]) == ("half", "park")
    assert pyogrio.read_bounds(path)[1].ravel() == pytest.approx([-49.5, -20.5, -49.48, -20.49])
    assert world.call("withdraw", "half")[0] == 0
    assert screen(world, "--redrawn", "--since", "2020-01-01")["edits"] == []
    assert screen(world, "half")["properties"][0]["found"] is False
    assert world.geo.rows("SELECT FROM dsp_pipeline.screened WHERE id = 'half'") == []


def test_dagster_has_an_asset_for_each_reference_and_one_with_the_counts(world):
    code, output, errors = world.call("run")

    assert code == 0, errors
    assert re.search(r"^park +2 +0", output, re.M) and re.search(r"^ana +1 +1", output, re.M)
    assets = build_definitions(world.settings()).resolve_all_asset_specs()
    names = {asset.key.to_user_string() for asset in assets}
    assert {"reference_park", "source/reference_park", "statistics_screening"} <= names
    for command in (
        ["status"],
        ["check"],
        ["verify"],
        ["run", "--dry-run"],
        ["run", "--partition", "A"],
    ):
        assert world.call(*command)[0] == 0, command
