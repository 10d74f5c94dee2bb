"""What the sensors ask for, so that a change is published soon and no state hogs a worker."""

import json
from types import SimpleNamespace

import dagster as dg
import pytest

from dsp_pipeline.orchestration.sensors import downloads
from dsp_pipeline_tests.geoserver_double import Answer, serving


def asked(tick):
    if isinstance(answer := tick("downloads_pending"), str):
        return answer
    return [(request.partition_key, request.tags["dsp/files"]) for request in tick.requests]


@pytest.mark.slow
def test_municipalities_go_at_once_and_a_slow_state_rests_four_times_as_long(world, tick, execute):
    world.add_property("p1", "A1")
    world.migrate()
    world.export()
    world.dsp.execute("UPDATE dsp_pipeline.state_build SET seconds = 200")
    world.edit("property", "p1", owner="second")
    world.migrate()

    assert asked(tick) == [("A", "municipalities")]
    assert execute("downloads", partition_key="A", run_config=tick.requests[0].run_config).success
    assert world.flagged() == {"A"}

    world.let_pass(700)
    assert asked(tick).startswith("Pending, but exported or failed a moment ago: São Paulo (A).")
    world.let_pass(101)
    assert asked(tick) == [("A", "whole state")]


@pytest.mark.slow
def test_municipalities_of_many_queued_states_share_one_run(world, tick, monkeypatch):
    world.source.execute(
        "INSERT INTO src.state SELECT n, n, created, NULL, shape, region"
        " FROM src.state, unnest('{C,D,E}'::text[]) AS n WHERE code = 'B';"
        "INSERT INTO src.municipality SELECT code || 1, code, created, NULL, shape, code"
        " FROM src.state WHERE code > 'B'"
    )
    world.migrate()
    assert asked(tick) == [(state, "whole state") for state in "ABCDE"]
    world.export()
    world.dsp.execute(
        # The others are as an upgrade leaves them.
        "DELETE FROM dsp_pipeline.state_build WHERE id <> 'E';"
        "UPDATE dsp.territory_level_2 SET requires_s3_file_regeneration = true;"
        "UPDATE dsp.territory_level_3 SET requires_s3_file_regeneration = true;"
        "UPDATE dsp_pipeline.state_build SET ended_at = ended_at - interval '1 h' WHERE id = 'E'"
    )

    # Dagster lets only a deployed code location queue a run.
    active = []
    monkeypatch.setattr(downloads, "active_runs", lambda instance, jobs: active)

    def launch(request, status):
        tags = request.tags | {"dagster/partition": request.partition_key}
        active.append(SimpleNamespace(tags=tags, status=status))

    assert asked(tick) == [(state, "whole state") for state in "EABCD"]
    # The queue starts two runs with this tag, and so leaves a slot free.
    assert all("dsp/long" in request.tags for request in tick.requests)
    for request in tick.requests[:2]:
        launch(request, dg.DagsterRunStatus.STARTED)
    for request in tick.requests[2:]:
        launch(request, dg.DagsterRunStatus.QUEUED)

    assert asked(tick) == [("all", "municipalities")]
    launch(tick.requests[0], dg.DagsterRunStatus.STARTED)
    assert asked(tick) == "The pending states are being exported."


@pytest.mark.slow
def test_held_deletes_fail_a_check_and_are_posted_once_while_the_run_goes_on(world, tick, execute):
    posted = []

    def receive(method, path, headers, body):
        posted.append(json.loads(body))
        raise Answer(200)

    def failed_checks(result):
        assert result.success
        failed = (e for e in result.get_asset_check_evaluations() if not e.passed)
        return {e.check_name for e in failed if e.severity == dg.AssetCheckSeverity.ERROR}

    def unattended_run():
        world.await_counters()
        world.let_pass(60)
        assert tick("source_changed") == ["all"]
        return execute("migration", partition_key="all", run_config=tick.requests[0].run_config)

    with serving(receive) as address:
        world.config["pipeline"] |= {"watch-undated-changes": True, "failure-webhook-url": address}
        world.add_properties(200)
        world.migrate()
        for last in "p00150", "p00160":
            world.source.execute("DELETE FROM src.property WHERE code <= %s", last)
            world.edit("property", "p00200", owner=last)
            assert failed_checks(unattended_run()) == {"no_deletes_held"}
            assert (len(world.owners()), world.owners()["p00200"]) == (200, last)

    [message] = posted
    assert "is holding back deletes. The sweep would delete 150 of the 200 rows" in message["text"]

    confirmed = {"ops": {"reconciled_rows": {"config": {"confirm_deletes": True}}}}
    assert not failed_checks(execute("reconciliation", partition_key="all", run_config=confirmed))
    # Confirmed deletes do not count against the next one.
    world.source.execute("DELETE FROM src.property WHERE code = 'p00161'")
    assert (failed_checks(unattended_run()), len(world.owners())) == (set(), 39)


def test_lost_file_of_a_municipality_with_no_state_is_mended(world, tick, execute):
    world.source.execute("UPDATE src.municipality SET state = NULL WHERE code = 'A1'")
    world.add_property("p1", "A1")
    world.migrate()
    world.export()
    key = "csv/by-id/level-3/A1_properties.csv"
    world.s3.delete_object(Bucket=world.bucket, Key=key)

    assert asked(tick) == [("all", "municipalities")]
    assert execute("downloads", partition_key="all", run_config=tick.requests[0].run_config).success

    assert (len(world.read_csv(key)), asked(tick)) == (1, "Nothing is pending.")
