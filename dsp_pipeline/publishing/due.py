"""What a downloads run would have to do."""

from dataclasses import dataclass, field

from dsp_pipeline.publishing import cleanup, manifest, records
from dsp_pipeline.publishing.catalogue import versions as catalogue_versions
from dsp_pipeline.publishing.catalogue.audit import sample_is_damaged
from dsp_pipeline.publishing.changes.index import unsound_states
from dsp_pipeline.publishing.keys import Territory
from dsp_pipeline.publishing.session import Session, lock_name, unsettled_states
from dsp_pipeline.portal import bookkeeping

#: Listing all objects takes long, so each call checks those of so many territories, in turn.
_AUDITED = 25


@dataclass(frozen=True)
class Due:
    #: The states that have pending municipalities.
    municipalities: list[str] = field(default_factory=list)
    #: The states that need a whole run, and the seconds until it may start. The longest overdue is
    #: first. None stands for a state that has never been built, or that has a damaged file.
    states: dict[str, float | None] = field(default_factory=dict)
    #: The states whose own files a run is building now.
    building: list[str] = field(default_factory=list)
    #: Pending too, but a migration has yet to finish with them.
    unsettled: list[str] = field(default_factory=list)
    #: Work that belongs to no state: orphans, manifest, catalogue, territories with no parent.
    elsewhere: bool = False


def find_due(session: Session, turn: int) -> Due:
    if not bookkeeping.are_current(session.geo, session.dsp):
        return Due(elsewhere=True)
    territories = records.read_territories(session.dsp)
    states = [territory.id for territory in territories if territory.level == 2]
    pending = [territory for territory in territories if session.is_pending(territory)]
    damaged = {t.state for t in _audit(session, territories, turn) if not session.is_pending(t)}
    unsound = unsound_states(session.dsp, session.bucket, audited=())
    damaged |= unsound.intersection(states).difference(t.id for t in pending if t.level == 2)
    anywhere = damaged | {territory.state for territory in pending}
    unsettled = unsettled_states(session.geo) if anywhere else set()
    ready = [state for state in states if state not in unsettled]

    at_level = {level: {t.state for t in pending if t.level == level} for level in (2, 3)}
    waits = records.state_waits(session.dsp, session.settings.pipeline.min_export_interval_seconds)
    # An earlier release kept no record of its builds.
    waits = {t.id: 0.0 for t in territories if t.level == 2 and t.signature} | waits
    whole = sorted((s for s in ready if s in at_level[2] | damaged), key=lambda s: waits.get(s, 0))
    held = session.databases.locks(session.dsp).held([lock_name(state, 2) for state in states])
    cleaning = session.settings.geo_file_generation.orphan_cleanup_enabled
    return Due(
        municipalities=[state for state in ready if state in at_level[3]],
        states={state: None if state in damaged else waits.get(state) for state in whole},
        building=[state for state in states if lock_name(state, 2) in held],
        unsettled=[state for state in states if state in anywhere & unsettled],
        elsewhere=bool(anywhere - unsettled - set(states))
        or bool(unsound.difference(states))
        or (not anywhere and not manifest.is_current(session))
        or (not anywhere and cleaning and cleanup.is_due(session, territories))
        or not catalogue_versions.is_current(session)
        or (session.settings.pipeline.catalogue and sample_is_damaged(session, turn)),
    )


def _audit(session: Session, territories: list[Territory], turn: int) -> list[Territory]:
    """Those with a damaged file, among some whose keys lie side by side."""
    ordered = sorted(territories, key=lambda territory: f"{territory.stem}_")
    starts = range(0, len(ordered), _AUDITED)
    audited = ordered[starts[turn % len(starts)] :][:_AUDITED] if starts else []
    return session.damaged(audited, session.objects(audited, offered=True))
