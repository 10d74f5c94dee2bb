"""Deletes and undated edits arrive with no reconciliation, and dated edits cost no scan."""

import json
import time
from unittest.mock import patch

import pytest

from dsp_pipeline.migration.load.copier import Copier
from dsp_pipeline.migration.reconcile import scan
from dsp_pipeline.migration.source import changed_rows, scan_status
from dsp_pipeline_tests.faults import before, crashing, of_properties, reload_of

FIRST = {"p1": "first", "p2": "first", "p3": "first"}


def conditions(world):
    tables = json.loads(world.call("status", "--json")[1])["tables"]
    return {table["table"]: table["state"] for table in tables if table["state"] != "current"}


def test_delete_and_undated_edit_reach_both_targets_the_kpis_and_the_flags(watched):
    assert watched.tick() is None
    watched.source.execute(
        "UPDATE src.property SET owner = 'second' WHERE code = 'p1';"
        "DELETE FROM src.reserve WHERE id = 2"
    )
    watched.await_counters()
    assert conditions(watched) == {
        "area_of_interest": "it may have edits with no new date",
        "legal_reserve": "it may have deleted rows",
    }

    swept = watched.tick()

    assert (swept.rows_deleted, swept.undated_rows, swept.tables_scanned) == (1, 1, 2)
    assert watched.owners() == FIRST | {"p1": "second"}
    assert (watched.geo.ids("legal_reserve"), set(watched.measures())) == ({"1"}, {"p1"})
    assert watched.flagged() == {"A", "A1", "A2"}
    assert (watched.tick(after=10_000), conditions(watched)) == (None, {})


CHANGES = {
    "backdated insert": (
        "INSERT INTO src.property SELECT 'p4', municipality, 'old', '2001-01-01Z', NULL, shape"
        " FROM src.property WHERE code = 'p3'",
        FIRST | {"p4": "old"},
    ),
    "dated change of key": (
        "UPDATE src.property SET code = 'p4', updated = now() WHERE code = 'p3'",
        {"p1": "first", "p2": "first", "p4": "first"},
    ),
    "lost outline": (
        "UPDATE src.property SET shape = NULL WHERE code = 'p3'",
        {"p1": "first", "p2": "first"},
    ),
    "truncate and refill": (
        reload_of("src.property") + "; UPDATE src.property SET owner = 'new' WHERE code = 'p1'",
        FIRST | {"p1": "new"},
    ),
    "edit, then reset": (
        "UPDATE src.property SET owner = 'new' WHERE code = 'p1'; COMMIT;"
        "SELECT pg_stat_force_next_flush()",
        FIRST | {"p1": "new"},
    ),
    "column replaced": (
        "ALTER TABLE src.property DROP owner, ADD owner text DEFAULT 'new'",
        dict.fromkeys(FIRST, "new"),
    ),
}


@pytest.mark.slow_after_first
@pytest.mark.parametrize("change", CHANGES)
def test_each_kind_of_change_is_seen_at_the_next_tick(watched, change):
    statements, expected = CHANGES[change]
    watched.source.execute(statements)
    if "reset" in change:
        watched.source.execute("SELECT pg_stat_reset()")

    watched.tick()

    assert (watched.owners(), watched.verify()) == (expected, [])


def test_table_that_is_swapped_in_is_seen_though_its_rows_are_older_than_the_last_scan(watched):
    watched.source.execute(
        "CREATE TABLE src.next (LIKE src.property INCLUDING ALL);"
        "INSERT INTO src.next SELECT code, municipality, 'next', created, updated, shape"
        " FROM src.property"
    )
    watched.migrate()
    watched.source.execute(
        "ALTER TABLE src.property RENAME TO last; ALTER TABLE src.next RENAME TO property"
    )

    watched.tick()

    assert watched.owners() == dict.fromkeys(FIRST, "next")


def test_timed_scan_does_not_step_over_an_edit_that_is_counted_late(watched):
    watched.properties_block["where-clause"] = "code <> 'none'"
    watched.tick()
    with watched.source.connect() as slow:
        # A session reports no counts while it is in a transaction.
        slow.execute("UPDATE src.property SET owner = 'second' WHERE code = 'p1'; COMMIT; BEGIN")
        assert watched.tick(after=900).tables_scanned == 1

    assert watched.owners() == FIRST | {"p1": "second"}


def test_run_by_hand_looks_before_the_counters_have_moved(watched):
    with patch.object(scan_status, "read_counters") as read:
        last = watched.dsp.rows(
            "SELECT identity, counted_since, inserted, updated, deleted, next_xid, running_xids"
            " FROM dsp_pipeline.scan WHERE table_name = 'area_of_interest'"
        )[0]
        read.return_value = scan_status.WriteCounters(*last, None)
        watched.source.execute("DELETE FROM src.property WHERE code = 'p3'")
        watched.source.execute("UPDATE src.property SET owner = 'second' WHERE code = 'p1'")

        code, output, _ = watched.call("run", "migration")

    assert (code, watched.owners()) == (0, {"p1": "second", "p2": "first"})
    assert "Deleted 1 row." in output and "Copied 1 row that" in output


