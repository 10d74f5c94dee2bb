"""Each unhealthy state, as the exit code, the metrics, Dagster's checks and the webhook tell it."""

import json
import subprocess
import sys
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta

import dagster as dg
import pytest

from dsp_pipeline.portal import marker
from dsp_pipeline_tests.geoserver_double import Answer, serving
from dsp_pipeline_tests.health.test_monitoring import metrics
from dsp_pipeline_tests.imports.files import plots, write_shapefile
from dsp_pipeline_tests.waiting import wait_for

pytestmark = pytest.mark.slow
KEY = "csv/level-2/sao-paulo_properties.csv"


@pytest.fixture
def posts(world):
    received = []

    def receive(method, path, headers, body):
        received.append(json.loads(body))
        raise Answer(200)

    with serving(receive) as address:
        world.config["pipeline"]["failure-webhook-url"] = address
        yield received


@pytest.fixture
def published(world):
    world.add_property("p1", created="2021-01-01Z")
    world.migrate()
    world.export()
    return world


def failing(world):
    """Gives each problem by its condition, once the exit code and the metrics agree on them."""
    code, output, errors = world.call("status", "--json", "--max-lag", "1800")
    found = {it["name"]: it["problem"] for it in json.loads(output)["conditions"] if it["problem"]}
    assert code == bool(found) and all(problem in errors for problem in found.values())
    zeros = {
        key[1] for key, value in metrics(world).items() if key[0] == "dsp_condition" and not value
    }
    assert zeros == set(found)
    return found


@pytest.fixture
def failing_everywhere(world, instance, tick, definitions):
    """As `failing`, and Dagster's checks must agree too."""

    def look():
        tick("servers_answer")
        keys = (
            definitions().resolve_asset_graph().get(dg.AssetKey(["pipeline", "health"])).check_keys
        )
        results = [
            instance.get_latest_asset_check_evaluation_record(key).evaluation for key in keys
        ]
        red = {it.check_name for it in results if not it.passed and it.severity.value == "ERROR"}
        found = failing(world)
        assert red == set(found)
        look.unknown = {it.check_name for it in results if not it.passed} - red
        return found

    return look


def events(posts):
    return [(post["condition"], post["event"]) for post in posts]


def test_a_failed_import_counts_until_that_entry_succeeds(world, failing_everywhere):
    write_shapefile(world.folder / "there.shp", plots("Ana"))
    world.config["pipeline"]["imports"] = [
        {"from": f"{name}.shp", "table": name, "database": world.source.url}
        for name in ("late", "there")
    ]

    # It is the first run, so the targets have no tables while the imports run.
    assert world.call("run")[0] == 1

    [(name, problem)] = failing_everywhere().items()
    assert name == "imports_succeed" and problem.startswith("import_late failed")
    assert "late.shp" in problem and "import_there" not in problem
    write_shapefile(world.folder / "late.shp", plots("Bia"))
    assert world.call("run", "imports")[0] == 0
    assert failing_everywhere() == {}


def test_a_failed_command_counts_only_if_it_imports_into_the_source(published):
    world, file = published, published.folder / "plots.shp"
    assert world.call("import", file, "--database", world.geo.url)[0]
    assert world.call("import", file, "--database", world.source.url, "--dry-run")[0]
    assert failing(world) == {}

    assert world.call("import", file, "--database", world.source.url)[0]

    assert "plots.shp" in failing(world)["imports_succeed"]
    write_shapefile(file, plots("Ana"))
    assert world.call("import", file, "--database", world.source.url)[0] == 0
    assert failing(world) == {}


def test_an_empty_bucket_is_unhealthy_until_it_is_filled(world, posts, failing_everywhere):
    world.add_property("p1")
    world.migrate()
    assert "Nothing has been published" in failing_everywhere()["files_are_in_bucket"]
    world.export()
    assert (failing_everywhere(), posts) == ({}, [])

    for key in world.keys(manifest=True) | {marker.KEY}:
        world.s3.delete_object(Bucket=world.bucket, Key=key)

    assert set(failing_everywhere()) == {"files_are_in_bucket", "no_restore_pending"}
    assert ("dsp_bucket_bytes",) not in metrics(world)
    assert "Not judged: bucket_is_up, files_are_in_bucket" in world.call("status")[1]
    # It notices the loss and writes the marker again, but no file.
    world.migrate()
    assert set(failing_everywhere()) == {"files_are_in_bucket", "no_restore_pending"}
    world.export()
    assert failing_everywhere() == {}
    assert events(posts) == [
        (name, event)
        for event in ("problem began", "problem ended")
        for name in ("files_are_in_bucket", "no_restore_pending")
    ]


def test_a_lost_file_and_a_restored_target_are_named(published):
    world = published
    backup = world.back_up("geo")
    world.s3.delete_object(Bucket=world.bucket, Key=KEY)
    assert f"at least 1 object, such as {KEY}" in failing(world)["files_are_in_bucket"]
    world.export()
    assert failing(world) == {}

    world.restore(backup)

    assert "geo-target must have been restored" in failing(world)["no_restore_pending"]


