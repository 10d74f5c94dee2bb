"""Starts a migration when the source has changed, and downloads when territories are pending.

Pending work is in the databases, so a request needs no run key: a failed run is asked for again.
Each tick reads the settings afresh, as each run does.
"""

from collections.abc import Callable

import dagster as dg

from dsp_pipeline.config.settings import Settings, load_settings
from dsp_pipeline.downloads.pending import find_due
from dsp_pipeline.downloads.site import open_site
from dsp_pipeline.errors import PipelineError
from dsp_pipeline.migration.cycle import inspect_cycle
from dsp_pipeline.migration.pending import reason_to_migrate
from dsp_pipeline.migration.selection import selected_layers
from dsp_pipeline.orchestration import jobs
from dsp_pipeline.orchestration.download_assets import DownloadOptions
from dsp_pipeline.orchestration.pacing import active_partitions, seconds_to_wait
from dsp_pipeline.orchestration.partitions import ALL, sync_partitions
from dsp_pipeline.services.failures import explained
from dsp_pipeline.services.progress import Progress

Outcome = list[dg.RunRequest] | dg.SkipReason
_WRITERS = ("migration", "reconciliation")


def _sensor(
    name: str,
    job: object,
    interval: int,
    description: str,
    decide: Callable[[dg.SensorEvaluationContext, Settings], Outcome],
) -> dg.SensorDefinition:
    def evaluate(context: dg.SensorEvaluationContext) -> Outcome:
        try:
            with explained():
                settings = load_settings()
                sync_partitions(context.instance, settings)
                return decide(context, settings)
        except PipelineError as error:
            return dg.SkipReason(str(error))

    return dg.SensorDefinition(
        name,
        evaluation_fn=evaluate,
        job=job,  # type: ignore[arg-type]
        minimum_interval_seconds=interval,
        description=description,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )


def source_changed(layers: list[str], interval: int) -> dg.SensorDefinition:
    def decide(context: dg.SensorEvaluationContext, settings: Settings) -> Outcome:
        if {layer.name for layer in selected_layers(settings)} - set(layers):
            return dg.SkipReason("The settings have a new layer. Reload the code location.")
        if active_partitions(context.instance, _WRITERS):
            return dg.SkipReason("A migration or reconciliation is queued or running.")
        if wait := seconds_to_wait(context.instance, "migration", ALL):
            return dg.SkipReason(f"The last migration failed; the next try is in {wait} s.")
        with inspect_cycle(settings, Progress()) as cycle:
            reason = reason_to_migrate(cycle)
        if reason is None:
            return dg.SkipReason("The source has not changed.")
        context.log.info("Starting a migration, because %s.", reason)
        return [dg.RunRequest(partition_key=ALL)]

    description = "Starts a migration when the source or the settings have changed."
    return _sensor("source_changed", jobs.migration, interval, description, decide)


def _pending_downloads(context: dg.SensorEvaluationContext, settings: Settings) -> Outcome:
    if not settings.publishes_downloads:
        return dg.SkipReason("No object storage is set, or geo-file-generation-job is off.")
    active = active_partitions(context.instance, ["downloads"])
    if ALL in active:
        return dg.SkipReason("A run for all pending downloads is queued or running.")
    turn = int(context.cursor or 0)
    context.update_cursor(str(turn + 1))
    with open_site(settings, Progress(), writing=False) as site:
        due = find_due(site, turn)
    interval = settings.pipeline.min_export_interval_seconds
    waits = {
        key: seconds_to_wait(context.instance, "downloads", key, interval)
        for key in [*due.states, *([ALL] if due.elsewhere and not active else [])]
        if key not in active
    }
    config = dg.RunConfig(ops={"download_files": DownloadOptions(only_pending=True)})
    if ready := [key for key, wait in waits.items() if not wait]:
        return [dg.RunRequest(partition_key=key, run_config=config) for key in ready]
    if waits:
        return dg.SkipReason(
            f"Pending, but exported or failed a moment ago: {', '.join(waits)}. The next is due "
            f"in {min(waits.values())} s (pipeline.min-export-interval-seconds)."
        )
    if due.unsettled:
        return dg.SkipReason(f"A migration has yet to finish with {', '.join(due.unsettled)}.")
    return dg.SkipReason(
        "The pending states are being exported." if active else "Nothing is pending."
    )


def downloads_pending(interval: int) -> dg.SensorDefinition:
    description = "Starts one downloads run for each state with pending territories."
    return _sensor("downloads_pending", jobs.downloads, interval, description, _pending_downloads)


def daily_reconciliation(cron: str) -> dg.ScheduleDefinition:
    def evaluate(context: dg.ScheduleEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        if active_partitions(context.instance, ["reconciliation"]):
            return dg.SkipReason("The last reconciliation has not ended.")
        sync_partitions(context.instance, load_settings())
        return dg.RunRequest(partition_key=ALL)

    return dg.ScheduleDefinition(
        "daily_reconciliation",
        cron_schedule=cron,
        job=jobs.reconciliation,
        execution_fn=evaluate,
        default_status=dg.DefaultScheduleStatus.RUNNING,
    )