def test_long_transaction_commits_an_old_xmin_after_a_scan_has_passed(watched):
    with watched.source.connect() as late:
        with late.transaction():
            late.execute("SAVEPOINT inner_one")
            late.execute("UPDATE src.property SET owner = 'late' WHERE code = 'p1'")
            watched.source.execute("UPDATE src.property SET owner = 'early' WHERE code = 'p2'")
            assert watched.tick().undated_rows == 1
            # While it stays open, the rows that were written after it began are not read again.
            with patch.object(Copier, "copy_ids") as copy:
                watched.migrate()
            copy.assert_not_called()
        late.execute("SELECT pg_stat_force_next_flush()")

    watched.tick()

    assert watched.owners() == {"p1": "late", "p2": "early", "p3": "first"}


def test_xmin_is_not_trusted_after_a_wraparound(watched):
    """The stored xid is moved, as no test can wait for four billion transactions."""
    watched.source.execute("UPDATE src.property SET owner = 'second' WHERE code = 'p1'")
    now = watched.source.value("SELECT txid_current()")
    # The same 32 bits as a transaction after the edit, but one whole turn earlier.
    watched.dsp.execute(
        "UPDATE dsp_pipeline.scan SET running_xids = '{}', next_xid = %s", now - 2**32
    )

    watched.tick()

    assert watched.owners() == FIRST | {"p1": "second"}


def test_dated_edits_cost_no_scan_and_hide_no_undated_one(watched):
    for owner in "second", "third":
        watched.edit("property", "p1", owner=owner)
        watched.add_property(f"new {owner}")
        assert watched.tick().tables_scanned == 0

    watched.edit("property", "p1", owner="fourth")
    watched.source.execute("UPDATE src.property SET owner = 'undated' WHERE code = 'p2'")

    assert watched.tick().undated_rows == 1
    assert watched.owners()["p2"] == "undated"


def test_work_that_was_rolled_back_costs_one_scan_and_changes_nothing(watched):
    watched.source.execute("BEGIN; DELETE FROM src.property; ROLLBACK")

    swept = watched.tick()

    assert (swept.tables_scanned, swept.rows_deleted, watched.owners()) == (1, 0, FIRST)
    assert (watched.tick(), watched.flagged()) == (None, set())


def test_scans_take_at_most_a_twentieth_of_the_time_beyond_their_reserve(watched):
    def slow_tick(after):
        # Each of the scan's two searches seems to take five seconds.
        clock = iter(range(0, 100, 5))
        with patch.object(scan, "time", wraps=time, monotonic=lambda: next(clock)):
            return watched.tick(after)

    # However long the rest, it leaves 15 s in reserve, so the second scan need not wait.
    for row, after in ("reserve WHERE id = 2", 800), ("property WHERE code = 'p2'", 10):
        watched.source.execute(f"DELETE FROM src.{row}")
        swept = slow_tick(after)
        assert (swept.scan_seconds, swept.rows_deleted) == (10, 1)
    watched.source.execute("DELETE FROM src.property WHERE code = 'p3'")
    watched.edit("property", "p1", owner="dated")

    # The 5 s beyond the reserve are earned 100 s after the first scan began: 80 s from now.
    assert watched.tick(after=50).tables_scanned == 0
    assert watched.owners() == {"p1": "dated", "p3": "first"}
    assert conditions(watched) == {"area_of_interest": "it may have deleted rows"}
    assert watched.tick(after=31).rows_deleted == 1


@pytest.mark.slow
def test_view_has_the_counters_of_its_tables(watched):
    watched.source.execute(
        "CREATE TABLE src.person AS SELECT code, owner FROM src.property;"
        "CREATE VIEW src.joined AS SELECT code, municipality, person.owner, created, updated, shape"
        " FROM src.property JOIN src.person USING (code)"
    )
    watched.properties_block["source-table"] = "src.joined"
    watched.tick()
    assert watched.tick() is None

    watched.source.execute(
        "UPDATE src.person SET owner = 'second' WHERE code = 'p1';"
        "DELETE FROM src.person WHERE code = 'p3'"
    )
    watched.tick()

    assert watched.owners() == {"p1": "second", "p2": "first"}


@pytest.mark.slow
def test_partitions_have_counters_of_their_own_and_may_be_detached(watched):
    watched.source.execute(
        "CREATE TABLE src.parted (LIKE src.property) PARTITION BY LIST (municipality);"
        "CREATE TABLE src.west PARTITION OF src.parted FOR VALUES IN ('A1', 'A2');"
        "CREATE TABLE src.east PARTITION OF src.parted DEFAULT;"
        "INSERT INTO src.parted TABLE src.property"
    )
    watched.properties_block["source-table"] = "src.parted"
    watched.tick()

    watched.source.execute("UPDATE src.west SET owner = 'second' WHERE code = 'p1'")
    watched.tick()
    assert watched.owners() == FIRST | {"p1": "second"}

    watched.source.execute("ALTER TABLE src.parted DETACH PARTITION src.east")
    watched.tick()
    assert watched.owners() == {"p1": "second", "p2": "first"}


