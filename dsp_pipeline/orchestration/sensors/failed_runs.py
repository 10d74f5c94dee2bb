"""Runs failed work once more, so that an asset turns green again only through a run.

Dagster's own retries would start at once, and be used up during the outage that caused the failure.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import dagster as dg

from dsp_pipeline.config.settings import Settings
from dsp_pipeline.health.servers import BUCKET, require_server
from dsp_pipeline.migration.targets.cycle import inspect_cycle
from dsp_pipeline.orchestration.partitions import TAG, sync_partitions
from dsp_pipeline.orchestration.sensors.pacing import (
    WRITERS,
    active_runs,
    job_of,
    last_runs,
    pause_after,
)
from dsp_pipeline.orchestration.sensors.pending_work import Outcome, current_settings, make_sensor
from dsp_pipeline.portal.partition_keys import ALL, key_of
from dsp_pipeline.runtime.progress import Progress

_SECOND_TRY = "dsp/second_try"
#: So many of the latest failed runs are looked at.
_LATEST = 100


def failed_runs(jobs: Mapping[str, Any], interval: int, on: bool) -> dg.SensorDefinition:
    """Takes the jobs that are partitioned by state, by their names."""

    def decide(context: dg.SensorEvaluationContext) -> Outcome:
        instance = context.instance
        settings = current_settings(instance)
        keys = {ALL, *map(key_of, sync_partitions(instance, settings))}
        failures = [
            record
            for record in _unmended_failures(instance)
            if job_of(record.dagster_run) in jobs and record.dagster_run.tags.get(TAG, ALL) in keys
        ]
        if not failures:
            return dg.SkipReason("No run has failed without a later one.")
        untried = [record for record in failures if _SECOND_TRY not in record.dagster_run.tags]
        if not untried:
            return dg.SkipReason(
                "A run has failed twice. Mend the cause that it names, and launch it."
            )
        due = [it.dagster_run for it in untried if _may_start(instance, settings, it)]
        if not due:
            return dg.SkipReason("A failed run is tried again after a pause, when no other runs.")
        _require_servers(settings)
        return [_second_try(run) for run in due]

    description = "Tries each failed run once more, when the servers answer."
    return make_sensor("failed_runs", list(jobs.values()), description, decide, 3 * interval, on)


def _unmended_failures(instance: dg.DagsterInstance) -> Iterator[dg.RunRecord]:
    """Yields the failed runs that no run of the same job and partition has followed."""
    failed = dg.RunsFilter(statuses=[dg.DagsterRunStatus.FAILURE])
    seen = set()
    for record in instance.get_run_records(failed, limit=_LATEST):
        job, key = job_of(record.dagster_run), record.dagster_run.tags.get(TAG, ALL)
        if (job, key) not in seen:
            seen.add((job, key))
            latest = last_runs(instance, job, key, limit=1)
            if not (latest and latest[0].storage_id > record.storage_id):
                yield record


def _may_start(instance: dg.DagsterInstance, settings: Settings, failure: dg.RunRecord) -> bool:
    is_busy = active_runs(instance, [*WRITERS, job_of(failure.dagster_run)])
    return not is_busy and not pause_after([failure], settings.pipeline.retry_seconds)


def _require_servers(settings: Settings) -> None:
    """In an outage this fails the tick, which saves the second try for later."""
    with inspect_cycle(settings, Progress()):
        require_server(settings, BUCKET)


def _second_try(run: dg.DagsterRun) -> dg.RunRequest:
    """An operator's confirmation was for what they saw then, so it is not repeated."""
    job, steps = job_of(run), {}
    if job == run.job_name:
        for name, step in dict(run.run_config).get("ops", {}).items():  # type: ignore[attr-defined]
            options = step.get("config", {}).items()
            steps[name] = {"config": {k: v for k, v in options if not k.startswith("confirm_")}}
    tags = {name: it for name, it in run.tags.items() if name.startswith("dsp/")}
    return dg.RunRequest(
        job_name=job,
        partition_key=run.tags.get(TAG, ALL),
        run_config={"ops": steps},
        tags=tags | {_SECOND_TRY: "true"},
    )
