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
WRITERS = ("migration", "reconciliation", "withdrawal")


def active_runs(instance: dg.DagsterInstance, jobs: Sequence[str]) -> list[dg.DagsterRun]:
    runs = instance.get_runs(dg.RunsFilter(statuses=_ACTIVE))
    return [run for run in runs if job_of(run) in jobs]


def active_partitions(instance: dg.DagsterInstance, jobs: Sequence[str]) -> set[str | None]:
    return {run.tags.get(TAG) for run in active_runs(instance, jobs)}


def job_of(run: dg.DagsterRun) -> str:
    """A run from the asset page has no job of ours, and counts as the one that it resembles."""
    names = [key.path[-1] for key in run.asset_selection or ()]
    if not run.job_name.startswith("__") or not names:
        return run.job_name
    if "reconciled_rows" in names:
        return "reconciliation"
    prefixes = {
        "download_": "downloads",
        "statistics_": "statistics",
        "inference_": "inference_export",
        "geoserver_": "geoserver_publish",
    }
    return next(
        (job for prefix, job in prefixes.items() if all(n.startswith(prefix) for n in names)),
        "migration",
    )


def last_runs(
    instance: dg.DagsterInstance, job: str, key: str | None, limit: int = 12
) -> Sequence[dg.RunRecord]:
    tags = {TAG: key} if key else None
    return instance.get_run_records(dg.RunsFilter(job_name=job, tags=tags), limit=limit)


def seconds_to_wait(instance: dg.DagsterInstance, job: str, key: str | None, pause: int) -> int:
    return pause_after(last_runs(instance, job, key), pause)


def reason_to_wait(
    instance: dg.DagsterInstance, job: str, key: str | None, pause: int, called: str
) -> dg.SkipReason | None:
    records = last_runs(instance, job, key)
    if not (wait := pause_after(records, pause)):
        return None
    is_cancelled = records[0].dagster_run.status == dg.DagsterRunStatus.CANCELED
    fate = "was cancelled" if is_cancelled else "failed"
    return dg.SkipReason(f"The last {called} {fate}; the next try is in {wait} s.")


def pause_after(records: Sequence[dg.RunRecord], first_pause: int) -> int:
    """Gives what is left of a pause that doubles with each failure. The latest run is first."""
    failures = list(takewhile(lambda record: not record.dagster_run.is_success, records))
    if not failures:
        return 0
    ended = failures[0].end_time or failures[0].update_timestamp.timestamp()
    pause = min(first_pause << (len(failures) - 1), _LONGEST_PAUSE)
    return max(0, round(ended + pause - time.time()))
