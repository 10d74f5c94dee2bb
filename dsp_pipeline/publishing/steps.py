"""The downloads job: municipalities first, then states, cleanup, manifest and catalogue."""

import time
from pathlib import Path

from dsp_pipeline.config.settings import Settings
from dsp_pipeline.db.snapshot import open_snapshot
from dsp_pipeline.publishing import cleanup, manifest, records, unrecorded
from dsp_pipeline.publishing.catalogue import audit
from dsp_pipeline.publishing.catalogue import publish as catalogue
from dsp_pipeline.publishing.catalogue.objects import COUNTRY
from dsp_pipeline.publishing.changes import index as change_index
from dsp_pipeline.publishing.export import Exported, StateExport
from dsp_pipeline.publishing.keys import Territory
from dsp_pipeline.publishing.session import (
    Session,
    lock_name,
    open_session,
    unsettled_states,
)
from dsp_pipeline.errors import ConfigError, GuardError, ServiceError
from dsp_pipeline.portal.territories import raise_flags, save_own_filters
from dsp_pipeline.runtime.progress import Progress
from dsp_pipeline.runtime.scratch import scratch
from dsp_pipeline.storage.bucket import Stored

_SHOWN = 10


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
    """With no state: all that is pending. With one: all of that state, unless `only_pending`.

    `deep` does for every territory what naming a state does for that state's.
    `municipalities_only` leaves the states' own files pending, and does not look for damaged files.
    """
    forced = deep or (bool(state) and not only_pending)
    with (
        open_session(settings, progress) as session,
        scratch(settings.geo_file_generation.staging_dir, progress) as folder,
    ):
        job = _Job(session, folder, forced, confirm_deletes, auditing=not municipalities_only)
        exported = job.exported
        for warning in session.themes.warnings:
            progress.warn(warning)
        save_own_filters(
            session.dsp, session.themes.own_filters, keep=bool(session.themes.problems)
        )
        strays = job.audit_catalogue(state)
        everywhere = records.read_territories(session.dsp)
        among = [territory for territory in everywhere if state in (None, territory.state)]
        if municipalities_only:
            among = [territory for territory in among if territory.level == 3]
            objects = session.objects(job.audited(among), offered=True)
        else:
            objects = session.objects(among if state else None)
        due = job.due(among, objects)
        settled = [each for each in dict.fromkeys(t.state for t in due) if job.export(each, 3)]
        if not municipalities_only:
            if exported.uploaded or exported.removed:
                job.describe()
            for each in filter(None, settled):
                job.export(each, 2)
        cleaning = settings.geo_file_generation.orphan_cleanup_enabled
        if cleaning and (objects or cleanup.is_due(session, everywhere)):
            try:
                exported.removed += cleanup.clean_up(session, objects, confirm_deletes)
            except GuardError as error:
                exported.failures.append(str(error))
        cleanup.remove_unkept_statistics(session)
        if not exported.failures and state is None:
            states = {territory.id for territory in everywhere if territory.level == 2}
            if cleaning:
                unrecorded.remove(session, states, folder)
            job.close_change_files(keep=states)
        job.describe()
        for key in strays if cleaning and not exported.failures else ():
            exported.catalogue.removed += catalogue.delete_stray(session, key)
    if exported.notes:
        progress.warn(_some("Notes on the files (the manifest has all):", exported.notes))
    if exported.failures:
        lead = "Some downloads failed; their territories stay pending, and the rest were published:"
        raise ServiceError(_some(lead, session.themes.problems + exported.failures))
    if session.themes.problems:
        raise ConfigError(*session.themes.problems)
    return exported


def remove_change_files(session: Session, state: str, scratch: Path) -> None:
    with session.lock(lock_name(state, 2)):
        change_index.close(session.dsp, state)
        change_index.publish(session.dsp, session.bucket, state, scratch)


def _some(lead: str, lines: list[str]) -> str:
    more = [f"and {len(lines) - _SHOWN:,} more"] if len(lines) > _SHOWN else []
    return "\n  - ".join([lead, *lines[:_SHOWN], *more])


