"""What Dagster is told, and so what its UI shows."""

import csv
import json
import re
import socket
from pathlib import Path
from unittest.mock import patch

import dagster as dg
import pytest
import yaml

from dsp_pipeline.migration import steps
from dsp_pipeline.orchestration.assets import listings
from dsp_pipeline.orchestration.partition_status import statuses
from dsp_pipeline.orchestration.sensors import pacing
from dsp_pipeline_tests.faults import before
from dsp_pipeline_tests.world import theme

pytestmark = pytest.mark.slow
MIGRATED = ["area_of_interest", "legal_reserve", "kpi_measure", "territory_flags"]
PROCEDURES = ["delete_sweep", "reconciled_rows"]


@pytest.fixture
def second_tries(tick, monkeypatch):
    """Gives what the sensor for failed runs asks for, once their pause is over."""

    def ask():
        with monkeypatch.context() as patched:
            patched.setattr(pacing.time, "time", lambda now=pacing.time.time: now() + 600)
            return [] if isinstance(tick("failed_runs"), str) else tick.requests

    return ask


def not_green(instance, assets):
    keys = instance.get_dynamic_partitions("level_2")
    return {
        (asset, key): status
        for asset in assets
        for key, status in statuses(instance, dg.AssetKey(asset), keys).items()
        if status != "MATERIALIZED"
    }


def latest_check(instance, asset, name):
    key = dg.AssetCheckKey(dg.AssetKey(asset.split("/")), name)
    return instance.get_latest_asset_check_evaluation_record(key).evaluation


def shown(instance, asset, partition="all"):
    key = dg.AssetKey.from_user_string(asset)
    wanted = dg.AssetRecordsFilter(key, asset_partitions=[partition] if partition else None)
    [record] = instance.fetch_materializations(wanted, limit=1).records
    return {key: item.value for key, item in record.asset_materialization.metadata.items()}


def last_error(instance, result):
    """Of the run's log, before Dagster's own closing line."""
    errors = [entry for entry in instance.all_logs(result.run_id) if entry.level >= 40]
    assert errors[-1].dagster_event.is_run_failure
    return errors[-2].user_message


def test_a_renamed_column_fails_the_tick_and_the_check_of_its_table(world, instance, tick):
    world.migrate()
    world.export()
    world.source.execute("ALTER TABLE src.property RENAME owner TO holder")

    with pytest.raises(dg.Failure, match=r"spring\.datasource\.source.*'owner'"):
        tick("source_changed")
    tick("servers_answer")

    broken = latest_check(instance, "source/area_of_interest", "is_readable")
    assert not broken.passed and "spring.datasource.source" in broken.description
    assert latest_check(instance, "source/legal_reserve", "is_readable").passed
    world.source.execute("ALTER TABLE src.property RENAME holder TO owner")
    assert tick("servers_answer") == "All answer: source, dsp-db, geo-target, bucket."
    assert latest_check(instance, "source/area_of_interest", "is_readable").passed


def test_a_store_that_hangs_is_named(world, instance, tick):
    world.migrate()
    world.config["pipeline"]["network-timeout-seconds"] = 1
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        world.environment["DSP_OBJECT_STORAGE_ENDPOINT"] = f"http://{address}"

        with pytest.raises(dg.Failure, match=f"Bucket downloads is unreachable.*{address}"):
            tick("downloads_pending")
        tick("servers_answer")

    assert address in latest_check(instance, "servers/bucket", "is_reachable").description
    world.config["pipeline"]["network-timeout-seconds"] = 120
    # Four tries and their pauses, of at most 1 + 2 + 4 s, against the 60 s that a tick has.
    assert 4 * world.settings().with_short_waits().pipeline.network_timeout_seconds + 7 < 60