def test_a_daemon_is_missed_once_it_has_run_or_if_the_settings_call_for_one(published, tick):
    world = published
    assert failing(world) == {}
    world.config["pipeline"]["imports"] = [
        {"from": "a.shp", "table": "a", "database": "source", "cron": "0 2 * * *"}
    ]
    assert "none has been seen" in failing(world)["no_daemon_missing"]
    tick("servers_answer")
    assert failing(world) == {}
    del world.config["pipeline"]["imports"]

    world.dsp.execute("UPDATE dsp_pipeline.daemon SET seen_at = now() - interval '181 s'")

    assert "was last seen at" in failing(world)["no_daemon_missing"]
    code, output, _ = world.call("status")
    assert code == 0 and "was last seen at" in output
    world.config["pipeline"]["expects-daemon"] = False
    assert failing(world) == {}


def test_a_delivery_is_overdue_by_the_operators_limit(published, posts, failing_everywhere):
    world, limits = published, published.config["pipeline"]

    def deliver(days_ago):
        day = datetime.now(UTC).date() - timedelta(days_ago)
        file = world.folder / "area_imovel.shp"
        write_shapefile(file, plots("Ana", f"Bia {days_ago}"))
        options = "--as-of", day, "--delivery", "frutal", "--database", world.source.url
        assert world.call("import", file, *options)[0] == 0
        return day

    limits["max-delivery-age-days"] = 45
    assert "shows no delivery with properties" in failing(world)["deliveries_are_recent"]
    day = deliver(46)
    world.source.execute(
        "GRANT USAGE ON SCHEMA dsp_import TO reader; GRANT SELECT ON dsp_import.delivery TO reader"
    )
    problem = failing_everywhere()["deliveries_are_recent"]
    assert f"frutal is from {day}, over 45 days ago" in problem
    limits["max-delivery-age-days"] = {"*": 45, "frutal": 46, "frutla": 1}
    assert failing(world)["deliveries_are_recent"].endswith("'frutla'. Did you mean 'frutal'?")

    limits["max-delivery-age-days"] = 45
    deliver(45)

    assert failing_everywhere() == {}
    assert [(post["event"], post["error"]) for post in posts] == [
        ("problem began", problem),
        ("problem ended", None),
    ]


def test_what_cannot_be_told_in_an_outage_is_neither_well_nor_ended(
    published, posts, failing_everywhere
):
    world = published
    world.source.execute("UPDATE src.property SET updated = now() - interval '2 hours'")
    assert set(failing_everywhere()) == {"changes_are_published"}

    world.environment["SPRING_DATASOURCE_SOURCE_URL"] += "_absent"

    assert set(failing_everywhere()) == {"source_is_up"}
    assert failing_everywhere.unknown == {"changes_are_published"}
    assert ("dsp_condition", "changes_are_published") not in metrics(world)
    assert events(posts) == [
        ("changes_are_published", "problem began"),
        ("source_is_up", "outage began"),
    ]


def test_held_deletes_and_the_job_that_they_stop_count_at_once(published, failing_everywhere):
    world = published
    world.config["pipeline"]["watch-undated-changes"] = True
    world.source.execute("DELETE FROM src.property")
    world.migrate()
    assert world.call("run", "reconciliation")[0] == 1

    assert {"no_deletes_held", "jobs_succeed"} <= set(failing_everywhere())

    assert world.call("run", "reconciliation", "--confirm-deletes")[0] == 0
    world.export()
    assert failing_everywhere() == {}


def test_a_run_counts_as_failed_once_its_process_is_killed(published):
    world = published

    def results():
        return [run["result"] for run in json.loads(world.call("status", "--json")[1])["runs"]]

    with ExitStack() as stack:
        # The run waits for this cycle's lock.
        stack.enter_context(world.cycle())
        command = [sys.executable, "-m", "dsp_pipeline", "run", "migration"]
        process = stack.enter_context(subprocess.Popen(command, env=world.process_environment()))
        stack.callback(process.kill)
        wait_for(lambda: world.dsp.value("SELECT count(*) FROM dsp_pipeline.run"))
        assert (results(), failing(world)) == (["running"], {})

    wait_for(lambda: results() == ["failed"])
    assert "Its process was killed" in failing(world)["jobs_succeed"]


def test_the_metrics_have_the_sizes_of_the_databases_and_the_bucket(published):
    world = published

    found = metrics(world)

    for server, database in (
        ("source", world.source),
        ("dsp-db", world.dsp),
        ("geo-target", world.geo),
    ):
        size = database.value("SELECT pg_database_size(current_database())")
        assert found["dsp_database_bytes", server] == pytest.approx(size, abs=50_000)
    keys = world.keys(manifest=True)
    assert found["dsp_bucket_objects",] == len(keys)
    assert found["dsp_bucket_bytes",] == sum(len(world.read(key)) for key in keys)
