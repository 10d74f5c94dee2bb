"""Records a withdrawal, and carries it out everywhere before it returns."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace

from dsp_pipeline.config.settings import Settings
from dsp_pipeline.config.themes import load_themes
from dsp_pipeline.db.failures import explained
from dsp_pipeline.errors import GuardError, PipelineError, RestoreError, ServiceError, counted
from dsp_pipeline.geoserver.portal_layers import publish_layers
from dsp_pipeline.migration import steps
from dsp_pipeline.migration.derive import flags
from dsp_pipeline.migration.reconcile.withdraw import stored_ids
from dsp_pipeline.migration.source import key_changes
from dsp_pipeline.migration.tables.withdrawn import leave_out
from dsp_pipeline.migration.targets.cycle import Cycle, open_cycle, open_targets
from dsp_pipeline.portal import gate, takedowns, withdrawals
from dsp_pipeline.portal.databases import Databases
from dsp_pipeline.portal.tables import PROPERTIES
from dsp_pipeline.portal.withdrawals import COLUMN, PROPERTY, Decision
from dsp_pipeline.publishing.report import Exported
from dsp_pipeline.publishing.steps import publish_downloads, take_down_withdrawn
from dsp_pipeline.publishing.themes import follows_links
from dsp_pipeline.runtime.progress import Progress
from dsp_pipeline.withdrawal.request import Withdrawal, check


@dataclass(frozen=True)
class Withdrawn:
    #: The named properties that the portal now has.
    present: list[str]
    files_rebuilt: int
    files_removed: int
    #: These say what was done.
    sentences: list[str]


def list_withdrawn(settings: Settings) -> list[Decision]:
    with Databases(settings).targets() as (geo, dsp):
        return [decision for decision in withdrawals.decisions(geo, dsp) if decision.is_out]


def withdraw(settings: Settings, progress: Progress, request: Withdrawal) -> Withdrawn:
    """It may be repeated. If it fails part of the way, the next runs of the jobs finish it too."""
    # Held to the end, so that no migration can make a state unfit for export meanwhile.
    with _opened(settings, progress, request) as cycle:
        check(cycle, request)
        typed, request = request, _with_former_ids(cycle, request)
        _record(cycle, request)
        with _unfinished_on_failure(), explained(progress):
            present = _change_targets(cycle, request)
            rebuilt, removed = _change_files(cycle, request)
            if settings.geoserver.portal.enabled:
                publish_layers(settings)
    files = f"Files: {rebuilt:,} rebuilt, {removed:,} removed."
    return Withdrawn(present, rebuilt, removed, [*_describe(typed, present), files])


def _describe(request: Withdrawal, present: list[str]) -> Iterator[str]:
    ids, columns = request.ids, request.columns
    if not request.undo:
        names = [counted(len(ids), "property", "properties")] if ids else []
        yield f"Withdrawn from both databases: {', '.join([*names, *columns])}."
        return
    if ids:
        yield f"Back in the portal: {counted(len(present), 'property', 'properties')}."
    for id in sorted(set(ids) - set(present)):
        yield f"{id!r} is no longer withdrawn, but is gone from the source or set aside."
    if columns:
        yield f"The settings may copy {', '.join(columns)} again."


def _record(cycle: Cycle, request: Withdrawal) -> None:
    geo, dsp = cycle.geo, cycle.dsp
    with gate.locked(cycle.databases, dsp):
        for kind, named in (PROPERTY, request.ids), (COLUMN, request.columns):
            withdrawals.decide(geo, dsp, kind, named, not request.undo, request.reason)


@contextmanager
def _opened(settings: Settings, progress: Progress, request: Withdrawal) -> Iterator[Cycle]:
    """A court order does not wait for the source to be up."""
    with ExitStack() as stack:
        try:
            cycle = stack.enter_context(open_cycle(settings, progress, withdrawing=True))
        except GuardError:
            raise
        except PipelineError as error:
            needs_source = request.ids if request.undo else request.columns
            if needs_source:
                raise
            cycle = stack.enter_context(open_targets(settings, progress))
            if request.ids:
                progress.warn(f"Going on without the source. {error}")
        yield cycle


def _with_former_ids(cycle: Cycle, request: Withdrawal) -> Withdrawal:
    if not (request.ids and (table := cycle.tables.get(PROPERTIES))):
        return request
    former = key_changes.former_ids(cycle.source, cycle.geo, table, request.ids)
    return replace(request, ids=[*request.ids, *former])


@contextmanager
def _unfinished_on_failure() -> Iterator[None]:
    try:
        yield
    except RestoreError as error:
        raise RestoreError(
            "The decision is recorded and the targets follow it. The bucket is left as it is "
            "until you have repeated all lost withdrawals and run `dsp run --confirm-restore`."
        ) from error
    except PipelineError as error:
        raise ServiceError(
            f"The decision is recorded, but not yet carried out everywhere. {error}\n"
            "Mend the cause and repeat the command."
        ) from error


def _change_targets(cycle: Cycle, request: Withdrawal) -> list[str]:
    decided = withdrawals.decisions(cycle.geo, cycle.dsp)
    cycle = replace(cycle, tables=leave_out(cycle.tables, decided))
    steps.withdraw(cycle)
    steps.measure(cycle, steps.RunOptions())
    try:
        flags.raise_flags(cycle.geo, cycle.dsp)
    except GuardError as error:
        cycle.progress.warn(str(error))
    present = sorted({*stored_ids(cycle.geo, request.ids), *stored_ids(cycle.dsp, request.ids)})
    if present and not request.undo:
        raise ServiceError(f"A target refuses to delete {present[0]!r}. `dsp rejects` says why.")
    return present


def _change_files(cycle: Cycle, request: Withdrawal) -> tuple[int, int]:
    """Counts the files that are rebuilt, and those that are removed."""
    settings, progress = cycle.settings, cycle.progress
    if not settings.dsp.object_storage:
        progress.warn("dsp.object-storage is not set, so no file was looked at.")
        return 0, 0
    exported, taken_down = Exported(), 0
    try:
        if request.ids and not request.undo:
            _request_unlinked_themes(cycle)
        # With that job off, another program makes the files, and will follow the flags.
        if settings.publishes_downloads and not gate.awaits_migration(cycle.geo):
            exported = publish_downloads(settings, progress)
    finally:
        taken_down = exported.taken_down + take_down_withdrawn(settings, progress)
    if taken_down:
        progress.warn(
            f"{taken_down:,} files could not be rebuilt now, and were taken down. The next "
            "migration and downloads runs that succeed publish them again."
        )
    return exported.uploaded.total(), exported.removed.total() + taken_down - exported.taken_down


def _request_unlinked_themes(cycle: Cycle) -> None:
    """The migration knows of a theme's own filter only once a downloads run has seen it."""
    themes = load_themes(cycle.settings.themes_file, lambda warning: None)
    if not all(map(follows_links, themes)):
        takedowns.request_everywhere(cycle.dsp)