def test_a_first_load_leaves_nothing_missing_and_what_is_unused_is_marked(
    world, instance, definitions, execute, tick
):
    world.config["execution-jobs"]["kpi-job"] = False
    world.add_property("p1")

    assert execute("migration", partition_key="all").success
    assert execute("downloads", partition_key="all").success

    graph = definitions().resolve_asset_graph()
    unused = {key.to_user_string() for key in graph.asset_keys_for_group("not_in_use")}
    assert {name for name in unused if "inference" not in name} == {
        "statistics_properties",
        "statistics_territories",
        "kpi_measure",
        "geoserver_layers",
    }
    used = {key.to_user_string() for key in graph.materializable_asset_keys}
    assert not any("inference" in name for name in used)
    assert not_green(instance, {name for name in used if "territory_level" not in name}) == {}
    assert latest_check(instance, "reconciled_rows", "row_counts_match").passed
    assert world.served()["level-2/sao-paulo_properties"] == ["p1"]
    databases = {name: graph.get(dg.AssetKey(name)).metadata["database"] for name in used}
    assert databases["area_of_interest"] == "geo-target and dsp-db"
    assert (databases["legal_reserve"], databases["territory_flags"]) == ("geo-target", "dsp-db")


def test_runs_that_failed_in_an_outage_are_run_again_when_it_is_over(
    world, instance, execute, second_tries
):
    world.add_property("p1")
    execute("migration", partition_key="all")
    execute("downloads", partition_key="all")
    working = dict(world.environment)
    world.environment["SPRING_DATASOURCE_SOURCE_URL"] += "_absent"
    world.environment["DSP_OBJECT_STORAGE_BUCKET"] = "absent"
    for job in "migration", "downloads", "reconciliation":
        failed = execute(job, partition_key="A")
        assert re.match("Cannot connect to spring|Bucket absent", last_error(instance, failed))
    assert not_green(instance, ["download_csv"]) == {("download_csv", "A"): "FAILED"}
    with pytest.raises(dg.Failure):
        second_tries()

    world.environment.update(working)
    requests = second_tries()

    assert not_green(instance, ["download_csv"]) == {("download_csv", "A"): "FAILED"}
    assert sorted((it.job_name, it.partition_key) for it in requests) == [
        (job, "A") for job in ("downloads", "migration", "reconciliation")
    ]
    for request in requests:
        assert execute(request.job_name, partition_key="A", tags=request.tags).success
    assert not_green(instance, [*MIGRATED, *PROCEDURES, "download_csv", "download_manifest"]) == {}
    assert latest_check(instance, "territory_flags", "parents_exist").passed
    assert second_tries() == []


def test_a_second_try_repeats_no_confirmation_and_is_the_last(
    world, instance, execute, second_tries
):
    execute("migration", partition_key="all")
    world.themes.append(theme("absent", "no-such-layer"))
    config = {"ops": {"download_files": {"config": {"confirm_deletes": True, "deep": True}}}}
    assert not execute("downloads", partition_key="all", run_config=config).success

    [request] = second_tries()

    assert request.run_config == {"ops": {"download_files": {"config": {"deep": True}}}}
    assert not execute("downloads", partition_key="all", tags=request.tags).success
    assert second_tries() == []


@pytest.mark.parametrize(
    ("job", "ruin"),
    [
        ("reconciliation", "DELETE FROM src.property WHERE code > 'p00010'"),
        ("reconciliation", "UPDATE src.property SET shape = ST_Translate(shape, 0.1, 0)"),
        (
            "migration",
            "UPDATE src.property SET shape = ST_Translate(shape, 0.1, 0), updated = now()",
        ),
    ],
)
def test_a_guard_stays_red_until_its_hint_is_pasted(
    world, instance, execute, second_tries, job, ruin
):
    world.config["pipeline"]["max-change-percent"] = 20
    world.add_properties(200)
    execute("migration", partition_key="all")
    world.clear_flags()
    world.source.execute(ruin)

    stopped = execute(job, partition_key="all")

    assert not_green(instance, [*MIGRATED, *PROCEDURES]) and world.flagged() == set()
    named, hint = re.search(
        r"launch (\w+) with the run config `(.*)`", last_error(instance, stopped)
    ).groups()
    assert execute(named, partition_key="all", run_config=yaml.safe_load(hint)).success
    for request in second_tries():
        assert execute(request.job_name, partition_key=request.partition_key).success
    assert not_green(instance, [*MIGRATED, *PROCEDURES]) == {}
    assert world.verify() == []


