"""What a downloads run would have to do. The sensor asks this at each tick."""

from dataclasses import dataclass, field

from dsp_pipeline.portal import gate, pairing, takedowns
from dsp_pipeline.publishing import audit, cleanup, documents, pending, territories
from dsp_pipeline.publishing.keys import COUNTRY, Territory
from dsp_pipeline.publishing.ledger import Entries
from dsp_pipeline.publishing.session import Session, lock_name, states_being_migrated

#: Listing all objects takes long, so each call checks those of so many territories, in turn.
_AUDITED = 25


@dataclass(frozen=True)
class Due:
    #: The states that have pending municipalities.
    municipalities: list[str] = field(default_factory=list)
    #: The states that need a whole run, and the seconds until it may start. The longest overdue is
    #: first. None stands for a state that has a damaged file.
    states: dict[str, float | None] = field(default_factory=dict)
    #: The states whose own files a run is building now.
    building: list[str] = field(default_factory=list)
    #: The states that are pending too, but that a migration has yet to finish with.
    migrating: list[str] = field(default_factory=list)
    #: Whether there is work that belongs to no state, such as orphans and the manifest.
    elsewhere: bool = False

    @property
    def is_nothing(self) -> bool:
        return self == Due()


def find_due(session: Session, turn: int) -> Due:
    if not pairing.compare(session.geo, session.dsp, session.bucket).is_in_step:
        return Due(elsewhere=True)
    gate.require_mended(session.geo)
    everywhere = pending.all_territories(session)
    states = [t.id for t in everywhere if t.level == 2 and t.is_real]
    waiting = [t for t in everywhere if pending.is_pending(session, t)]
    findings = audit.survey(session, _sample(everywhere, turn), of_country=True)
    damaged = _damaged_states(session, everywhere, findings)
    with_work = damaged | {territory.state for territory in waiting}
    migrating = states_being_migrated(session.geo) if with_work else set()
    ready = [state for state in states if state not in migrating]

    waits = territories.state_waits(
        session.dsp, session.settings.pipeline.min_export_interval_seconds
    )
    whole = damaged | {t.state for t in waiting if t.level == 2}
    in_turn = sorted((state for state in ready if state in whole), key=lambda it: waits.get(it, 0))
    with_municipalities = {t.state for t in waiting if t.level == 3}
    held = session.databases.locks(session.dsp).held([lock_name(state, 2) for state in states])
    has_stateless_work = None in with_work - migrating and (
        None in damaged | with_municipalities or not with_work.intersection(ready)
    )
    return Due(
        municipalities=[state for state in ready if state in with_municipalities],
        states={state: None if state in damaged else waits.get(state, 0) for state in in_turn},
        building=[state for state in states if lock_name(state, 2) in held],
        migrating=[state for state in states if state in with_work & migrating],
        elsewhere=has_stateless_work
        or any(entry.owner == COUNTRY for entry in findings.values())
        or documents.are_due(session)
        or (not with_work and _has_housekeeping(session)),
    )


def _sample(everywhere: list[Territory], turn: int) -> list[Territory]:
    """Gives some territories whose keys lie side by side."""
    ordered = sorted(everywhere, key=lambda territory: f"{territory.key_prefix}_")
    starts = range(0, len(ordered), _AUDITED)
    start = starts[turn % len(starts)] if starts else 0
    return ordered[start : start + _AUDITED]


def _damaged_states(
    session: Session, everywhere: list[Territory], findings: Entries
) -> set[str | None]:
    """A pending territory is left out, since a run may be writing its objects."""
    owners = {entry.owner for entry in findings.values()}
    hurt = [t for t in everywhere if t.owner in owners] + audit.damaged(session, everywhere, {})
    return {territory.state for territory in hurt if not pending.is_pending(session, territory)}


def _has_housekeeping(session: Session) -> bool:
    is_cleaning = session.settings.geo_file_generation.orphan_cleanup_enabled
    return (
        (is_cleaning and cleanup.is_due(session))
        or bool(takedowns.read(session.dsp))
        or gate.may_have_forgotten_objects(session.dsp)
    )
