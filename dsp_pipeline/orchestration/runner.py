"""Runs a job to its end in this process, with no daemon."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import dagster as dg

from dsp_pipeline.config.exporter import ExporterSettings
from dsp_pipeline.config.settings import Settings
from dsp_pipeline.errors import ConfigError, PipelineError
from dsp_pipeline.orchestration.location import build_definitions
from dsp_pipeline.orchestration.partitions import ALL, add_inference, sync_partitions
from dsp_pipeline.services.progress import Progress

#: Metadata by asset name.
Results = dict[str, dict[str, Any]]
_GUARDED_STEP = {
    "migration": "delete_sweep",
    "reconciliation": "reconciled_rows",
    "downloads": "download_files",
}


@contextmanager
def _instance() -> Iterator[dg.DagsterInstance]:
    """With DAGSTER_HOME set, the run shows in the UI."""
    if os.environ.get("DAGSTER_HOME"):
        instance = dg.DagsterInstance.get()
    else:
        instance = dg.DagsterInstance.ephemeral(settings={"telemetry": {"enabled": False}})
    with instance:
        yield instance


def run_job(
    name: str,
    settings: Settings,
    progress: Progress,
    partition: str = ALL,
    confirm_deletes: bool = False,
) -> Results:
    job = build_definitions(settings, progress).resolve_job_def(name)
    step = _GUARDED_STEP.get(name)
    options = {step: {"config": {"confirm_deletes": confirm_deletes}}} if step else {}
    with _instance() as instance:
        keys = sync_partitions(instance, settings)
        if partition not in keys:
            raise ConfigError(
                f"--partition: dsp-db has no level 2 territory {partition!r}. "
                f"Use one of: {', '.join(keys[:60])}."
            )
        return _execute(job, instance, options, partition if step else None)


def run_inference(
    settings: ExporterSettings, progress: Progress, id: str, batch_ids: list[int]
) -> Results:
    job = build_definitions(None, progress, settings).resolve_job_def("inference_export")
    with _instance() as instance:
        add_inference(instance, id)
        return _execute(
            job, instance, {"inference_files": {"config": {"batch_ids": batch_ids}}}, id
        )


def _execute(
    job: dg.JobDefinition, instance: dg.DagsterInstance, options: object, partition: str | None
) -> Results:
    config = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}, "ops": options}
    try:
        result = job.execute_in_process(config, instance=instance, partition_key=partition)
    except dg.DagsterExecutionInterruptedError:
        raise KeyboardInterrupt from None
    except (dg.Failure, dg.DagsterError) as error:
        cause: BaseException | None = error
        while cause and not isinstance(cause, PipelineError):
            cause = cause.__cause__
        raise (cause or error) from None
    made = (event.materialization for event in result.get_asset_materialization_events())
    return {
        event.asset_key.to_user_string(): {key: item.value for key, item in event.metadata.items()}
        for event in made
        if event.partition in (None, partition)
    }
