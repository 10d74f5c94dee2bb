"""The bucket's part of a withdrawal: no file may keep what is out, even if it cannot be rebuilt."""

from dsp_pipeline.config.settings import Settings
from dsp_pipeline.db.postgres import run
from dsp_pipeline.db.sql import fragment, statement
from dsp_pipeline.publishing import keys, manifest, records
from dsp_pipeline.publishing.catalogue import objects
from dsp_pipeline.publishing.catalogue import publish as catalogue
from dsp_pipeline.publishing.outputs.catalogue_keys import NO_STATE
from dsp_pipeline.publishing.changes import index as change_index
from dsp_pipeline.publishing.keys import Territory
from dsp_pipeline.publishing.steps import remove_change_files
from dsp_pipeline.publishing.session import (
    Session,
    lock_name,
    open_session,
    unsettled_states,
)
from dsp_pipeline.publishing.themes import follows_links
from dsp_pipeline.portal.territories import raise_flags
from dsp_pipeline.runtime.progress import Progress
from dsp_pipeline.runtime.scratch import scratch
from dsp_pipeline.withdrawal.request import Withdrawal


def flag_unlinked_themes(settings: Settings, progress: Progress) -> None:
    """The journal does not know in which files a theme with a filter of its own has put a row."""
    with open_session(settings, progress) as session:
        if not all(map(follows_links, session.themes.enabled)):
            raise_flags(
                session.dsp, [(t.level, t.id) for t in records.read_territories(session.dsp)]
            )


def take_down_stale_files(settings: Settings, progress: Progress, request: Withdrawal) -> int:
    """Call after a downloads run. Counts the files, which a later run builds again."""
    with open_session(settings, progress) as session:
        stale, removed = _stale_territories(session, request), 0
        for state, level in dict.fromkeys((t.state, t.level) for t in stale):
            among = [t for t in stale if (t.state, t.level) == (state, level)]
            with session.lock(lock_name(state, level)):
                removed += _take_down(session, among)
        unsound = change_index.unsound_states(session.dsp, session.bucket, audited=())
        with scratch(settings.geo_file_generation.staging_dir, progress) as folder:
            for state in unsound.union(t.id for t in stale if t.level == 2):
                remove_change_files(session, state, folder)
                records.distrust(session.dsp, _states(session, state))
            if removed:
                manifest.publish(session, folder)
            catalogue.publish(session, folder, objects.Tally())
        for warning in _other_copies(session):
            progress.warn(warning)
    return removed


def _states(session: Session, id: str) -> list[Territory]:
    return [t for t in records.read_territories(session.dsp) if (t.level, t.id) == (2, id)]


def _stale_territories(session: Session, request: Withdrawal) -> list[Territory]:
    everywhere, unsettled = records.read_territories(session.dsp), unsettled_states(session.geo)
    former = statement("withdrawal/select_former_territories", ids=request.ids)
    holding = {(level, id) for level, id in run(session.geo, former)}
    existing = {(t.level, t.id) for t in everywhere}
    if request.ids and not all(map(follows_links, session.themes.enabled)):
        holding |= existing
    holding |= {(2, t.state) for t in everywhere if (t.level, t.id) in holding and t.state}
    stale = [
        t
        for t in everywhere
        if ((t.level, t.id) in holding and (session.is_pending(t) or t.state in unsettled))
        or (request.columns and t.signature != session.signature(t))
    ]
    # A deleted territory's files stay until the cleanup. Only their records name them.
    gone = holding | records.territories_with_files(session.dsp) if request.columns else holding
    return stale + [
        Territory(level, id, "", None, "by-id/gone", True, "", None)
        for level, id in sorted(gone - existing)
    ]


def _take_down(session: Session, among: list[Territory]) -> int:
    raise_flags(session.dsp, [(t.level, t.id) for t in among if not t.flagged])
    stems, recorded = {t.stem for t in among}, records.read_files(session.dsp, among)
    listed = [key for key in session.objects(among) if keys.stem_of(key) in stems]
    # A renamed territory's files are recorded under its former name.
    files = sorted({*listed, *recorded})
    for key in files:
        session.bucket.delete(key)
    records.forget_files(session.dsp, files)
    owners = [(t.level, t.id) for t in among]
    owners += [(2, NO_STATE)] * any(t.level == 3 and t.state is None for t in among)
    exported = objects.read(session.dsp, fragment("is_exported AND {}", objects.owned_by(owners)))
    return len(files) + objects.delete(session, exported)


def _other_copies(session: Session) -> list[str]:
    bucket, warnings = session.bucket, []
    if (keeps := session.bucket.keeps_versions()) is not False:
        fact = "keeps" if keeps else "does not tell whether it keeps"
        warnings.append(
            f"The bucket {bucket.name} {fact} old versions of its objects. Those still hold what "
            "was withdrawn: delete them, or let a lifecycle rule expire them."
        )
    if not session.settings.geo_file_generation.orphan_cleanup_enabled:
        warnings.append(
            "geo-file-generation.orphan-cleanup-enabled is false, so the files of former names and "
            "themes stay, and may hold what was withdrawn. Turn it on and run `dsp run downloads`."
        )
    return warnings
