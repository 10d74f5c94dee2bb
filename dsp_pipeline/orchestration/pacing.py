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
_FIRST_PAUSE, _LONGEST_PAUSE = 60, 3600


def active_partitions(instance: dg.DagsterInstance, jobs: Sequence[str]) -> set[str | None]:
    runs = instance.get_runs(dg.RunsFilter(statuses=_ACTIVE))
    return {run.tags.get(TAG) for run in runs if run.job_name in jobs}


def seconds_to_wait(instance: dg.DagsterInstance, job: str, key: str, interval: int = 0) -> int:
    """Until `interval` after the last run began, and a pause that doubles with each failure."""
    records = instance.get_run_records(dg.RunsFilter(job_name=job, tags={TAG: key}), limit=8)
    if not records:
        return 0
    last = records[0]
    ready = last.create_timestamp.timestamp() + interval
    if failures := len(list(takewhile(lambda record: not record.dagster_run.is_success, records))):
        pause = min(_FIRST_PAUSE * 2 ** (failures - 1), _LONGEST_PAUSE)
        ready = max(ready, (last.end_time or last.update_timestamp.timestamp()) + pause)
    return max(0, round(ready - time.time()))
