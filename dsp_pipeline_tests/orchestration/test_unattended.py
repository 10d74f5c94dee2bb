"""Execution modes, back-off, killed runs and old history."""

import json
import time
from datetime import UTC, datetime, timedelta

import dagster as dg
import pytest
import yaml

from dsp_pipeline.errors import ConfigError
from dsp_pipeline.orchestration.sensors import heartbeat, pacing, upkeep
from dsp_pipeline_tests.processes import PROJECT

ALWAYS = {
    "daily_reconciliation",
    "daily_purge",
    "vanished_runs",
    "failure_webhook",
    "servers_answer",
    "failed_runs",
}
STATUS = dg.DagsterRunStatus


def add_run(instance, job, key, status):
    tags = {"dagster/partition": key}
    return instance.add_run(dg.DagsterRun(job_name=job, status=status, tags=tags))


@pytest.fixture
def later(monkeypatch):
    """Moves the clock of a module on by some seconds."""

    def move(module, seconds):
        clock = type("Clock", (), {"time": staticmethod(lambda: time.time() + seconds)})
        monkeypatch.setattr(module, "time", clock)

    return move


def test_execution_modes_choose_what_is_on(world, definitions, monkeypatch):
    def on(**variables):
        with monkeypatch.context() as patch:
            for name, value in variables.items():
                patch.setenv(f"DSP_{name}", value)
            loaded = definitions()
        on.schedules = {s.name: (s.cron_schedule, s.execution_timezone) for s in loaded.schedules}
        each = [*loaded.sensors, *loaded.schedules]
        return {item.name for item in each if item.default_status.value == "RUNNING"} - ALWAYS

    assert on() == {"source_changed", "downloads_pending"}
    assert on(MIGRATION_EXECUTION_MODE="once", GEO_FILE_GENERATION_EXECUTION_MODE="once") == {
        "migration_once",
        "downloads_once",
    }
    assert on(
        MIGRATION_EXECUTION_MODE="continuous",
        MIGRATION_CRON='"*/5 * * * *"',
        MIGRATION_TZ="America/Sao_Paulo",
        GEO_FILE_GENERATION_CRON="0 6 * * *",
    ) == {"migration_cron", "downloads_cron"}
    assert on.schedules["migration_cron"] == ("*/5 * * * *", "America/Sao_Paulo")
    assert on.schedules["downloads_cron"] == ("0 6 * * *", "America/Sao_Paulo")
    assert on(
        MIGRATION_EXECUTION_MODE="continuous",
        MIGRATION_SCHEDULED_AT="2020-01-01 22:00:00",
        GEO_FILE_GENERATION_EXECUTION_MODE="wait-for-first-load",
    ) == {"migration_once", "migration_cron", "downloads_once", "downloads_cron"}


@pytest.mark.parametrize("cron", ["0 25 * * *", "0 0 3 * * *", "daily", "0 0 31 2 *"])
def test_bad_cron_is_named(world, cron):
    world.environment["DSP_MIGRATION_CRON"] = cron

    with pytest.raises(ConfigError, match=r"dsp\.migration\.cron: needs five valid fields"):
        world.settings()


@pytest.mark.slow
def test_single_run_waits_for_its_time_and_downloads_for_the_marker(world, tick, execute):
    marker = world.folder / "markers/first.ready"
    world.environment |= {
        "DSP_MIGRATION_EXECUTION_MODE": "scheduled-once",
        "DSP_MIGRATION_SCHEDULED_AT": "2999-01-01 22:00:00",
        "DSP_MIGRATION_TZ": "America/Sao_Paulo",
        "DSP_GEO_FILE_GENERATION_EXECUTION_MODE": "wait-for-first-load",
        "DSP_FIRST_DATA_LOAD_MARKER": str(marker),
    }
    assert tick("migration_once") == "The first load is set for 2999-01-01 22:00:00 -03."
    for name in "downloads_once", "downloads_cron":
        assert tick(name) == f"Waiting for the first load, which creates {marker}."

    world.environment["DSP_MIGRATION_SCHEDULED_AT"] = "2020-01-01 22:00:00"
    assert tick("migration_once") == ["all"]
    assert execute("migration", partition_key="all").success

    assert marker.exists()
    assert tick("migration_once") == "It has run."
    assert "one run only" in tick("daily_reconciliation")
    assert tick("downloads_once") == tick("downloads_cron") == ["all"]


