"""Compares the source, both targets and the bucket, and says what repairs each difference."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass

from dsp_pipeline.config.settings import Settings
from dsp_pipeline.publishing.session import open_session
from dsp_pipeline.publishing.verify import verify_bucket
from dsp_pipeline.migration.reconcile.verify import EXTRA_COLUMN, Verified, verify_rows
from dsp_pipeline.migration.targets.cycle import inspect_cycle
from dsp_pipeline.portal.differences import Difference, Differences
from dsp_pipeline.portal.partition_keys import key_of
from dsp_pipeline.runtime.progress import Progress
from dsp_pipeline.statistics import update as statistics

_MAX_NAMED_STATES = 5


@dataclass(frozen=True)
class Verification:
    tables: list[Verified]
    #: None if the bucket was left out.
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
    rows = [
        d
        for d in found.differences
        if d.where not in ("bucket", statistics.WHERE) and d.kind != EXTRA_COLUMN
    ]
    extra = [d for d in found.differences if d.kind == EXTRA_COLUMN]
    for column in sorted({f"{d.table}.{name}" for d in extra for name in d.samples}):
        yield f"`dsp withdraw --column {shlex.quote(column)}`"
    files = [difference for difference in found.differences if difference.where == "bucket"]
    compared = {table.table for table in found.tables}
    if off := sorted({row.table for row in rows if row.where == "dsp-db"} - compared):
        yield f"Turn on the job of {', '.join(off)} in execution-jobs."
    if any(row.kind in ("outdated", "refused") for row in rows):
        yield (
            "Mend the causes that `dsp rejects` lists. Otherwise reconciliation deletes a row that "
            "is unusable at the source, and keeps the older version of one that a target refuses."
        )
    figures = {d.kind for d in found.differences if d.where == statistics.WHERE}
    if statistics.NOT_OVERLAID in figures:
        yield "Draw the outlines again that `dsp rejects --reason overlay_failed` lists."
    # This also ends an unfinished migration, which would keep a state's files from being rebuilt.
    if rows or figures - {"pending"} or any("pending" in file.kind for file in files):
        yield "`dsp run reconciliation`"
    elif figures:
        yield "`dsp run statistics`"
    states = {file.state for file in files if file.table}
    if None in states or len(states) > _MAX_NAMED_STATES:
        yield "`dsp run downloads --deep`"
        return
    for state in sorted(filter(None, states)):
        yield f"`dsp run downloads --partition {shlex.quote(key_of(state))}`"
    if publishing and (rows or not all(file.table for file in files)):
        yield "`dsp run downloads`"