def test_downloads_with_a_broken_theme_stay_red(world, instance, execute, tick):
    execute("migration", partition_key="all")
    world.export()
    world.themes.append(theme("absent", "no-such-layer"))

    assert not execute("downloads", partition_key="all").success

    tick("failed_runs")
    assert not_green(instance, ["download_csv"])["download_csv", "all"] == "FAILED"


def test_a_state_is_named_and_its_name_serves_as_its_partition(world, instance, execute, tick):
    world.add_property("p1")
    execute("migration", partition_key="all")
    tick("downloads_pending")
    assert [request.tags["state"] for request in tick.requests] == ["São Paulo", "Minas Gerais"]

    run = execute("downloads", partition_key="A")

    assert instance.get_run_by_id(run.run_id).tags["state"] == "São Paulo"
    assert any("São Paulo (A)" in entry.user_message for entry in instance.all_logs(run.run_id))
    for asset in "download_csv", "area_of_interest":
        assert shown(instance, asset, "A")["state"] == "São Paulo"
    assert world.call("run", "downloads", "--partition", "sao paulo")[0] == 0

    world.source.execute("UPDATE src.property SET owner = 'no new date'")
    by_name = launch(execute, instance, "migration", "sao paulo")

    assert by_name.is_success and by_name.tags["dagster/partition"] == "A"
    assert world.owners() == {"p1": "no new date"}
    assert shown(instance, "area_of_interest", "A")["rows_updated"] == 1
    assert instance.get_dynamic_partitions("level_2") == ["all", "A", "B"]


def launch(execute, instance, job, partition):
    """Runs a job as `dagster job launch` does, which checks no key. Gives the run."""
    result = execute(job, tags={"dagster/partition": partition})
    return instance.get_run_by_id(result.run_id)


def test_a_mistyped_state_cancels_its_run_and_leaves_no_trace(world, instance, execute):
    world.add_property("![lost](x)", "nowhere")
    execute("migration", partition_key="all")
    execute("downloads", partition_key="all")

    for job in "downloads", "migration", "reconciliation":
        run = launch(execute, instance, job, "Z")
        assert run.status.value == "CANCELED"
        said = [entry.message for entry in instance.all_logs(run.run_id)]
        assert any(it.endswith("one of: São Paulo (A), Minas Gerais (B).") for it in said)

    assert instance.get_dynamic_partitions("level_2") == ["all", "A", "B"]
    assert not_green(instance, [*MIGRATED, *PROCEDURES, "download_csv"]) == {}
    assert latest_check(instance, "territory_flags", "parents_exist").passed
    assert latest_check(instance, "reconciled_rows", "row_counts_match").passed
    rejects = latest_check(instance, "territory_flags", "no_rows_set_aside")
    assert r"(![lost]\(x))" in rejects.description
    assert world.call("status", "--max-lag", "3600")[0] == 0


def test_a_number_stands_for_its_batch_and_a_wrong_one_leaves_no_trace(model, instance, execute):
    model.add(1, batch_id=253)

    runs = [launch(execute, instance, "inference_export", it) for it in ("253", "254", "x", "a/b")]

    assert [run.status.value for run in runs] == ["SUCCESS", *["CANCELED"] * 3]
    assert instance.get_dynamic_partitions("inference") == ["batch-253"]
    assert shown(instance, "inference_merged_files", "batch-253")["rows"] == 1
    assert {path.name for path in model.base.glob("[!.]*")} == {"batch-253"}
    code, output, _ = model.world.call("run", "inference_export", "--partition", "253")
    assert code == 0 and "batch-253" in output


def test_every_reject_has_its_own_row_and_all_are_in_a_file(world, instance, execute, monkeypatch):
    monkeypatch.setattr(listings, "MAX_ROWS", 8)
    world.add_property("z-bare", shape=None)
    for number in range(10, 20):
        world.add_property(f"={number}", f"town {number}")
    execute("migration", partition_key="all")

    page = shown(instance, "pipeline/rejects", None)
    assert (page["rows"], page["rows_listed"]) == (11, 8)
    assert [(it.data["id"], it.data["detail"]) for it in page["list"].records] == [
        ("z-bare", "the geometry is NULL or empty"),
        *((f"={n}", f"town {n} is not in territory_level_3") for n in range(10, 17)),
    ]
    [file] = Path(instance.root_directory).rglob("rejects.csv")
    ids = [row["id"] for row in csv.DictReader(file.read_text().splitlines())]
    assert ids == ["z-bare", *(f"'={n}" for n in range(10, 20))]

    execute("migration", partition_key="all")
    assert len(instance.fetch_materializations(listings.REJECTS, limit=9).records) == 1

    world.add_properties(150, "nowhere", created="now")
    assert not execute("migration", partition_key="all").success
    assert shown(instance, "pipeline/rejects", None)["rows"] == 161