def test_filter_that_changes_with_no_write_is_caught_by_the_timed_scan(watched):
    # The dates alone would show a change among the rows of the lookback.
    watched.source.execute("UPDATE src.property SET created = '2020-01-01Z' WHERE code <> 'p3'")
    watched.source.execute(
        "CREATE FUNCTION src.hidden() RETURNS text LANGUAGE plpgsql AS $$BEGIN RETURN 'p1'; END$$"
    )
    watched.properties_block["where-clause"] = "code <> src.hidden()"
    watched.tick()
    watched.source.execute(
        "CREATE OR REPLACE FUNCTION src.hidden() RETURNS text LANGUAGE plpgsql"
        " AS $$BEGIN RETURN 'p2'; END$$"
    )
    assert (watched.tick(after=800), set(watched.owners())) == (None, {"p2", "p3"})

    watched.tick(after=100)

    assert (set(watched.owners()), watched.geo.ids("legal_reserve")) == ({"p1", "p3"}, {"1"})


def test_change_between_the_counters_and_the_search_or_before_a_crash_is_not_lost(watched):
    def edit(code):
        watched.source.execute("UPDATE src.property SET owner = 'second' WHERE code = %s", code)

    edit("p1")
    with crashing(changed_rows, "by_keys"):
        watched.tick()
    with before(changed_rows, "by_keys", lambda: edit("p2"), when=of_properties):
        watched.tick()
    watched.tick()

    assert watched.owners() == {"p1": "second", "p2": "second", "p3": "first"}


@pytest.mark.slow_after_first
@pytest.mark.parametrize("sweeping", [False, True])
def test_source_that_is_emptied_slowly_is_held_while_edits_go_on(watched, sweeping):
    watched.config["execution-jobs"]["reconciliation-jobs"] = sweeping
    watched.config["pipeline"]["max-delete-rows"] = 0
    watched.add_properties(97)
    watched.tick()
    watched.source.execute("CREATE TABLE src.kept AS TABLE src.property")

    def delete(first, last):
        between = "DELETE FROM src.property WHERE code BETWEEN %s AND %s"
        watched.source.execute(between, f"p{first:05}", f"p{last:05}")
        return watched.tick().rows_deleted

    assert [delete(1, 5), delete(6, 10)] == [5, 5]
    watched.edit("property", "p1", owner="dated")
    watched.source.execute("UPDATE src.property SET owner = 'undated' WHERE code = 'p2'")
    assert delete(11, 12) == 0

    owners = watched.owners()
    assert (len(owners), owners["p1"], owners["p2"]) == (90, "dated", "undated")
    assert conditions(watched) == {"area_of_interest": "the guard is holding back its deletes"}
    assert watched.tick() is None

    watched.source.execute("INSERT INTO src.property TABLE src.kept ON CONFLICT DO NOTHING")
    watched.tick()
    assert (len(watched.owners()), conditions(watched)) == (100, {})
    # The ten that came back count as five.
    assert [delete(21, 25), delete(26, 26)] == [5, 0]


def test_check_says_how_soon_each_change_is_seen(watched):
    def line():
        report = json.loads(watched.call("check", "--json")[1])
        [found] = (
            c["detail"] for c in report["checks"] if c["detail"].startswith("legal_reserve:")
        )
        return found.removeprefix("legal_reserve: ")

    assert line() == "dated changes are seen within 10 s; deletes and undated edits within 20 s"

    watched.environment["DSP_MIGRATION_EXECUTION_MODE"] = "once"
    assert line().endswith("by the next run; deletes and undated edits by the next run")

    watched.config["pipeline"]["watch-undated-changes"] = False
    assert line().endswith("undated edits only by reconciliation (which is not scheduled)")


def test_rows_that_a_scan_or_a_reconciliation_sets_aside_are_told_of(watched):
    watched.add_properties(5, "nowhere", "old", created="2001-01-01Z")
    watched.migrate()
    watched.source.execute("UPDATE src.property SET shape = NULL WHERE code = 'p3'")
    watched.reconcile()
    watched.migrate()

    scanned, reconciled = watched.messages.warnings
    assert "5 more rows set aside. The table now has 5 for unknown_parent (old00001" in scanned
    assert "1 more row set aside" in reconciled and "1 for no_geometry (p3)" in reconciled


def test_new_label_of_an_enum_reaches_the_rows_that_have_it(watched):
    watched.source.execute(
        "CREATE TYPE src.status AS ENUM ('AT');"
        "ALTER TABLE src.property ADD s src.status DEFAULT 'AT'"
    )
    watched.properties_block["additional-columns"].append("s")
    watched.migrate()

    watched.source.execute("ALTER TYPE src.status RENAME VALUE 'AT' TO 'ATIVO'")
    watched.tick()

    assert watched.geo.column("SELECT s FROM dsp.area_of_interest") == ["ATIVO"] * 3
