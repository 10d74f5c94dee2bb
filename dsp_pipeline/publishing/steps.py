"""The downloads job, from start to end. `_DownloadsRun.run` has its steps in their order.

Each output says which objects it wants (`output.py`). The ledger says which the bucket has
(`ledger.py`). Their difference is a plan (`plan.py`), which the publisher applies (`apply.py`).
Only the pending territories are planned for (`pending.py`), so the work follows what has changed.

A territory of level 2 is a state, and one of level 3 is a municipality. The *documents* are the
objects that describe the others, such as the manifest and the site's pages. An *orphan* has a
download's key, but no territory or theme. A *forgotten* object is ours, but a restore has taken it
out of the ledger. A withdrawal leaves a *takedown request* for each territory that it concerns.
"""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from botocore.exceptions import ClientError

from dsp_pipeline.config.settings import Settings
from dsp_pipeline.db.postgres import first_line
from dsp_pipeline.errors import ConfigError, GuardError, ServiceError
from dsp_pipeline.portal import gate, takedowns
from dsp_pipeline.portal.territories import save_own_filters
from dsp_pipeline.publishing import audit, cleanup, documents, pending, takedown, territories
from dsp_pipeline.publishing.apply import Publisher, open_publisher
from dsp_pipeline.publishing.keys import Territory, by_state
from dsp_pipeline.publishing.report import Exported
from dsp_pipeline.publishing.session import lock_name, open_session, states_being_migrated
from dsp_pipeline.publishing.state_export import StateExport
from dsp_pipeline.runtime.progress import Progress

_SHOWN = 10
#: With fewer pending than this, a state's municipalities never share their read with the state.
MANY_MUNICIPALITIES = 5


def publish_downloads(
    settings: Settings,
    progress: Progress,
    state: str | None = None,
    *,
    only_pending: bool = False,
    municipalities_only: bool = False,
    confirm_deletes: bool = False,
    deep: bool = False,
) -> Exported:
    """Publishes all that is pending. A named state is checked whole, unless `only_pending`.

    `deep` reads every object back, and compares every territory with its rows, pending or not.
    `municipalities_only` leaves the states' own files pending, and does not look for damaged files.
    """
    is_forced = deep or (state is not None and not only_pending)
    with open_session(settings, progress) as session, open_publisher(session) as publisher:
        for warning in session.themes.warnings:
            progress.warn(warning)
        _DownloadsRun(publisher, state, is_forced, municipalities_only, confirm_deletes).run()
    return _report_or_raise(publisher)


def publish_documents(settings: Settings, progress: Progress) -> Exported:
    """Updates the documents alone, as new statistics need."""
    with open_session(settings, progress) as session, open_publisher(session) as publisher:
        gate.require_mended(session.geo)
        documents.update(publisher)
    if publisher.report.failures:
        raise ServiceError(
            _bullet_list("Some documents are not published:", publisher.report.failures)
        )
    return publisher.report


def take_down_withdrawn(settings: Settings, progress: Progress) -> int:
    """Deletes whatever may still hold something withdrawn, and counts it. It rebuilds nothing."""
    with open_session(settings, progress) as session, open_publisher(session) as publisher:
        if takedowns.read(session.dsp):
            for territory in pending.all_territories(session):
                _take_down(publisher, territory)
            takedown.finish(publisher)
    if publisher.report.failures:
        raise ServiceError(_bullet_list("Not all could be taken down:", publisher.report.failures))
    return publisher.report.taken_down