def test_the_sweep_shows_held_deletes_until_they_are_confirmed(world, instance, execute):
    world.config["pipeline"]["watch-undated-changes"] = True
    world.add_properties(200)
    execute("migration", partition_key="all")
    world.source.execute("DELETE FROM src.property WHERE code > 'p00010'")

    assert execute("migration", partition_key="all").success

    held = latest_check(instance, "delete_sweep", "no_deletes_held")
    assert not held.passed and "190 of the 200 rows" in held.description
    confirmed = {"ops": {"reconciled_rows": {"config": {"confirm_deletes": True}}}}
    assert execute("reconciliation", partition_key="all", run_config=confirmed).success
    assert latest_check(instance, "delete_sweep", "no_deletes_held").passed
    assert shown(instance, "delete_sweep") == {"rows_deleted": 190}


def test_a_sweep_keeps_a_tables_counts_and_takes_out_a_deleted_state(world, instance, execute):
    world.config["pipeline"] |= {"watch-undated-changes": True, "max-delete-percent": 100}
    world.add_property("p1")
    world.add_property("lost", "nowhere", created="2021-01-01Z")
    execute("migration", partition_key="all")
    world.add_property("p2")
    world.source.execute(
        "DELETE FROM src.property WHERE code = 'lost';"
        "DELETE FROM src.municipality WHERE state = 'B'; DELETE FROM src.state WHERE code = 'B'"
    )

    assert execute("migration", partition_key="all").success

    counts = shown(instance, "area_of_interest")
    assert (counts["rows_inserted"], counts["rejects"]) == (1, 0)
    assert "rejects_and_suspects" not in counts
    states = shown(instance, "territory_level_2", None)["states"].records
    assert [it.data for it in states] == [{"partition": "A", "name": "São Paulo"}]
    assert instance.get_dynamic_partitions("level_2") == ["all", "A"]


def test_each_server_is_upstream_of_what_is_written_to_it(definitions):
    graph = definitions().resolve_asset_graph()

    def children(server):
        return {key.path[-1] for key in graph.get(dg.AssetKey(["servers", server])).child_keys}

    assert children("bucket") == {"download_csv", "download_gpkg", "download_manifest", "health"}
    for server in "dsp_db", "geo_target":
        assert children(server) == {"territory_level_1", "reconciled_rows", "health"}


def test_the_statistics_wait_for_the_bucket_and_start_as_soon_as_it_is_back(world, tick):
    world.config["pipeline"]["statistics"] = True
    world.migrate()
    world.environment["DSP_OBJECT_STORAGE_BUCKET"] = "absent"

    with pytest.raises(dg.Failure, match="Bucket absent"):
        tick("statistics_pending")

    world.environment["DSP_OBJECT_STORAGE_BUCKET"] = world.bucket
    assert tick("statistics_pending") == ["all"]


def test_rejects_are_counted_by_reason_and_any_can_be_looked_up(world, instance, execute):
    def by_reason():
        records = shown(instance, "area_of_interest")["rejects_and_suspects"].records
        return {r.data["reason"]: (r.data["rows"], r.data["for example"][:6]) for r in records}

    world.add_properties(28, "nowhere")
    world.add_property("z-bare", shape=None)
    world.add_property("later")
    world.add_property("sound")
    execute("migration", partition_key="all")
    assert by_reason() == {"unknown_parent": ("28", "p00001"), "no_geometry": ("1", "z-bare")}

    world.source.execute("UPDATE src.property SET shape = NULL WHERE code = 'later'")
    execute("reconciliation", partition_key="all")

    assert shown(instance, "area_of_interest")["rejects"] == 30
    assert by_reason()["no_geometry"] == ("2", "later,")
    output = world.call("rejects", "p00028", "absent")[1]
    assert "nowhere is not in territory_level_3" in output and "p00027" not in output
    assert "'absent' is neither set aside nor suspect" in output
    listed = json.loads(world.call("rejects", "--reason", "no_geometry", "--json")[1])
    assert [row["id"] for row in listed] == ["later", "z-bare"]

    world.add_properties(150, "nowhere", prefix="a", created="now")
    over = execute("migration", partition_key="all")
    assert "178 for unknown_parent (a00001, a00002" in last_error(instance, over)


