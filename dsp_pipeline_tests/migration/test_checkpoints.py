"""No stamped change is missed, whenever it commits and whatever its date."""

from datetime import UTC, datetime, timedelta

import pytest

from dsp_pipeline.migration.source import checkpoints
from dsp_pipeline_tests.faults import before
from dsp_pipeline_tests.world import square

pytestmark = pytest.mark.usefixtures("dates_alone")

LATE = "INSERT INTO src.property (code, municipality, shape) VALUES ('late', 'A1', %s)"


def retype_dates(world, kind):
    world.source.execute(f"ALTER TABLE src.property ALTER created TYPE {kind}")
    world.source.execute(f"ALTER TABLE src.property ALTER updated TYPE {kind}")
    world.config["batch"]["source-timezone"] = "America/Sao_Paulo"


@pytest.mark.parametrize("open_at_first_load", [False, True])
@pytest.mark.slow
def test_late_commit_arrives_however_many_runs_have_passed_it(world, open_at_first_load):
    world.add_property("p0")
    if not open_at_first_load:
        world.migrate()
    with world.source.connect() as slow:
        # It takes its time now, and has written nothing when the first run looks.
        slow.execute("SELECT now()")
        for code in "p1", "p2":
            world.add_property(code)
            world.migrate()
        slow.execute(LATE, [square(-49.5)])
        world.add_property("p3")
        world.settle()
        assert world.reason_to_migrate() is None

    assert world.reason_to_migrate()
    world.migrate()

    assert set(world.owners()) == {"p0", "p1", "p2", "p3", "late"}
    assert world.flagged() == {"A", "A1"}
    assert world.reason_to_migrate() is None


def test_prepared_transaction_arrives(world):
    world.add_property("p0")
    world.migrate()
    with world.source.connect(autocommit=True) as slow:
        slow.execute("BEGIN")
        slow.execute(LATE, [square(-49.5)])
        world.add_property("p1")
        world.migrate()
        slow.execute("PREPARE TRANSACTION 'slow'")
        world.add_property("p2")
        world.migrate()
        slow.execute("COMMIT PREPARED 'slow'")

    world.migrate()

    assert set(world.owners()) == {"p0", "p1", "p2", "late"}


def test_commit_between_planning_and_copying_arrives(world):
    world.add_property("p0")
    world.migrate()
    slow = world.source.connect()
    slow.execute(LATE, [square(-49.5)])
    world.add_property("p1")
    world.migrate()
    world.add_property("p2")

    def is_properties(source, table, *rest):
        return table.name == "area_of_interest"

    with slow, before(checkpoints, "next_checkpoint", slow.commit, when=is_properties):
        world.migrate()
    world.migrate()

    assert set(world.owners()) == {"p0", "p1", "p2", "late"}


def test_transaction_that_holds_the_watermark_for_long_is_named(world, monkeypatch):
    monkeypatch.setattr(checkpoints, "LONG_TRANSACTION", timedelta(0))
    world.migrate()
    with world.source.connect() as slow:
        pid = slow.execute("SELECT pg_backend_pid()").fetchone()[0]
        world.migrate()

    assert any(
        f"(pid {pid} " in line and "has been open" in line for line in world.messages.warnings
    )


@pytest.mark.parametrize("kind", ["date", "timestamp(0)", "timestamptz"])
@pytest.mark.slow_after_first
def test_row_that_ties_with_the_watermark_arrives(world, kind):
    retype_dates(world, kind)
    world.add_property("p1", created="2024-03-01 12:00")
    world.migrate()

    world.add_property("p2", created="2024-03-01 12:00")
    assert world.reason_to_migrate() == "area_of_interest: it has new or edited rows"
    world.migrate()

    assert set(world.owners()) == {"p1", "p2"}


def test_second_edit_on_one_day_arrives(world):
    retype_dates(world, "date")
    world.add_property("p1", owner="morning", created="2024-01-01", updated="2024-03-01")
    world.migrate()

    world.edit("property", "p1", owner="evening", updated="2024-03-01")
    assert world.reason_to_migrate()
    world.migrate()

    assert world.owners() == {"p1": "evening"}
    # A date is local midnight.
    assert world.watermark() == datetime(2024, 3, 1, 3, tzinfo=UTC)


@pytest.mark.parametrize("date", ["2099-01-01Z", "infinity"])
def test_date_in_the_future_is_reported_and_holds_nothing_up(world, date):
    world.add_property("p1")
    world.add_property("future", created=date)
    world.migrate()

    assert world.suspects() == {("area_of_interest", "future", "future_date")}
    assert world.watermark() <= world.source.value("SELECT now()")
    assert world.reason_to_migrate() is None

    world.edit("property", "p1", owner="tomorrow")
    world.migrate()

    assert world.owners() == {"p1": "tomorrow", "future": None}


