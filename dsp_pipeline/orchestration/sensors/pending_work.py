"""Starts each job when it has work.

Pending work is in the databases, so a request needs no run key: a failed run is asked for again.
Each tick reads the settings afresh, as each run does.
"""

from collections.abc import Callable
from datetime import UTC, datetime

import dagster as dg

from dsp_pipeline.config.exporter import load_exporter_settings
from dsp_pipeline.config.settings import Settings, load_settings
from dsp_pipeline.db.failures import explained
from dsp_pipeline.errors import (
    ConfigError,
    GuardError,
    NotLoadedError,
    OutdatedError,
    PipelineError,
)
from dsp_pipeline.exporter.batches import Watch
from dsp_pipeline.geoserver.portal_layers import stale_layers
from dsp_pipeline.health.servers import BUCKET, GEOSERVER, UNFIT, require_server
from dsp_pipeline.health.waiting import note_current
from dsp_pipeline.migration.pending import reason_to_migrate
from dsp_pipeline.migration.tables.selection import selected_tables
from dsp_pipeline.migration.targets.cycle import inspect_cycle
from dsp_pipeline.orchestration import jobs
from dsp_pipeline.orchestration.assets.inference import InferenceOptions
from dsp_pipeline.orchestration.partitions import add_inference, sync_partitions
from dsp_pipeline.orchestration.sensors.pacing import (
    WRITERS,
    active_partitions,
    last_runs,
    reason_to_wait,
    seconds_to_wait,
)
from dsp_pipeline.portal import gate
from dsp_pipeline.portal.partition_keys import ALL
from dsp_pipeline.runtime.progress import Progress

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
    """The tick fails if a server is down or the settings are wrong, and waits for anything else."""

    def evaluate(context: dg.SensorEvaluationContext) -> Outcome:
        try:
            with explained(Progress()):
                return decide(context)
        except (NotLoadedError, GuardError) as error:
            return dg.SkipReason(str(error))
        except ConfigError as error:
            is_of_tables = any(line.startswith("batch.") for line in error.problems)
            raise dg.Failure(f"{UNFIT} {error}" if is_of_tables else str(error)) from None
        except PipelineError as error:
            raise dg.Failure(str(error)) from None

    return dg.SensorDefinition(
        name,
        evaluation_fn=evaluate,
        job=None if isinstance(job, list) else job,  # type: ignore[arg-type]
        jobs=job if isinstance(job, list) else None,
        minimum_interval_seconds=interval,
        description=description,
        default_status=dg.DefaultSensorStatus.RUNNING if on else dg.DefaultSensorStatus.STOPPED,
    )


def current_settings(instance: dg.DagsterInstance) -> Settings:
    settings = load_settings().with_short_waits()
    sync_partitions(instance, settings)
    return settings


def source_changed(job: object, tables: list[str], interval: int, on: bool) -> dg.SensorDefinition:
    def decide(context: dg.SensorEvaluationContext) -> Outcome:
        settings = current_settings(context.instance)
        pause = settings.pipeline.retry_seconds
        if {table.name for table in selected_tables(settings)} - set(tables):
            raise ConfigError("The settings have a new layer or table. Reload the code location.")
        if active_partitions(context.instance, WRITERS):
            return dg.SkipReason("A migration or reconciliation is queued or running.")
        if (reason := _reason_to_migrate(settings)) is None:
            return dg.SkipReason("The source has not changed.")
        if waiting := reason_to_wait(context.instance, "migration", ALL, pause, "migration"):
            return waiting
        context.log.info("Starting a migration, because %s.", reason)
        return [
            dg.RunRequest(partition_key=ALL, run_config=jobs.UNATTENDED_MIGRATION, tags=jobs.URGENT)
        ]

    description = "Starts a migration when the source or the settings have changed."
    return make_sensor("source_changed", job, description, decide, interval, on)


def _reason_to_migrate(settings: Settings) -> str | None:
    began = datetime.now(UTC)
    try:
        with inspect_cycle(settings, Progress()) as cycle:
            reason = reason_to_migrate(cycle)
            if reason is None:
                note_current(cycle, began)
            elif not gate.has_loaded(cycle.dsp):
                # A first load needs the bucket.
                require_server(settings, BUCKET)
            return reason
    except OutdatedError:
        return "the pipeline's own tables are from an earlier release"


def _changed_layers(context: dg.SensorEvaluationContext) -> Outcome:
    settings, job = load_settings().with_short_waits(), "geoserver_publish"
    if active_partitions(context.instance, [job, *WRITERS]):
        return dg.SkipReason("A migration or a publication is queued or running.")
    pause = settings.pipeline.retry_seconds
    if waiting := reason_to_wait(context.instance, job, None, pause, "publication"):
        return waiting
    if not stale_layers(settings):
        return dg.SkipReason("No table has changed.")
    require_server(settings, GEOSERVER)
    return [dg.RunRequest()]


def layers_changed(job: object, interval: int, on: bool) -> dg.SensorDefinition:
    description = "Refreshes GeoServer's layers after a migration that changed their tables."
    return make_sensor("layers_changed", job, description, _changed_layers, interval, on)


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


def batches_settled(job: object, interval: int, on: bool) -> dg.SensorDefinition:
    description = "Exports each batch of model results once it has stopped growing."
    return make_sensor("batches_settled", job, description, _settled_batches, interval, on)
