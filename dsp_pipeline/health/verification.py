"""Compares the source, both targets and the bucket, and says what repairs each difference."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass

from dsp_pipeline.config.settings import Settings
from dsp_pipeline.health.bucket_differences import (
    BUCKET,
    INSTALLATION,
    LOST_WITHDRAWALS,
    verify_bucket,
)
from dsp_pipeline.migration.reconcile.row_differences import Verified, verify_rows
from dsp_pipeline.migration.targets.cycle import inspect_cycle
from dsp_pipeline.portal import gate
from dsp_pipeline.portal.differences import Difference, Differences
from dsp_pipeline.portal.partition_keys import key_of
from dsp_pipeline.publishing.audit import FORGOTTEN
from dsp_pipeline.publishing.session import open_session
from dsp_pipeline.runtime.progress import Progress
from dsp_pipeline.statistics import update as statistics

_MAX_NAMED_STATES = 5


@dataclass(frozen=True)
class Verification:
    tables: list[Verified]
    #: It is None if the bucket was left out.
    files: int | None
    differences: list[Difference]


def verify_installation(
    settings: Settings, progress: Progress, deep: bool, rows_only: bool = False
) -> Verification:
    found, files = Differences(), None
    with inspect_cycle(settings, progress) as cycle:
        tables = verify_rows(cycle, found, measure=not rows_only)
    if settings.publishes_downloads and not rows_only:
        with open_session(settings, progress, writing=False) as session:
            files = verify_bucket(session, found, deep)
    if settings.pipeline.statistics and not rows_only:
        statistics.verify_statistics(settings, progress, found)
    return Verification(tables, files, found.groups())


def repairs(found: Verification, publishing: bool) -> Iterator[str]:
    """Yields what the operator should do, in order."""
    by_place: dict[str, list[Difference]] = {INSTALLATION: [], BUCKET: [], statistics.WHERE: []}
    rows: list[Difference] = []
    for difference in found.differences:
        by_place.get(difference.where, rows).append(difference)
    files, figures = by_place[BUCKET], {it.kind for it in by_place[statistics.WHERE]}
    for difference in by_place[INSTALLATION]:
        is_lost = difference.kind == LOST_WITHDRAWALS
        yield gate.LOST_WITHDRAWALS if is_lost else "`dsp run`"
    yield from _causes_to_mend(found, rows, figures)
    # This also ends an unfinished migration, which would keep a state's files from being rebuilt.
    if rows or figures - {"pending"} or any("pending" in file.kind for file in files):
        yield "`dsp run reconciliation`"
    elif figures:
        yield "`dsp run statistics`"
    if files:
        yield from _downloads_runs(files, rows_change=bool(rows))
    elif rows and publishing:
        yield "`dsp run downloads`"


def _causes_to_mend(
    found: Verification, rows: list[Difference], figures: set[str]
) -> Iterator[str]:
    """Yields what no run can mend."""
    compared = {table.table for table in found.tables}
    if off := sorted({row.table for row in rows if row.where == "dsp-db"} - compared):
        yield f"Turn on the job of {', '.join(off)} in execution-jobs."
    if any(row.kind in ("outdated", "refused") for row in rows):
        yield (
            "Mend the causes that `dsp rejects` lists. Otherwise reconciliation deletes a row that "
            "is unusable at the source, and keeps the older version of one that a target refuses."
        )
    if statistics.NOT_OVERLAID in figures:
        yield "Draw the outlines again that `dsp rejects --reason overlay_failed` lists."


def _downloads_runs(files: list[Difference], rows_change: bool) -> Iterator[str]:
    """A document or an orphan has no table, and any run for the whole country mends it."""
    states = {file.state for file in files if file.table}
    if None in states or len(states) > _MAX_NAMED_STATES or any(map(_needs_deep_run, files)):
        yield "`dsp run downloads --deep`"
        return
    for state in sorted(filter(None, states)):
        yield f"`dsp run downloads --partition {shlex.quote(key_of(state))}`"
    if rows_change or not all(file.table for file in files):
        yield "`dsp run downloads`"


def _needs_deep_run(file: Difference) -> bool:
    """A document that differs may do so in a way that only reading it back shows."""
    return not file.table and file.kind in ("different", "stale", FORGOTTEN)
