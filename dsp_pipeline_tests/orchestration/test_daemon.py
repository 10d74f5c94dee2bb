"""The shipped workspace.yaml and dagster.yaml, with a real daemon."""

import shutil

import dagster as dg

from dsp_pipeline_tests.processes import PROJECT, running, wait_for

KEY = "csv/level-3/sao-paulo_ribeirao-preto_properties.csv"


def test_launched_jobs_run_and_an_edit_reaches_the_bucket_unaided(world):
    for name in ("workspace.yaml", "dagster.yaml"):
        shutil.copy(PROJECT / name, world.folder)
    world.environment["DAGSTER_HOME"] = str(world.folder)
    world.config["pipeline"] |= {"sensor-interval-seconds": 2, "min-export-interval-seconds": 0}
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
