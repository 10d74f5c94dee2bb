"""Runs a job to its end in this process, with no daemon."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import cast

import dagster as dg

from dsp_pipeline.config.exporter import ExporterSettings
from dsp_pipeline.config.settings import Settings
from dsp_pipeline.db.failures import explained
from dsp_pipeline.errors import ConfigError, PipelineError
from dsp_pipeline.exporter.inferences import find_inference
from dsp_pipeline.imports.options import Imported
from dsp_pipeline.orchestration.assets.imports import import_key
from dsp_pipeline.orchestration.location import build_definitions
from dsp_pipeline.orchestration.partitions import add_inference, sync_partitions
from dsp_pipeline.orchestration.server import prepare_home
from dsp_pipeline.portal.partition_keys import ALL
from dsp_pipeline.portal.states import find_partition
from dsp_pipeline.runtime.progress import Progress
from dsp_pipeline.withdrawal.withdraw import Withdrawn


@contextmanager
def _instance() -> Iterator[dg.DagsterInstance]:
    """Opens Dagster's instance. With DAGSTER_HOME set, the run shows in the UI."""
    if home := os.environ.get("DAGSTER_HOME"):
        prepare_home(Path(home).expanduser())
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
    deep: bool = False,
    confirm_changes: bool = False,
) -> dict[str, object]:
    """Runs a job, and returns each step's result. `partition` may be a state's name."""
    results: dict[str, object] = {}
    job = build_definitions(settings, progress, results=results).resolve_job_def(name)
    switches = {
        "confirm_deletes": confirm_deletes,
        "deep": deep,
        "confirm_changes": confirm_changes,
    }
    options = {}
    for step in job.nodes:
        schema = step.definition.config_schema
        taken = getattr(schema and schema.config_type, "fields", ())
        if config := {switch: True for switch in taken if switches.get(switch)}:
            options[step.name] = {"config": config}
    with _instance() as instance:
        with explained(progress):
            names = sync_partitions(instance, settings)
        try:
            key = find_partition(names, partition)
        except ConfigError as error:
            raise ConfigError(f"--partition: {error}") from None
        _execute(job, instance, options, key if job.partitions_def else None)
    return results


def run_import(
    name: str, settings: Settings, progress: Progress, confirm_deletes: bool, deep: bool
) -> list[Imported]:
    """Runs one asset of the job `imports` in a run of its own, as its schedule would."""
    results: dict[str, object] = {}
    job = build_definitions(settings, progress, results=results).resolve_job_def("imports")
    key = import_key(name)
    config = {
        key.to_python_identifier(): {"config": {"confirm_deletes": confirm_deletes, "deep": deep}}
    }
    with _instance() as instance:
        _execute(job.get_subset(asset_selection={key}), instance, config, None)
    return cast(list[Imported], results[name])


def run_withdrawal(
    settings: Settings,
    progress: Progress,
    ids: list[str],
    columns: list[str],
    undo: bool,
    reason: str | None,
) -> Withdrawn:
    results: dict[str, object] = {}
    job = build_definitions(settings, progress, results=results).resolve_job_def("withdrawal")
    config = {"ids": ids, "columns": columns, "undo": undo, "reason": reason}
    with _instance() as instance:
        _execute(job, instance, {"withdraw": {"config": config}}, None)
    return cast(Withdrawn, results["withdraw"])


def run_inference(
    settings: ExporterSettings, progress: Progress, id: str, batch_ids: list[int]
) -> str:
    """Exports an inference, and returns its id, for which a batch's number may stand."""
    with explained(progress):
        id = find_inference(settings, id, batch_ids)
    job = build_definitions(None, progress, settings).resolve_job_def("inference_export")
    with _instance() as instance:
        add_inference(instance, id)
        _execute(job, instance, {"inference_files": {"config": {"batch_ids": batch_ids}}}, id)
    return id


def _execute(
    job: dg.JobDefinition, instance: dg.DagsterInstance, options: object, partition: str | None
) -> None:
    config = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}, "ops": options}
    try:
        job.execute_in_process(config, instance=instance, partition_key=partition)
    except dg.DagsterExecutionInterruptedError:
        raise KeyboardInterrupt from None
    except (dg.Failure, dg.DagsterError) as error:
        cause: BaseException | None = error
        while cause and not isinstance(cause, PipelineError):
            cause = cause.__cause__
        raise (cause or error) from None
