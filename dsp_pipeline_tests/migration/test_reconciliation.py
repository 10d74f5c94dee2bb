"""What no date shows: `verify` finds it, and reconciliation repairs it."""

import pytest

from dsp_pipeline.db import checksums
from dsp_pipeline.errors import GuardError
from dsp_pipeline.migration.load import staging
from dsp_pipeline.migration.reconcile import sweep
from dsp_pipeline_tests.faults import before
from dsp_pipeline_tests.world import square

AOI = "area_of_interest"
DAMAGE = [
    # Database, statement, what verify finds first, flags after the repair.
    (
        "source",
        "UPDATE src.property SET shape = ST_Translate(shape, 1e-13, 0) WHERE code = 'a1'",
        ("geo-target", AOI, "A", "different", ["a1"]),
        {"A", "A1"},
    ),
    (
        "source",
        "INSERT INTO src.property SELECT 'old', 'B1', NULL, '1999-01-01', NULL, shape"
        " FROM src.property LIMIT 1",
        ("geo-target", AOI, "B", "missing", ["old"]),
        {"B", "B1"},
    ),
    (
        "source",
        "DELETE FROM src.reserve WHERE id = 1",
        ("geo-target", "legal_reserve", "A", "extra", ["1"]),
        {"A", "A1"},
    ),
    (
        "source",
        "UPDATE src.state SET title = 'Paraná' WHERE code = 'A'",
        ("geo-target", "territory_level_2", "A", "different", ["A"]),
        {"A", "A1", "A2"},
    ),
    (
        "geo",
        "UPDATE dsp.area_of_interest SET geom = ST_Reverse(geom) WHERE id = 'a2'",
        ("geo-target", AOI, "A", "different", ["a2"]),
        {"A", "A2"},
    ),
    (
        "dsp",
        "UPDATE dsp.area_of_interest SET owner = '' WHERE id = 'b1'",
        ("dsp-db", AOI, "B", "different", ["b1"]),
        set(),
    ),
    (
        "dsp",
        "UPDATE dsp.area_of_interest SET boundary_box = ST_Expand(boundary_box, 1) WHERE id = 'b1'",
        ("dsp-db", AOI, "B", "different", ["b1"]),
        set(),
    ),
    (
        "dsp",
        "DELETE FROM dsp.area_of_interest WHERE id = 'a2'",
        ("dsp-db", AOI, "A", "missing", ["a2"]),
        set(),
    ),
    (
        "dsp",
        "INSERT INTO dsp.area_of_interest (id, territory_level_3_id) VALUES ('stray', 'B1')",
        ("dsp-db", AOI, "B", "extra", ["stray"]),
        {"B", "B1"},
    ),
    (
        "dsp",
        "UPDATE dsp.area_of_interest SET area = area + 0.001 WHERE id = 'a2'",
        ("dsp-db KPIs", AOI, "A", "different", ["a2"]),
        set(),
    ),
    (
        "dsp",
        "UPDATE dsp.kpi_measure SET value = 0 WHERE area_of_interest_id = 'b1'",
        ("dsp-db KPIs", AOI, "B", "different", ["b1"]),
        set(),
    ),
]


@pytest.fixture
def loaded(world):
    for code in "a1", "a2", "b1":
        world.add_property(code, code.upper())
    world.add_reserve(1, "a1")
    world.add_reserve(2, "b1")
    world.settle()
    return world


@pytest.mark.slow
def test_verify_names_each_kind_of_damage_and_reconciliation_repairs_it(loaded):
    watermark = loaded.watermark()
    for database, statement, difference, flags in DAMAGE:
        getattr(loaded, database).execute(statement)
        assert difference in loaded.verify(), statement

        loaded.reconcile()

        assert (loaded.verify(), loaded.flagged()) == ([], flags), statement
        loaded.clear_flags()
    assert loaded.owners() == dict.fromkeys(["a1", "a2", "b1", "old"])
    assert len(set(loaded.areas().values())) == 1
    assert loaded.measures() == {"b1": pytest.approx(loaded.areas()["b1"] / 4, rel=1e-3)}
    assert loaded.watermark() == watermark


def test_no_row_leaves_a_database_when_nothing_is_wrong(loaded, monkeypatch):
    monkeypatch.setattr(checksums, "stream", None)
    monkeypatch.setattr(staging, "pipe", None)

    done = loaded.reconcile()

    assert (done.repaired, done.deleted, done.measures_repaired) == ({}, {}, 0)
    assert loaded.flagged() == set()


