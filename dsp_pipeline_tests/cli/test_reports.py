"""`dsp verify`, `dsp rejects` and `dsp history`."""

import csv
import json

import pytest

from dsp_pipeline.health import integrity
from dsp_pipeline_tests.world import BOW_TIE


def plot(width):
    ring = [(0, 0), (width, 0), (width, 1000), (0, 1000), (0, 0)]
    points = ",".join(f"{195_500 + x} {550_000 + y}" for x, y in ring)
    return f"SRID=5186;POLYGON(({points}))"


def test_verify_exits_with_1_on_a_difference_and_writes_nothing(world):
    assert world.call("verify")[::2] == (
        1,
        "Error: The targets have not been loaded with these settings. Run `dsp run`.\n",
    )
    world.add_property("p1")
    world.add_property("orphan", "nowhere")
    world.migrate()
    world.export()
    code, output, _ = world.call("verify")
    assert (code, output.splitlines()[-1]) == (
        0,
        "No differences between the source, geo-target, dsp-db and the bucket's 5 files.",
    )
    assert len(world.keys(manifest=True)) == 5

    area = world.areas()["p1"]
    world.dsp.execute("UPDATE dsp.area_of_interest SET area = 0")
    assert (world.call("verify")[0], world.call("verify", "--rows-only")[0]) == (1, 0)
    world.dsp.execute("UPDATE dsp.area_of_interest SET area = %s", area)

    world.source.execute("UPDATE src.property SET owner = 'silent' WHERE code = 'p1'")
    next_transaction = "SELECT pg_snapshot_xmax(pg_current_snapshot())"
    before = world.geo.value(next_transaction)
    code, output, _ = world.call("verify", "--json")

    assert code == 1
    assert json.loads(output)["differences"] == [
        {"where": "geo-target", "table": "area_of_interest", "state": "A", "kind": "different"}
        | {"count": 1, "samples": ["p1"]}
    ]
    assert world.geo.value(next_transaction) == before


def test_rejects_as_a_table_as_json_and_as_csv_that_runs_nothing(world):
    world.add_property("=1+1", "nowhere")
    world.add_property("tied", shape=BOW_TIE)
    world.migrate()

    assert "nowhere is not in territory_level_3" in world.call("rejects")[1]
    assert [
        (row["id"], row["status"], row["reason"])
        for row in json.loads(world.call("rejects", "--json")[1])
    ] == [("=1+1", "set aside", "unknown_parent"), ("tied", "suspect", "invalid_geometry")]
    rows = csv.DictReader(world.call("rejects", "--csv")[1].splitlines())
    assert [(row["table"], row["id"]) for row in rows] == [
        ("area_of_interest", "'=1+1"),
        ("area_of_interest", "tied"),
    ]
    assert json.loads(world.call("rejects", "--table", "legal_reserve", "--json")[1]) == []
    assert world.call("rejects", "--table", "nothing")[0] == 2


@pytest.mark.slow
def test_history_follows_a_property_that_shrinks_moves_and_vanishes(world):
    world.properties_block["srid"] = 5186
    world.add_property("p1", "A1", shape=plot(9000))
    world.add_property("p2", "A1", shape=plot(100))
    world.migrate()
    world.edit("property", "p1", shape=plot(3000), municipality="B1")
    world.migrate()
    world.source.execute("DELETE FROM src.property WHERE code = 'p1'")
    world.reconcile()

    changes = json.loads(world.call("history", "p1", "--json")[1])["changes"]

    assert [list(change.values())[1:] for change in changes] == [
        ["load", [], None, 900, None, "A1", None],
        ["update", ["updated_at", "territory_level_3_id", "geom"], 900, 300, "A1", "B1", None],
        ["delete", [], 300, None, "B1", None, None],
    ]
    assert [change["when"] for change in changes] == sorted(change["when"] for change in changes)

    world.geo.execute("UPDATE dsp_pipeline.journal SET changed_at = now() - interval '31 days'")
    world.migrate()
    assert "900.000" in world.call("history", "p1")[1]
    world.config["pipeline"]["journal-retention-days"] = 30
    world.migrate()
    code, _, message = world.call("history", "p1")
    assert (code, "kept for 30 days" in message) == (1, True)


def test_each_asset_check_notices_its_fault(world):
    world.add_property("p1")
    world.add_reserve(1, "p1")
    world.migrate()
    state = "data_migration.batch_job_execution_sync_state"
    faults = {
        integrity.sweep_is_recent: (world.dsp, f"UPDATE {state} SET last_orphan_check_at = NULL"),
        integrity.watermarks_exist: (world.dsp, f"DELETE FROM {state}"),
        integrity.geometries_are_sound: (world.geo, "UPDATE dsp.legal_reserve SET geom = NULL"),
        integrity.parents_exist: (
            world.geo,
            "UPDATE dsp.legal_reserve SET area_of_interest_id = 'x'",
        ),
        integrity.row_counts_match: (world.geo, "DELETE FROM dsp.legal_reserve"),
        integrity.keys_are_unique: (
            world.geo,
            "ALTER TABLE dsp.legal_reserve DROP CONSTRAINT legal_reserve_pkey",
        ),
    }

    with world.cycle() as cycle:
        for check, (database, statement) in faults.items():
            assert list(check(cycle)) == []
            database.execute(statement)
            assert any("legal_reserve" in problem for problem in check(cycle)), statement
