"""The code location, its jobs and its sensors, in this process."""

import subprocess
import sys
from base64 import b64decode
from xml.etree import ElementTree

import dagster as dg
import pytest

from dsp_pipeline.orchestration.location import build_definitions
from dsp_pipeline.orchestration.runner import run_job
from dsp_pipeline_tests.world import PASSWORD


def test_definitions_load_with_no_settings_and_no_database(tmp_path):
    script = (
        "import dagster; from dsp_pipeline.definitions import defs;"
        "dagster.Definitions.validate_loadable(defs);"
        "print(*sorted(job.name for job in defs.jobs))"
    )

    result = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True
    )

    assert result.stdout.split() == [
        "confirm_restore",
        "downloads",
        "geoserver_publish",
        "inference_export",
        "migration",
        "reconciliation",
        "statistics",
        "withdrawal",
    ], result.stderr


def test_layer_loads_whatever_dagster_makes_of_its_name(world):
    names = ["área_úmida", "class", "migration", "2024"]
    [layer] = world.config["batch"]["layers"]
    world.config["batch"]["layers"] += [layer | {"layer-name": name} for name in names]
    world.add_property("p1")
    world.add_reserve(1, "p1")

    dg.Definitions.validate_loadable(build_definitions(world.settings()))
    run_job("migration", world.settings(), world.messages)

    assert [world.geo.ids(name) for name in names] == [{"1"}] * 4


def test_run_reports_counts_checks_and_changed_states_and_no_secret(world, instance):
    world.add_property("p1", "A1")
    world.add_property("p2", "B1")
    world.migrate()
    world.edit("property", "p2", owner="Inês")
    world.add_property("lost", "nowhere")

    results = run_job("migration", world.settings(), world.messages)

    def metadata(asset):
        event = instance.get_latest_materialization_event(dg.AssetKey(asset))
        return {key: item.value for key, item in event.asset_materialization.metadata.items()}

    shown, flagged = metadata("area_of_interest"), metadata("territory_flags")
    assert results["area_of_interest"].rows_updated == 1
    assert (shown["rows_inserted"], shown["rows_updated"], shown["rejects"]) == (0, 1, 1)
    edited = world.source.value("SELECT created FROM src.property WHERE code = 'lost'")
    assert shown["watermark"] == edited.timestamp()
    assert metadata("kpi_measure")["properties"] == 1
    assert shown["lag_seconds"] > 0
    assert "owner" in [column.name for column in shown["dagster/column_schema"].columns]
    drawn = b64decode(flagged.pop("changed_territories").partition(",")[2][:-1])
    fills = [shape.get("fill") for shape in ElementTree.fromstring(drawn).iterfind(".//{*}path")]
    assert sorted(fills) == ["#d9480f", "#e9ecef", "#ffd8a8"]
    assert flagged == {
        "level_2_flagged": 1,
        "level_3_flagged": 1,
        "states_changed": "Minas Gerais (B)",
    }
    assert [text.text for text in ElementTree.fromstring(drawn).iterfind(".//{*}text")] == [
        "Minas Gerais (B)"
    ]
    assert instance.get_dynamic_partitions("level_2") == ["all", "A", "B"]
    assert instance.get_materialized_partitions(dg.AssetKey("area_of_interest")) == {
        "all",
        "A",
        "B",
    }
    [run] = instance.get_runs()
    log = instance.all_logs(run.run_id)
    evaluations = (e.dagster_event.event_specific_data for e in log if e.dagster_event)
    checks = {e.check_name: e.passed for e in evaluations if isinstance(e, dg.AssetCheckEvaluation)}
    assert len(checks) == 7
    assert [name for name, passed in checks.items() if not passed] == ["no_rows_set_aside"]
    assert PASSWORD not in dg.serialize_value([run, *log])