def test_zoneless_times_are_read_in_the_source_zone(world):
    retype_dates(world, "timestamp")
    times = {"twice": "2019-02-16 23:30", "never": "2018-11-04 00:30", "plain": "2018-06-01 10:00"}
    for code, time in times.items():
        world.add_property(code, created=time)

    world.migrate()

    assert dict(world.geo.rows("SELECT id, created_at FROM dsp.area_of_interest")) == {
        "twice": datetime(2019, 2, 17, 1, 30, tzinfo=UTC),
        "never": datetime(2018, 11, 4, 3, 30, tzinfo=UTC),
        "plain": datetime(2018, 6, 1, 13, tzinfo=UTC),
    }


def test_edit_in_the_repeated_hour_arrives(world):
    retype_dates(world, "timestamp")
    world.add_property("p1", created="2019-01-01")
    world.add_property("p2", created="2019-02-16 23:50")
    world.migrate()

    # Twenty minutes later, after the clocks have gone back.
    world.edit("property", "p1", owner="later", updated="2019-02-16 23:10")
    world.migrate()

    assert world.owners()["p1"] == "later"


def test_lookback_covers_a_writer_whose_clock_is_behind(world):
    world.config["pipeline"]["lookback-seconds"] = 300
    world.add_property("p1", created="2024-03-01 12:00Z")
    world.migrate()

    world.add_property("p2", created="2024-03-01 11:56Z")
    world.migrate()

    assert set(world.owners()) == {"p1", "p2"}


def test_only_the_window_is_read_and_deleting_the_watermark_reads_all(world):
    world.add_properties(20)
    world.add_property("newest", created="2024-03-01 12:00:00.123456Z")
    world.migrate()
    assert world.watermark() == datetime(2024, 3, 1, 12, 0, 0, 123456, UTC)
    assert world.migrate()["area_of_interest"].rows_read == 0

    world.edit("property", "p00001", owner="stamped")
    assert world.migrate()["area_of_interest"].rows_read == 1

    world.source.execute("UPDATE src.property SET owner = 'silent' WHERE code = 'p00002'")
    world.dsp.execute("DELETE FROM data_migration.batch_job_execution_sync_state")
    loaded = world.migrate()["area_of_interest"]

    assert (loaded.rows_read, loaded.rows_updated) == (21, 1)
    assert world.owners()["p00002"] == "silent"


@pytest.mark.parametrize("kind", ["timestamptz", "timestamptz(3)", "timestamp(0)", "date"])
@pytest.mark.parametrize("table", ["src.property", "(TABLE src.property) AS p"])
@pytest.mark.slow_after_first
def test_rows_that_share_one_date_are_not_read_again(world, kind, table):
    retype_dates(world, kind)
    world.properties_block["source-table"] = table
    world.config["pipeline"]["lookback-seconds"] = 300
    world.add_properties(50, created="2024-03-01 12:00")
    world.migrate()
    assert world.migrate()["area_of_interest"].rows_read == 0

    world.add_property("tie", created="2024-03-01 12:00")
    assert world.migrate()["area_of_interest"].rows_read == 1

    world.edit("property", "p00007", owner="edited")
    assert world.migrate()["area_of_interest"].rows_read == 1

    assert (world.owners()["p00007"], world.verify()) == ("edited", [])


@pytest.mark.slow
def test_transaction_that_was_open_at_the_first_load_costs_no_second_one(world):
    world.add_properties(50)
    with world.source.connect() as slow:
        slow.execute(LATE, [square(-49.5)])
        slow.execute("UPDATE src.property SET created = '2000-01-01Z' WHERE code = 'late'")
        world.migrate()

    assert world.migrate()["area_of_interest"].rows_read == 1
    assert "late" in world.owners()


@pytest.mark.parametrize("table", ["src.property", "(TABLE src.property) AS p"])
@pytest.mark.slow_after_first
def test_second_edit_arrives_when_the_application_stamps_whole_days(world, table):
    world.properties_block["source-table"] = table
    world.add_properties(5, created="2024-03-01Z")
    world.migrate()

    for owner in "morning", "evening":
        world.edit("property", "p00002", owner=owner, updated="2024-03-01Z")
        assert world.reason_to_migrate()
        assert world.migrate()["area_of_interest"].rows_read == 1
        assert world.owners()["p00002"] == owner
