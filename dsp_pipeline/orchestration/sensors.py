"""Starts each job when it has work.

Pending work is in the databases, so a request needs no run key: a failed run is asked for again.
Each tick reads the settings afresh, as each run does.
"""

from collections.abc import Callable

import dagster as dg

from dsp_pipeline.config.exporter import load_exporter_settings
from dsp_pipeline.config.settings import Settings, load_settings
from dsp_pipeline.downloads.pending import find_due
from dsp_pipeline.downloads.site import open_site
from dsp_pipeline.errors import PipelineError
from dsp_pipeline.inference.batches import Watch
from dsp_pipeline.migration.cycle import inspect_cycle
from dsp_pipeline.migration.map_layers import stale_layers
from dsp_pipeline.migration.pending import reason_to_migrate
from dsp_pipeline.migration.selection import selected_layers
from dsp_pipeline.orchestration import jobs
from dsp_pipeline.orchestration.download_assets import DownloadOptions
from dsp_pipeline.orchestration.inference_assets import InferenceOptions
from dsp_pipeline.orchestration.pacing import WRITERS, active_partitions, last_runs, seconds_to_wait
from dsp_pipeline.orchestration.partitions import ALL, add_inference, sync_partitions
from dsp_pipeline.services.failures import explained
from dsp_pipeline.services.progress import Progress

Outcome = list[dg.RunRequest] | dg.SkipReason
_EXPORTS_AT_ONCE = 2


def make_sensor(
    name: str,
    job: object,
    description: str,
    decide: Callable[[dg.SensorEvaluationContext], Outcome],
    interval: int,
    on: bool,
) -> dg.SensorDefinition:
    """An expected failure is the tick's skip reason."""

    def evaluate(context: dg.SensorEvaluationContext) -> Outcome:
        try:
            with explained():
                return decide(context)
        except PipelineError as error:
            return dg.SkipReason(str(error))

    return dg.SensorDefinition(
        name,
        evaluation_fn=evaluate,
        job=job,  # type: ignore[arg-type]
        minimum_interval_seconds=interval,
        description=description,
        default_status=dg.DefaultSensorStatus.RUNNING if on else dg.DefaultSensorStatus.STOPPED,
    )


def current_settings(instance: dg.DagsterInstance) -> Settings:
    settings = load_settings()
    sync_partitions(instance, settings)
    return settings


def source_changed(layers: list[str], interval: int, on: bool) -> dg.SensorDefinition:
    def decide(context: dg.SensorEvaluationContext) -> Outcome:
        settings = current_settings(context.instance)
        pause = settings.pipeline.retry_seconds
        if {layer.name for layer in selected_layers(settings)} - set(layers):
            return dg.SkipReason("The settings have a new layer. Reload the code location.")
        if active_partitions(context.instance, WRITERS):
            return dg.SkipReason("A migration or reconciliation is queued or running.")
        if wait := seconds_to_wait(context.instance, "migration", ALL, pause):
            return dg.SkipReason(f"The last migration failed; the next try is in {wait} s.")
        with inspect_cycle(settings, Progress()) as cycle:
            reason = reason_to_migrate(cycle)
        if reason is None:
            return dg.SkipReason("The source has not changed.")
        context.log.info("Starting a migration, because %s.", reason)
        return [dg.RunRequest(partition_key=ALL)]

    description = "Starts a migration when the source or the settings have changed."
    return make_sensor("source_changed", jobs.migration, description, decide, interval, on)


def _pending_downloads(context: dg.SensorEvaluationContext) -> Outcome:
    settings = current_settings(context.instance)
    if not settings.publishes_downloads:
        return dg.SkipReason("No object storage is set, or geo-file-generation-job is off.")
    active = active_partitions(context.instance, ["downloads"])
    if ALL in active:
        return dg.SkipReason("A run for all pending downloads is queued or running.")
    turn = int(context.cursor or 0)
    context.update_cursor(str(turn + 1))
    with open_site(settings, Progress(), writing=False) as site:
        due = find_due(site, turn)
    pause, interval = settings.pipeline.retry_seconds, settings.pipeline.min_export_interval_seconds
    waits = {
        key: seconds_to_wait(context.instance, "downloads", key, pause, interval)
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


def downloads_pending(interval: int, on: bool) -> dg.SensorDefinition:
    description = "Starts one downloads run for each state with pending territories."
    return make_sensor(
        "downloads_pending", jobs.downloads, description, _pending_downloads, interval, on
    )


def _changed_layers(context: dg.SensorEvaluationContext) -> Outcome:
    settings, job = load_settings(), "geoserver_publish"
    if active_partitions(context.instance, [job, *WRITERS]):
        return dg.SkipReason("A migration or a publication is queued or running.")
    if wait := seconds_to_wait(context.instance, job, None, settings.pipeline.retry_seconds):
        return dg.SkipReason(f"The last publication failed; the next try is in {wait} s.")
    return [dg.RunRequest()] if stale_layers(settings) else dg.SkipReason("No table has changed.")


def layers_changed(interval: int, on: bool) -> dg.SensorDefinition:
    description = "Refreshes GeoServer's layers after a migration that changed their tables."
    return make_sensor(
        "layers_changed", jobs.geoserver_publish, description, _changed_layers, interval, on
    )


def _settled_batches(context: dg.SensorEvaluationContext) -> Outcome:
    settings, instance, job = load_exporter_settings(), context.instance, "inference_export"
    watch = Watch.model_validate_json(context.cursor or "{}")
    active, requests = active_partitions(instance, [job]), list[dg.RunRequest]()
    for batch in watch.look(settings):
        key, seen = f"batch-{batch}", watch.batches[batch]
        tags = {"dsp/rows": str(seen.rows)}
        last = [record.dagster_run for record in last_runs(instance, job, key)[:1]]
        if last and last[0].is_success and tags.items() <= last[0].tags.items():
            seen.exported = seen.rows
        elif (
            key not in active
            and len(active) + len(requests) < _EXPORTS_AT_ONCE
            and not seconds_to_wait(instance, job, key, settings.pipeline.retry_seconds)
        ):
            add_inference(instance, key)
            config = dg.RunConfig(ops={"inference_files": InferenceOptions(batch_ids=[batch])})
            requests.append(dg.RunRequest(partition_key=key, run_config=config, tags=tags))
    context.update_cursor(watch.model_dump_json())
    waiting = sum(seen.rows > seen.exported for seen in watch.batches.values())
    return requests or dg.SkipReason(f"Batches still growing, running or to be retried: {waiting}.")


def batches_settled(interval: int, on: bool) -> dg.SensorDefinition:
    description = "Exports each batch of model results once it has stopped growing."
    return make_sensor(
        "batches_settled", jobs.inference_export, description, _settled_batches, interval, on
    )