def test_state_partition_makes_that_state_right_and_moves_no_watermark(world):
    for code, municipality in ("a1", "A1"), ("a2", "A2"), ("b1", "B1"):
        world.add_property(code, municipality)
    world.migrate()
    world.clear_flags()
    watermarks = (
        "SELECT sync_key, watermark_last_event_at"
        " FROM data_migration.batch_job_execution_sync_state ORDER BY 1"
    )
    before = world.dsp.rows(watermarks)
    world.source.execute("UPDATE src.property SET owner = 'silent'")
    world.source.execute("DELETE FROM src.property WHERE code = 'a2'")
    world.add_property("a3", "A1")

    run_job("migration", world.settings(), world.messages, "A")

    assert world.dsp.rows("SELECT id, owner FROM dsp.area_of_interest ORDER BY id") == [
        ("a1", "silent"),
        ("a3", None),
        ("b1", None),
    ]
    assert world.flagged() == {"A", "A1", "A2"}
    assert world.dsp.rows(watermarks) == before

    world.clear_flags()
    run_job("downloads", world.settings(), world.messages, "A")

    assert {key for key in world.keys() if key.startswith("csv")} == {
        "csv/level-2/sao-paulo_properties.csv",
        "csv/level-3/sao-paulo_ribeirao-preto_properties.csv",
    }


@pytest.mark.slow
def test_sensors_ask_for_a_run_only_when_there_is_work(world, instance, tick):
    world.add_property("p1", "A1")
    assert tick("source_changed") == ["all"]
    assert (
        tick("downloads_pending") == "The targets have no territories yet. Run the migration first."
    )

    world.migrate()
    assert tick("source_changed") == "The source has not changed."
    assert tick("downloads_pending") == ["A", "B"]

    world.export()
    assert tick("downloads_pending") == ["all"]
    tags = {"dagster/partition": "all"}
    instance.add_run(dg.DagsterRun("downloads", status=dg.DagsterRunStatus.SUCCESS, tags=tags))
    assert tick("downloads_pending") == "Nothing is pending."

    world.edit("property", "p1", owner="Inês")
    assert tick("source_changed") == ["all"]
    world.migrate()
    assert tick("downloads_pending") == ["A"]

    world.environment["DSP_OBJECT_STORAGE_BUCKET"] = "absent"
    with pytest.raises(dg.Failure, match=r"Bucket absent at .* does not exist"):
        tick("downloads_pending")


def test_sensors_wait_for_a_running_job_and_after_a_failed_or_recent_one(world, instance, tick):
    def add_run(job, key, status):
        run = dg.DagsterRun(job_name=job, status=status, tags={"dagster/partition": key})
        return instance.add_run(run)

    world.migrate()
    world.add_property("p1")
    running = add_run("migration", "all", dg.DagsterRunStatus.STARTED)
    assert tick("source_changed") == "A migration or reconciliation is queued or running."

    instance.report_run_failed(running)
    assert tick("source_changed").startswith("The last migration failed; the next try is in")

    world.export("A")
    world.dsp.execute("UPDATE dsp.territory_level_2 SET requires_s3_file_regeneration = true")
    assert tick("downloads_pending") == ["B"]

    add_run("downloads", "B", dg.DagsterRunStatus.STARTED)
    assert tick("downloads_pending").startswith(
        "Pending, but exported or failed a moment ago: São Paulo (A)."
    )


@pytest.mark.slow
def test_state_whose_id_is_all_has_a_partition_of_its_own(world, tick):
    world.source.execute(
        "UPDATE src.state SET code = 'all' WHERE code = 'B';"
        "UPDATE src.municipality SET state = 'all' WHERE state = 'B'"
    )
    world.add_property("a1", "A1")
    world.add_property("b1", "B1")

    assert world.call("run", "migration")[0] == 0
    assert tick("downloads_pending") == ["A", "level-2:all"]
    assert world.call("run", "downloads", "--partition", "level-2:all")[0] == 0

    assert list(world.served().values()) == [["b1"], ["b1"]]