@dataclass
class _DownloadsRun:
    publisher: Publisher
    state: str | None
    #: Every territory is compared with its rows, pending or not, and every object is read back.
    is_forced: bool
    municipalities_only: bool
    confirm_deletes: bool

    def __post_init__(self) -> None:
        self.session, self.report = self.publisher.session, self.publisher.report
        self._is_audited = False

    def run(self) -> None:
        session, publisher = self.session, self.publisher
        # This tells the migration which territory to flag for a theme with a filter of its own.
        themes = session.themes
        save_own_filters(session.dsp, themes.own_filters, keep=bool(themes.problems))
        requested = [territory for territory in self._in_scope() if territory.takedown]
        if gate.awaits_migration(session.geo):
            self._stop_after_restore(requested)

        self._find_damage()
        exported_whole = set()
        # Municipalities come first: their files are small, and most people ask for those.
        for state in self._pending_states(level=3):
            is_whole = self._is_due_whole(state)
            self._export(state, levels=[3, 2] if is_whole else [3])
            if is_whole:
                exported_whole.add(state)
        if states := [it for it in self._pending_states(level=2) if it not in exported_whole]:
            documents.update(publisher)
        for state in states:
            self._export(state, levels=[2])
        self._remove_orphans()
        # An export meets its territory's request. Where none has, the objects are deleted.
        for territory in requested:
            _take_down(publisher, territory)
        documents.update(publisher)
        takedown.finish(publisher)
        self._remove_forgotten()

    def _stop_after_restore(self, requested: list[Territory]) -> None:
        """Raises, since a restored geo-target may have old or withdrawn rows. It only deletes."""
        for territory in requested:
            _take_down(self.publisher, territory)
        if requested:
            documents.take_down(self.publisher)
        gate.require_mended(self.session.geo)

    def _in_scope(self) -> list[Territory]:
        """Reads the territories of this run. Any run looks after the rows that are in no state."""
        found = []
        for territory in pending.all_territories(self.session):
            is_in_state = self.state in (None, territory.state)
            is_at_level = territory.level == 3 or not self.municipalities_only
            if (is_in_state and is_at_level) or not territory.is_real:
                found.append(territory)
        return found

    def _pending_states(self, level: int) -> list[str | None]:
        found = [t for t in self._in_scope() if t.level == level]
        states = dict.fromkeys(t.state for t in found if pending.is_pending(self.session, t))
        return [state for state in states if state not in self.report.skipped]

    def _find_damage(self) -> None:
        """Makes pending each territory whose objects are not as the ledger says."""
        session, in_scope = self.session, self._in_scope()
        if self.is_forced:
            territories.make_pending(session.dsp, in_scope)
        if self.is_forced and self.state is None:
            documents.force_rebuild(session)
        audit.record_as_pending(session, in_scope)
        # The sensor's runs for an edit do not wait for a listing of all objects.
        is_for_an_edit = self.municipalities_only and (
            self.state is not None or any(pending.is_pending(session, t) for t in in_scope)
        )
        if is_for_an_edit and not self.is_forced:
            return
        self._is_audited = True
        audit.record_damage(
            session, audit.survey(session, [], of_country=True, deep=self.is_forced)
        )
        for state, among in by_state(in_scope).items():
            with _failing_alone(self.report, state):
                audit.record_damage(session, audit.survey(session, among, deep=self.is_forced))
                audit.record_as_pending(session, among)

    def _is_due_whole(self, state: str | None) -> bool:
        """Says whether so much of a state is pending that its own files share one read with it.

        They then come straight after its municipalities', and not after those of every state.
        """
        session = self.session
        in_state = [t for t in self._in_scope() if t.state == state and t.is_real]
        levels = [t.level for t in in_state if pending.is_pending(session, t)]
        is_most = levels.count(3) >= max(MANY_MUNICIPALITIES, len(in_state) // 2)
        return is_most and 2 in levels and not session.is_locked(lock_name(state, 2))

    def _export(self, state: str | None, levels: list[int]) -> None:
        """Applies the plan of a state's municipalities, of its own files, or of both in turn."""
        session = self.session
        with _failing_alone(self.report, state), ExitStack() as stack:
            locks = {level: stack.enter_context(ExitStack()) for level in sorted(levels)}
            for level, lock in locks.items():
                lock.enter_context(session.lock(lock_name(state, level)))
            started = time.monotonic()
            due = self._pending_among(self._territories_of(state), levels)
            if not due:
                return
            if not self._is_audited:
                audit.record_damage(session, audit.survey(session, due))
            territories.make_pending(session.dsp, due)
            # That has raised their versions, so they are read again. It comes before the snapshot,
            # so a later change leaves its territory pending.
            in_state = self._territories_of(state)
            due = self._pending_among(in_state, levels)
            # A state need not read again the rows of a municipality that is still at this version.
            versions = {}
            if levels == [2] and not self.is_forced:
                versions = {t.id: t.version for t in in_state if t.level == 3}
            snapshot = stack.enter_context(session.snapshot())
            if state in states_being_migrated(snapshot.connection):
                self._note_skipped(state)
                return
            export = StateExport(self.publisher, snapshot, due, versions, self.confirm_deletes)
            stack.enter_context(export.reading())
            if 3 in levels:
                export.run(level=3)
                locks[3].close()
                started = time.monotonic()
            if 2 in levels:
                export.run(level=2)
            if state and 2 in levels:
                territories.save_state_build(session.dsp, state, time.monotonic() - started)
        if state and state not in self.report.states:
            self.report.states.append(state)

    def _territories_of(self, state: str | None) -> list[Territory]:
        return [t for t in pending.all_territories(self.session) if t.state == state]

    def _pending_among(self, among: list[Territory], levels: list[int]) -> list[Territory]:
        due = [territory for territory in among if pending.is_pending(self.session, territory)]
        return [territory for level in levels for territory in due if territory.level == level]

    def _note_skipped(self, state: str | None) -> None:
        self.report.skipped.append(state)
        self.session.progress.warn(
            f"{state or 'What is in no state'} is skipped and stays pending: a migration has yet "
            "to finish with it."
        )

    def _remove_orphans(self) -> None:
        session = self.session
        if not session.settings.geo_file_generation.orphan_cleanup_enabled:
            return
        listed = {}
        if self.state is None and self._is_audited:
            listed = cleanup.list_downloads(session.bucket)
        elif self._is_audited:
            for territory in self._in_scope():
                if territory.owner == (2, self.state):
                    listed = cleanup.list_downloads(session.bucket, territory)
        if listed or cleanup.is_due(session):
            cleanup.clean_up(self.publisher, listed, self.confirm_deletes)

    def _remove_forgotten(self) -> None:
        """After a restore, the bucket may have objects of ours that the ledger does not."""
        session = self.session
        if not (
            gate.may_have_forgotten_objects(session.dsp) or (self.is_forced and not self.state)
        ):
            return
        # A territory that is still pending may yet want them.
        if any(pending.is_pending(session, t) for t in pending.all_territories(session)):
            return
        if self.publisher.delete(audit.forgotten(session)):
            gate.note_no_forgotten_objects(session.dsp)


@contextmanager
def _failing_alone(report: Exported, state: str | None) -> Iterator[None]:
    """If one state is locked, or the store refuses something of it, the others go on."""
    try:
        yield
    except ClientError as error:
        report.failures.append(f"{state or 'No state'}: {first_line(error)}")
    except GuardError as error:
        report.failures.append(str(error))
        report.skipped.append(state)


def _take_down(publisher: Publisher, territory: Territory) -> None:
    if territory.takedown:
        with _failing_alone(publisher.report, territory.state):
            takedown.take_down(publisher, territory)


def _report_or_raise(publisher: Publisher) -> Exported:
    report, session = publisher.report, publisher.session
    problems = session.themes.problems
    if report.notes:
        session.progress.warn(
            _bullet_list("Notes on the files (the manifest has all):", report.notes)
        )
    if report.failures:
        lead = "Some downloads failed; their territories stay pending, and the rest were published:"
        raise ServiceError(_bullet_list(lead, problems + report.failures))
    if problems:
        raise ConfigError(*problems)
    return report


def _bullet_list(lead: str, lines: list[str]) -> str:
    distinct = list(dict.fromkeys(lines))
    shown = distinct[:_SHOWN]
    if len(distinct) > _SHOWN:
        shown.append(f"and {len(distinct) - _SHOWN:,} more")
    return "\n  - ".join([lead, *shown])
