"""Runs by the clock: the daily reconciliation, and the Java containers' execution modes."""

import json
import time
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import Any

import dagster as dg

from dsp_pipeline.config.settings import Dsp, Settings
from dsp_pipeline.health.servers import BUCKET, require_server
from dsp_pipeline.imports.run_records import entries_by_name
from dsp_pipeline.orchestration import jobs
from dsp_pipeline.orchestration.assets.imports import import_key
from dsp_pipeline.orchestration.sensors.pacing import (
    WRITERS,
    active_partitions,
    active_runs,
    last_runs,
    reason_to_wait,
)
from dsp_pipeline.orchestration.sensors.pending_work import Outcome, current_settings, make_sensor
from dsp_pipeline.portal.partition_keys import ALL

#: Gives the reason why a job may not start yet.
Gate = Callable[[Settings], str | None]


def _migration_gate(settings: Settings) -> str | None:
    start = settings.dsp.migration.start
    waiting = start and datetime.now(UTC) < start
    return f"The first load is set for {start:%Y-%m-%d %H:%M:%S %Z}." if waiting else None


def _reconciliation_gate(settings: Settings) -> str | None:
    """It would load whatever is missing, which `once` rules out."""
    if not settings.dsp.migration.repeats:
        return "DSP_MIGRATION_EXECUTION_MODE allows one run only."
    return _migration_gate(settings)


def _downloads_gate(settings: Settings) -> str | None:
    first_load = settings.dsp.first_data_load_marker
    if not settings.publishes_downloads:
        return "No object storage is set, or geo-file-generation-job is off."
    if settings.dsp.geo_file_generation.mode == "wait-for-first-load" and not first_load.exists():
        return f"Waiting for the first load, which creates {first_load}."
    return None


def _cron(
    name: str, job: Any, cron: str, zone: str, gate: Gate, rivals: Sequence[str], on: bool
) -> dg.ScheduleDefinition:
    def evaluate(context: dg.ScheduleEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        if active_partitions(context.instance, rivals):
            return dg.SkipReason(f"A run of {' or '.join(rivals)} has not ended.")
        reason = gate(current_settings(context.instance))
        config = jobs.UNATTENDED_MIGRATION if job.name == "migration" else None
        return (
            dg.SkipReason(reason) if reason else dg.RunRequest(partition_key=ALL, run_config=config)
        )

    return dg.ScheduleDefinition(
        name,
        cron_schedule=cron,
        execution_timezone=zone,
        job=job,
        execution_fn=evaluate,
        default_status=dg.DefaultScheduleStatus.RUNNING if on else dg.DefaultScheduleStatus.STOPPED,
    )


def _once(job: Any, occasion: str, gate: Gate, interval: int, on: bool) -> dg.SensorDefinition:
    """Asks for a run until one has succeeded. A new `occasion` starts over."""

    def decide(context: dg.SensorEvaluationContext) -> Outcome:
        cursor = json.loads(context.cursor or "{}")
        if cursor.get("occasion") == occasion and cursor.get("done"):
            return dg.SkipReason("It has run. Reset this sensor's cursor to run it again.")
        instance = context.instance
        settings = current_settings(instance)
        if reason := gate(settings):
            return dg.SkipReason(reason)
        if cursor.get("occasion") != occasion:
            cursor = {"occasion": occasion, "since": time.time()}
        cursor["done"] = any(
            record.dagster_run.is_success and (record.start_time or 0) >= cursor["since"]
            for record in last_runs(instance, job.name, ALL)
        )
        context.update_cursor(json.dumps(cursor))
        if cursor["done"] or active_partitions(instance, [job.name, *WRITERS]):
            return dg.SkipReason("It has run." if cursor["done"] else "A run has not ended.")
        if job.name == "downloads":
            require_server(settings, BUCKET)
        waiting = reason_to_wait(instance, job.name, ALL, settings.pipeline.retry_seconds, "run")
        return waiting or [dg.RunRequest(partition_key=ALL)]

    description = f"Starts the one {job.name} run that the execution mode asks for."
    return make_sensor(f"{job.name}_once", job, description, decide, interval, on)


def schedules(
    by_name: dict[str, Any], times: Dsp, reconciliation_cron: str, is_migrating: bool
) -> list[dg.ScheduleDefinition]:
    migration, downloads = times.migration, times.geo_file_generation
    return [
        _cron(
            "daily_reconciliation",
            *(by_name["reconciliation"], reconciliation_cron, migration.tz, _reconciliation_gate),
            rivals=["reconciliation"],
            on=is_migrating,
        ),
        _cron(
            "migration_cron",
            *(by_name["migration"], migration.cron, migration.tz, _migration_gate),
            rivals=["migration", "reconciliation"],
            on=migration.execution_mode == "continuous",
        ),
        _cron(
            "downloads_cron",
            *(by_name["downloads"], downloads.cron, downloads.tz or migration.tz, _downloads_gate),
            rivals=["downloads"],
            on=downloads.mode in ("continuous", "wait-for-first-load"),
        ),
    ]


def import_schedules(
    by_name: dict[str, Any], settings: Settings | None
) -> list[dg.ScheduleDefinition]:
    zone = settings.dsp.migration.tz if settings else "UTC"
    return [
        _import_cron(by_name["imports"], name, entry.cron, zone)
        for name, entry in entries_by_name(settings).items()
        if entry.cron
    ]


def _import_cron(job: Any, name: str, cron: str, zone: str) -> dg.ScheduleDefinition:
    key = import_key(name)

    def evaluate(context: dg.ScheduleEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        runs = active_runs(context.instance, [job.name])
        if any(key in (run.asset_selection or [key]) for run in runs):
            return dg.SkipReason("Its last import has not ended.")
        return dg.RunRequest(asset_selection=[key])

    return dg.ScheduleDefinition(
        f"{name}_cron",
        cron_schedule=cron,
        execution_timezone=zone,
        job=job,
        execution_fn=evaluate,
        default_status=dg.DefaultScheduleStatus.RUNNING,
    )


def single_runs(by_name: dict[str, Any], times: Dsp, interval: int) -> list[dg.SensorDefinition]:
    migration, mode = times.migration, times.geo_file_generation.mode
    downloads_once = mode in ("once", "wait-for-first-load")
    return [
        _once(
            by_name["migration"],
            str(migration.start),
            _migration_gate,
            interval,
            migration.runs_once,
        ),
        _once(by_name["downloads"], str(mode), _downloads_gate, interval, downloads_once),
    ]
