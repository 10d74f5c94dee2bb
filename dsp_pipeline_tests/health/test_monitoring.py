"""`dsp status` for a monitoring system."""

import json
import os
import re
import time

import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from dsp_pipeline.health.status import read_status
from dsp_pipeline_tests.processes import PROJECT
from dsp_pipeline_tests.world import theme

TWO_HOURS_AGO = "now() - interval '2 hours'"


@pytest.fixture
def published(world):
    world.add_property("p1", created="2021-01-01Z")
    world.add_property("lost", "nowhere", created="2021-01-01Z")
    world.migrate()
    world.export()
    return world


def metrics(world):
    code, output, _ = world.call("status", "--prometheus")
    assert code == 0
    families = text_string_to_metric_families(output)
    return {(s.name, *s.labels.values()): s.value for f in families for s in f.samples}


def test_a_change_is_late_at_each_stage_until_it_is_in_the_bucket(published):
    world = published

    def lateness():
        code, output, errors = world.call("status", "--json", "--max-lag", "3600")
        return code, round(json.loads(output)["waiting_seconds"] / 3600), errors

    assert lateness() == (0, 0, "")
    world.source.execute(f"UPDATE src.property SET owner = 'late', updated = {TWO_HOURS_AGO}")

    code, hours, errors = lateness()
    assert (code, hours) == (1, 2) and "at the source, in area_of_interest" in errors
    assert world.call("status")[0] == 0

    assert round(world.migrate()["area_of_interest"].lag_seconds / 3600, 1) == 2
    code, hours, errors = lateness()
    assert (code, hours) == (1, 2) and "for its files to be rebuilt" in errors

    world.export()
    assert lateness() == (0, 0, "")


@pytest.mark.slow
def test_an_undated_change_counts_from_the_last_look_and_a_held_delete_from_its_hold(published):
    world = published
    world.config["pipeline"]["watch-undated-changes"] = True
    world.tick()
    world.source.execute("DELETE FROM src.property")
    world.await_counters()
    world.let_pass(500)
    world.dsp.execute(
        "UPDATE data_migration.batch_job_execution_sync_state"
        " SET last_success_at = now() - interval '500 s'"
    )
    assert 500 <= metrics(world)["dsp_lag_seconds",] < 1000

    world.tick()
    world.dsp.execute(f"UPDATE dsp_pipeline.delete_guard SET held_since = {TWO_HOURS_AGO}")

    code, _, errors = world.call("status", "--max-lag", "3600")
    assert code == 1 and "behind the guard against deletes" in errors


@pytest.mark.slow
@pytest.mark.parametrize(
    ("server", "variable"),
    [
        ("source", "SPRING_DATASOURCE_SOURCE_URL"),
        ("dsp-db", "SPRING_DATASOURCE_TARGET_URL"),
        ("geo-target", "SPRING_DATASOURCE_GEO_TARGET_URL"),
        ("bucket", "DSP_OBJECT_STORAGE_BUCKET"),
    ],
)
def test_a_server_that_is_out_is_named_and_the_metrics_still_come(published, server, variable):
    published.environment[variable] += "absent"

    code, _, errors = published.call("status", "--max-lag", "3600")

    assert code == 1 and errors.startswith(f"{server}: ")
    down = [key[1] for key, value in metrics(published).items() if key[0] == "dsp_up" and not value]
    assert down == [server]


@pytest.mark.slow
def test_the_metrics_have_the_right_values_and_the_example_rules_use_no_others(published):
    world = published
    world.edit("property", "p1", owner="Inês")
    world.call("run", "reconciliation")

    found = metrics(world)

    assert found["dsp_rows_set_aside", "area_of_interest"] == 1
    assert found["dsp_watermark_timestamp_seconds", "area_of_interest"] == 1609459200
    assert [found["dsp_pending_territories", level] for level in "23"] == [1, 1]
    assert found["dsp_last_run_failed", "reconciliation"] == 0
    [group] = yaml.safe_load((PROJECT / "examples/prometheus-alerts.yaml").read_text())["groups"]
    used = {name for rule in group["rules"] for name in re.findall(r"dsp_\w+", rule["expr"])}
    assert len(used) == 9 and used <= {key[0] for key in found}


def hours_waited(world):
    return round(json.loads(world.call("status", "--json")[1])["waiting_seconds"] / 3600)


@pytest.fixture
def left_for_two_hours(published):
    published.config["pipeline"]["watch-undated-changes"] = True
    published.await_counters()
    published.migrate()
    published.let_pass(7200)
    return published


@pytest.mark.slow_after_first
@pytest.mark.parametrize(
    ("change", "hours"),
    [
        ("DELETE FROM src.property WHERE code = 'p1'", 2),
        ("UPDATE src.property SET owner = 'no date' WHERE code = 'p1'", 2),
        ("SELECT", 0),
    ],
)
def test_neither_a_later_edit_nor_a_migration_hides_a_wait(left_for_two_hours, change, hours):
    world = left_for_two_hours
    world.source.execute(change)
    world.add_property("p2")
    world.await_counters()
    assert hours_waited(world) == hours

    world.migrate()
    assert hours_waited(world) == hours

    world.export()
    assert hours_waited(world) == 0


@pytest.mark.slow
def test_overdue_scan_of_an_uncounted_source_is_a_wait(left_for_two_hours):
    world = left_for_two_hours
    name = world.source.value("SELECT current_database()")
    world.source.execute(f"ALTER DATABASE {name} SET track_counts = off")
    world.migrate()
    world.let_pass(800)
    assert world.call("status", "--max-lag", "0")[0] == 0

    world.let_pass(100 + 7200)

    assert hours_waited(world) == 2


@pytest.mark.slow
def test_transaction_that_wrote_nothing_is_no_wait(left_for_two_hours):
    world = left_for_two_hours
    with world.source.connect() as reader:
        reader.execute("SELECT 1")
        world.add_property("p2")
        world.await_counters()
        world.migrate()
        world.export()
    world.dsp.execute(
        "UPDATE data_migration.batch_job_execution_sync_state"
        f" SET last_success_at = {TWO_HOURS_AGO}"
    )

    assert "long transaction" in world.reason_to_migrate()
    assert hours_waited(world) == 0


def test_changed_themes_are_pending_from_their_edit(published):
    world = published
    world.dsp.execute("UPDATE dsp_pipeline.published_territory SET published_at = '2020-01-01Z'")
    world.themes.append(theme("more", "legal-reserve"))
    settings, edited = world.settings(), time.time() - 7200
    os.utime(settings.themes_file, (edited, edited))

    status = read_status(settings)

    assert (round(status.waiting_seconds / 3600), status.waiting_where) == (2, "in the themes file")
    assert [(it["state"], it["level_2"], it["level_3"]) for it in status.pending] == [
        ("A", True, 2),
        ("B", True, 1),
    ]
    world.export()
    assert (read_status(world.settings()).pending, hours_waited(world)) == ([], 0)


@pytest.mark.slow
def test_states_do_not_mend_a_reconciliation_of_all_that_failed(published):
    world = published
    world.source.execute("DELETE FROM src.property WHERE code = 'p1'")
    assert world.call("run", "reconciliation")[0] == 1
    for _ in range(3):
        assert world.call("run", "reconciliation", "--partition", "B")[0] == 0
    assert metrics(world)["dsp_last_run_failed", "reconciliation"] == 1

    assert world.call("run", "reconciliation", "--confirm-deletes")[0] == 0

    assert metrics(world)["dsp_last_run_failed", "reconciliation"] == 0