def test_a_sweep_that_did_nothing_is_no_materialization(world, instance, execute):
    world.config["pipeline"]["watch-undated-changes"] = False
    execute("migration", partition_key="all")
    world.add_property("p1")

    made = execute("migration", partition_key="all").get_asset_materialization_events()

    names = {event.asset_key.to_user_string() for event in made}
    assert names >= set(MIGRATED) and "delete_sweep" not in names


def test_export_with_geoserver_off_passes_no_check(model, instance, execute):
    model.add(1)
    instance.add_dynamic_partitions("inference", ["batch-252"])

    result = execute("inference_export", partition_key="batch-252")

    made = {event.asset_key.to_user_string() for event in result.get_asset_materialization_events()}
    assert made == {"inference_merged_files", "inference_map_files"}
    assert result.get_asset_check_evaluations() == []
    assert model.numbers("../batch-252/merge/batch-252.shp") == [1]


def test_a_cancelled_run_is_called_cancelled(world, instance, tick):
    def interrupt():
        raise dg.DagsterExecutionInterruptedError

    world.migrate()
    world.add_property("p1")
    world.environment["DAGSTER_HOME"] = instance.root_directory

    with before(steps, "_load", interrupt):
        assert world.call("run", "migration")[0] == 130

    [run] = json.loads(world.call("status", "--json")[1])["runs"]
    assert (run["result"], run["error"]) == ("cancelled", None)
    assert [run.status.value for run in instance.get_runs()] == ["CANCELED"]
    assert tick("source_changed").startswith("The last migration was cancelled")


def test_a_sensor_starts_the_statistics_and_each_state_plots_its_totals(
    world, instance, execute, tick
):
    world.config["pipeline"]["statistics"] = True
    world.add_property("p1")
    world.add_property("p2")
    execute("migration", partition_key="all")
    assert tick("statistics_pending") == ["all"]

    assert execute("statistics", partition_key="all").success

    assert tick("statistics_pending") == "The statistics are current."
    totals = shown(instance, "statistics_territories", "A")
    assert (totals["territory"], totals["properties"]) == ("São Paulo", 2)
    assert totals["summed_area"] == pytest.approx(2 * totals["net_area"], abs=0.002)
    assert not_green(instance, ["statistics_properties", "statistics_territories"]) == {}
    world.edit("property", "p1", municipality="B1")
    world.migrate()
    assert tick("statistics_pending") == ["all"]


def test_withdrawal_is_a_job_that_says_what_it_did_and_a_page_lists_it(
    world, instance, execute, tick
):
    def listed():
        page = shown(instance, "pipeline/withdrawn", None)
        return [(it.data["name"], it.data["reason"]) for it in page["latest_first"].records]

    world.add_property("p1")
    world.add_property("p2")
    world.add_property("p3")
    world.migrate()
    config = {"ids": ["p1"], "reason": "Order 12"}

    result = execute("withdrawal", run_config={"ops": {"withdraw": {"config": config}}})

    assert result.success and world.served()["level-2/sao-paulo_properties"] == ["p2", "p3"]
    said = [entry.user_message for entry in instance.all_logs(result.run_id)]
    assert any(it.startswith("Withdrawn from both databases: 1 property. Files:") for it in said)
    assert listed() == [("p1", "Order 12")]

    # Dagster has no record of this command.
    with patch.dict(world.environment, DAGSTER_HOME=""):
        assert world.call("withdraw", "p2")[0] == 0
    tick("servers_answer")
    assert listed() == [("p2", ""), ("p1", "Order 12")]