def test_long_load_builds_no_queue(world, instance, tick):
    assert tick("migration_cron") == ["all"]

    add_run(instance, "migration", "A", STATUS.STARTED)

    assert tick("migration_cron") == "A run of migration or reconciliation has not ended."
    assert tick("source_changed") == "A migration or reconciliation is queued or running."


def test_all_of_5570_pending_municipalities_start_one_run_per_state(world, tick):
    world.source.execute(
        "INSERT INTO src.municipality SELECT 'm' || n, 'Vila ' || n, '2020-01-01Z', NULL, shape, "
        "state FROM src.municipality, generate_series(1, 2785) AS i, "
        "LATERAL (SELECT code || i) AS numbered (n) WHERE code IN ('A1', 'B1')"
    )
    world.migrate()

    assert len(world.flagged()) == 5575
    assert tick("downloads_pending") == ["A", "B"]


def test_failed_run_is_asked_for_again_after_a_pause_that_doubles(world, instance, tick, later):
    world.migrate()
    for _ in range(3):
        instance.report_run_failed(add_run(instance, "downloads", "A", STATUS.STARTED))
    world.config["pipeline"]["min-export-interval-seconds"] = 0

    later(pacing, 180)
    assert tick("downloads_pending") == ["B"]

    later(pacing, 241)
    assert tick("downloads_pending") == ["A", "B"]
    assert [request.run_key for request in tick.requests] == [None, None]


def test_vanished_run_is_failed_and_the_next_is_asked_for(world, instance, tick, later):
    dead, alive = (
        add_run(instance, job, "all", STATUS.STARTED) for job in ("migration", "downloads")
    )
    assert tick("vanished_runs") == "Runs in progress: 2; vanished and failed: 0."

    later(heartbeat, 181)
    with heartbeat.beating(instance, alive.run_id, 180):
        pass
    assert tick("vanished_runs") == "Runs in progress: 2; vanished and failed: 1."

    assert instance.get_run_by_id(dead.run_id).status == STATUS.FAILURE
    assert instance.get_run_by_id(alive.run_id).status == STATUS.STARTED
    later(pacing, 61)
    assert tick("source_changed") == ["all"]
    shipped = yaml.safe_load((PROJECT / "dagster.yaml").read_text())
    assert shipped["concurrency"]["pools"] == {"granularity": "run", "default_limit": 1}


@pytest.mark.slow
def test_events_do_not_grow_with_rows_and_a_purge_keeps_the_checkpoints(
    world, instance, execute, tick, monkeypatch
):
    world.add_property("first")
    world.migrate()
    assert tick("source_changed") == "The source has not changed."
    # The first run that Dagster sees also marks each state.
    execute("migration", partition_key="all")
    events = []
    for prefix, count in ("p", 1), ("q", 3000):
        world.add_properties(count, prefix=prefix, created="now")
        events.append(len(instance.all_logs(execute("migration", partition_key="all").run_id)))
    assert events[0] == events[1]
    assert execute("purge_history").success and instance.get_runs_count() == 4

    class NextYear(datetime):
        @classmethod
        def now(cls, zone):
            return datetime.now(UTC) + timedelta(days=365)

    monkeypatch.setattr(upkeep, "datetime", NextYear)
    last = execute("purge_history")

    assert instance.get_run_ids() == [last.run_id]
    assert tick("source_changed") == "The source has not changed."
    runs = json.loads(world.call("status", "--json")[1])["runs"]
    assert [(run["job"], run["result"]) for run in runs] == [("migration", "done")] * 3