class _Job:
    def __init__(
        self,
        session: Session,
        folder: Path,
        forced: bool,
        confirm_deletes: bool,
        auditing: bool,
    ) -> None:
        self._session, self._folder, self._confirm_deletes = session, folder, confirm_deletes
        self._forced, self._auditing = forced, auditing
        self.exported = Exported(formats=sorted({format for format, _ in session.themes.files}))

    def audit_catalogue(self, state: str | None) -> list[str]:
        """Has what is damaged written again, and gives the objects that have no record."""
        session, strays = self._session, []
        if session.settings.pipeline.catalogue:
            everywhere = records.read_territories(session.dsp)
            is_idle = not any(session.is_pending(t) for t in everywhere if t.level == 3)
            # The sensor's runs for an edit do not wait for a listing of the whole catalogue.
            if self._forced or (state is None and (self._auditing or is_idle)):
                among = [t for t in everywhere if self._forced and state in (None, t.state)]
                read_back = {(t.level, t.id) for t in among} | (
                    {COUNTRY} if self._forced else set()
                )
                strays = audit.mark_damaged(session, read_back)
            audit.make_incomplete_pending(session)
        return strays

    def describe(self) -> None:
        """Has the manifest and the catalogue say what the bucket holds now."""
        manifest.publish(self._session, self._folder)
        catalogue.publish(self._session, self._folder, self.exported.catalogue)

    def audited(self, among: list[Territory]) -> list[Territory]:
        """Those to check for damaged files. No state's run would mend one that has no parent."""
        return [territory for territory in among if self._auditing or territory.state is None]

    def due(self, among: list[Territory], objects: dict[str, Stored]) -> list[Territory]:
        session = self._session
        damaged = set(session.damaged(self.audited(among), objects))
        return [t for t in among if self._forced or t in damaged or session.is_pending(t)]

    def export(self, state: str | None, level: int) -> bool:
        """A state's municipalities, or its own files. Says whether it could be tried."""
        try:
            with self._session.lock(lock_name(state, level)):
                return self._export(state, level)
        except GuardError as error:
            self.exported.failures.append(str(error))
            return False

    def _in_state(self, state: str | None) -> list[Territory]:
        return [t for t in records.read_territories(self._session.dsp) if t.state == state]

    def _export(self, state: str | None, level: int) -> bool:
        session, exported, started = self._session, self.exported, time.monotonic()
        among = [territory for territory in self._in_state(state) if territory.level == level]
        audited = self.audited(among)
        objects = session.objects(audited, offered=True)
        # The flags become the record of what is due, so that a failure leaves it pending.
        raise_flags(session.dsp, [(level, t.id) for t in self.due(among, objects) if not t.flagged])
        # Versions are read before the snapshot: a change after this leaves its territory flagged.
        in_state = self._in_state(state)
        flagged = [t for t in in_state if t.flagged and t.level == level]
        if not flagged:
            return True
        if {territory.stem for territory in flagged} - {territory.stem for territory in audited}:
            objects = session.objects(flagged, offered=True)
        if self._forced:
            self._forget_broken(flagged, objects)
        trusted = in_state if level == 2 and not self._forced else []
        versions = {t.id: t.version for t in trusted if t.level == 3}
        server = session.databases.server("geo-target")
        with open_snapshot(server, session.tables_read()) as snapshot:
            if state in unsettled_states(snapshot.connection):
                session.progress.warn(
                    f"{state} is skipped and stays pending: a migration has yet to finish with it."
                )
                return False
            StateExport(
                session, snapshot, objects, self._folder, exported, self._confirm_deletes
            ).run(flagged, versions)
        if state and level == 2:
            records.save_state_build(session.dsp, state, time.monotonic() - started)
        if state and state not in exported.states:
            exported.states.append(state)
        exported.notes += [
            f"{t.name} ({t.id}) has an empty or shared slug; its files are under {t.stem}"
            for t in flagged
            if t.is_by_id
        ]
        return True

    def _forget_broken(self, among: list[Territory], objects: dict[str, Stored]) -> None:
        """An ETag does not show a file that was damaged on its way in, or was never whole."""
        session = self._session
        files = records.read_files(session.dsp, among).values()
        broken = [
            f.key for f in files if objects.get(f.key) == f.stored and not session.holds_whole(f)
        ]
        records.forget_files(session.dsp, broken)
        for state in (territory.id for territory in among if territory.level == 2):
            for file in change_index.read_files(session.dsp, state):
                if session.bucket.head(file.key) and session.bucket.sha256(file.key) != file.sha256:
                    # It is never written again: the index will begin after it.
                    session.bucket.delete(file.key)

    def close_change_files(self, keep: set[str]) -> None:
        """Those of the states that no longer exist."""
        session = self._session
        indexes = change_index.read_indexes(session.dsp)
        folders = set(session.bucket.folders("changes/")) if indexes else set()
        for state, index in indexes.items():
            if state not in keep and (index.etag != "" or index.folder in folders):
                remove_change_files(session, state, self._folder)
