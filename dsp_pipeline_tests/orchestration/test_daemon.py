"""The shipped workspace.yaml and dagster.yaml, with a real daemon."""

import json
import shutil

import dagster as dg
import pytest

from dsp_pipeline.orchestration.server import prepare_home
from dsp_pipeline_tests.geoserver_double import Answer, serving
from dsp_pipeline_tests.processes import PROJECT, running, wait_for

KEY = "csv/level-3/sao-paulo_ribeirao-preto_properties.csv"


@pytest.mark.slow
def test_launched_jobs_run_and_an_edit_reaches_the_bucket_unaided(world):
    for name in ("workspace.yaml", "dagster.yaml"):
        shutil.copy(PROJECT / name, world.folder)
    world.environment["DAGSTER_HOME"] = str(world.folder)
    world.config["pipeline"] |= {"sensor-interval-seconds": 2, "min-export-interval-seconds": 0}
    # Without scans, only the run for a state finds an edit that has no new date.
    world.config["pipeline"]["watch-undated-changes"] = False
    world.add_property("p1", "A1", owner="first")
    world.add_property("p2", "B1", owner="first")

    def launch(*arguments):
        result = world.command("job", "launch", "-j", "migration", *arguments, module="dagster")
        assert result.returncode == 0, result.stderr

    def owners():
        return [row["owner"] for row in world.read_csv(KEY)] if KEY in world.keys() else None

    # On a fresh instance, which knows no partition yet.
    launch()
    with (
        running(world, "daemon", ["dagster-daemon", "run"], patience=30),
        dg.DagsterInstance.from_config(str(world.folder)) as instance,
    ):
        wait_for(world, lambda: owners() == ["first"])

        world.edit("property", "p1", owner="second")
        wait_for(world, lambda: owners() == ["second"])

        world.source.execute("UPDATE src.property SET owner = 'no new date'")
        launch("--tags", '{"dagster/partition": "A"}')
        wait_for(world, lambda: owners() == ["no new date"])
        wait_for(world, lambda: all(run.is_finished for run in instance.get_runs()))

        assert world.dsp.value("SELECT owner FROM dsp.area_of_interest WHERE id = 'p2'") == "first"
        runs = instance.get_runs(ascending=True)
        assert all(run.is_success for run in runs)
        assert [
            (run.tags["dagster/partition"], run.tags.get("dagster/sensor_name"))
            for run in runs
            if run.job_name == "migration"
        ] == [("all", None), ("all", "source_changed"), ("A", None)]


@pytest.mark.slow
def test_an_outage_fails_ticks_and_is_posted_once_when_it_begins_and_once_when_it_ends(world):
    posts = []

    def receive(method, path, headers, body):
        posts.append(json.loads(body))
        raise Answer(200)

    def allow_connections(allowed):
        name = world.source.value("SELECT current_database()")
        world.geo.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS {allowed}")

    def ticks(sensor, status):
        states = (s for s in instance.all_instigator_state() if s.instigator_name == sensor)
        found = (instance.get_ticks(s.instigator_origin_id, s.selector_id) for s in states)
        return [tick for each in found for tick in each if tick.status.value == status]

    def let_tick_twice():
        before = len(ticks("servers_answer", "SKIPPED"))
        wait_for(world, lambda: len(ticks("servers_answer", "SKIPPED")) >= before + 2)

    for name in ("workspace.yaml", "dagster.yaml"):
        shutil.copy(PROJECT / name, world.folder)
    world.environment["DAGSTER_HOME"] = str(world.folder)
    prepare_home(world.folder)
    world.config["pipeline"]["sensor-interval-seconds"] = 1
    world.migrate()
    world.export()
    with serving(receive) as address:
        world.environment["PIPELINE_FAILURE_WEBHOOK_URL"] = f"{address}/secret-token"
        with (
            running(world, "daemon", ["dagster-daemon", "run"], patience=30),
            dg.DagsterInstance.from_config(str(world.folder)) as instance,
        ):
            wait_for(world, lambda: ticks("servers_answer", "SKIPPED"))
            allow_connections(False)
            failed = wait_for(world, lambda: posts and ticks("source_changed", "FAILURE"))
            let_tick_twice()
            allow_connections(True)
            wait_for(world, lambda: len(posts) > 1)
            let_tick_twice()

    assert "Cannot connect to spring.datasource.source" in failed[0].error.to_string()
    assert [(post["server"], post["event"]) for post in posts] == [
        ("source", "outage began"),
        ("source", "outage ended"),
    ]
    assert "secret-token" not in (world.folder / "daemon.log").read_text()
