"""Keeps sensors from piling runs up or hammering at a failure."""

import time
from collections.abc import Sequence
from itertools import takewhile

import dagster as dg

from dsp_pipeline.orchestration.partitions import TAG

_ACTIVE = [
    dg.DagsterRunStatus.QUEUED,
    dg.DagsterRunStatus.NOT_STARTED,
    dg.DagsterRunStatus.STARTING,
    dg.DagsterRunStatus.STARTED,
    dg.DagsterRunStatus.CANCELING,
]
_LONGEST_PAUSE = 3600
WRITERS = ("migration", "reconciliation")


def active_partitions(instance: dg.DagsterInstance, jobs: Sequence[str]) -> set[str | None]:
    runs = instance.get_runs(dg.RunsFilter(statuses=_ACTIVE))
    return {run.tags.get(TAG) for run in runs if _job_of(run) in jobs}


def _job_of(run: dg.DagsterRun) -> str:
    """A run from the asset page has no job of ours, and counts as the one that it resembles."""
    names = [key.path[-1] for key in run.asset_selection or ()]
    if not run.job_name.startswith("__") or not names:
        return run.job_name
    prefixes = {
        "download_": "downloads",
        "inference_": "inference_export",
        "geoserver_": "geoserver_publish",
    }
    return next(
        (job for prefix, job in prefixes.items() if all(n.startswith(prefix) for n in names)),
        "migration",
    )


def last_runs(instance: dg.DagsterInstance, job: str, key: str | None) -> Sequence[dg.RunRecord]:
    tags = {TAG: key} if key else None
    return instance.get_run_records(dg.RunsFilter(job_name=job, tags=tags), limit=12)


def seconds_to_wait(
    instance: dg.DagsterInstance, job: str, key: str | None, first_pause: int, interval: int = 0
) -> int:
    """Until `interval` after the last run began, and a pause that doubles with each failure."""
    records = last_runs(instance, job, key)
    if not records:
        return 0
    last = records[0]
    ready = last.create_timestamp.timestamp() + interval
    if failures := len(list(takewhile(lambda record: not record.dagster_run.is_success, records))):
        pause = min(first_pause * 2 ** (failures - 1), _LONGEST_PAUSE)
        ready = max(ready, (last.end_time or last.update_timestamp.timestamp()) + pause)
    return max(0, round(ready - time.time()))