def test_state_and_all_under_it_are_deleted_children_first(loaded):
    loaded.source.execute(
        "DELETE FROM src.state WHERE code = 'B'; DELETE FROM src.municipality WHERE state = 'B';"
        "DELETE FROM src.property WHERE code = 'b1'; DELETE FROM src.reserve WHERE id = 2"
    )

    loaded.reconcile()

    for target in loaded.geo, loaded.dsp:
        assert target.ids("territory_level_2") == {"A"}
        assert target.ids("territory_level_3") == {"A1", "A2"}
    assert (set(loaded.owners()), set(loaded.measures())) == ({"a1", "a2"}, {"a1"})
    assert (loaded.geo.ids("legal_reserve"), loaded.rejects()) == ({"1"}, set())


@pytest.mark.parametrize("state", [None, "A"])
@pytest.mark.slow_after_first
def test_emptied_source_deletes_nothing_until_confirmed_and_rows_return(loaded, state):
    loaded.source.execute("CREATE TABLE src.kept AS TABLE src.property; TRUNCATE src.property")

    with pytest.raises(GuardError, match=r"would delete \d of the \d rows .*--confirm-deletes"):
        loaded.reconcile(state)
    assert (len(loaded.owners()), len(loaded.measures()), loaded.flagged()) == (3, 2, set())

    loaded.reconcile(state, confirm_deletes=True)
    assert set(loaded.owners()) == ({"b1"} if state else set())

    loaded.source.execute("INSERT INTO src.property TABLE src.kept")
    loaded.reconcile()
    assert (len(loaded.owners()), len(loaded.measures()), loaded.rejects()) == (3, 2, set())


@pytest.mark.parametrize(
    ("rows", "gone", "refused"), [(200, 100, False), (1000, 101, True), (1100, 110, False)]
)
@pytest.mark.slow_after_first
def test_sweep_is_refused_only_above_both_limits(world, rows, gone, refused):
    world.config["execution-jobs"] |= {"reconciliation-jobs": True, "kpi-job": False}
    world.add_properties(rows)
    world.migrate()
    world.source.execute("DELETE FROM src.property WHERE code <= %s", f"p{gone:05}")

    if refused:
        with pytest.raises(GuardError, match="101 of the 1,000 rows of area_of_interest"):
            world.migrate()
    else:
        world.migrate()

    assert len(world.owners()) == rows - gone * (not refused)


def test_migration_with_scans_off_deletes_nothing(loaded):
    loaded.config["pipeline"]["watch-undated-changes"] = False
    loaded.source.execute("DELETE FROM src.property WHERE code = 'a2'")

    loaded.migrate()

    assert "a2" in loaded.owners()


@pytest.mark.parametrize("state", ["A", "B"])
def test_row_that_moved_between_states_is_moved_by_either_and_not_deleted(loaded, state):
    loaded.source.execute("UPDATE src.property SET municipality = 'B1' WHERE code = 'a1'")

    assert loaded.reconcile(state).deleted == {}

    assert loaded.flagged() == {"A", "A1", "B", "B1"}
    assert loaded.verify() == []


def test_row_that_returns_during_the_sweep_is_kept(loaded):
    loaded.source.execute("DELETE FROM src.property WHERE code = 'a2'")

    with before(sweep.Sweep, "_read_again", lambda: loaded.add_property("a2", "B1")):
        assert loaded.reconcile("A").deleted == {}

    assert loaded.verify() == []


@pytest.mark.parametrize(
    ("kind", "keys"),
    [
        ("numeric(20, 2)", ["1.50", "12345678901234567.00", "-3.00"]),
        ("uuid", [f"00000000-0000-0000-0000-00000000000{n}" for n in "abc"]),
        ("date", ["2020-01-01", "2020-01-02", "1999-12-31"]),
        ("char(6)", ["a", "b b", "é"]),
        ("float8", ["0.1", "1e+20", "3"]),
        ("text", ["it's 100%", '{"a\\b"}', "NULL"]),
    ],
)
@pytest.mark.slow_after_first
def test_any_key_type_is_copied_in_chunks_and_swept(world, kind, keys):
    world.source.execute(f"ALTER TABLE src.property ALTER code TYPE {kind} USING code::{kind}")
    world.config["pipeline"]["chunk-rows"] = 1
    for key in keys:
        world.add_property(key)
    world.migrate()
    assert set(world.owners()) == set(keys)

    world.source.execute("DELETE FROM src.property WHERE code::text = %s", keys[0])
    world.source.execute("UPDATE src.property SET owner = 'silent'")
    world.geo.insert("dsp.area_of_interest", id="not of that type", geom=square(-49.5))
    world.reconcile()

    assert world.owners() == dict.fromkeys(keys[1:], "silent")
