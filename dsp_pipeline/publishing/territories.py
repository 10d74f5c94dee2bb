"""The territories on dsp-db, and the record of their last export."""

from collections.abc import Sequence

from dsp_pipeline.db.postgres import Connection, one, run, value
from dsp_pipeline.db.sql import statement
from dsp_pipeline.portal.tables import dsp_table
from dsp_pipeline.portal.territories import raise_flags
from dsp_pipeline.publishing.keys import NO_STATE, Territory, name_territories

#: A state's own files may take this share of one worker's time.
_MAX_BUILD_PERCENT = 20


def read_territories(dsp: Connection) -> list[Territory]:
    """Gives level 2 before level 3, each in the order of its ids."""
    return name_territories(run(dsp, statement("publishing/select_territories")))


def no_state(dsp: Connection) -> Territory:
    """Gives the stand-in territory of the rows that are in no state."""
    found = one(dsp, statement("publishing/select_no_state"))
    return Territory(
        level=2,
        id=NO_STATE,
        name="the rows in no state",
        state=None,
        key_prefix="",
        flagged=False,
        version=found.version,
        signature=found.signature,
        takedown=found.takedown,
    )


def make_pending(dsp: Connection, territories: Sequence[Territory]) -> None:
    """The flags become the record of what is due, so that a failure leaves it pending."""
    raise_flags(dsp, [t.owner for t in territories if t.is_real and not t.flagged])
    if stateless := [territory for territory in territories if not territory.is_real]:
        distrust(dsp, stateless)


def complete(dsp: Connection, territory: Territory, signature: str) -> str | None:
    """Clears the flag unless the row has changed since it was read. Then gives its new version."""
    query = statement(
        "publishing/complete_territory",
        table=dsp_table(f"territory_level_{territory.level}"),
        level=territory.level,
        id=territory.id,
        version=territory.version,
        signature=signature,
        takedown=territory.takedown,
    )
    version: str | None = value(dsp, query)
    return version


def distrust(dsp: Connection, territories: Sequence[Territory]) -> None:
    """Makes them pending under any settings."""
    levels, ids = [t.level for t in territories], [t.id for t in territories]
    run(dsp, statement("publishing/distrust_territories", levels=levels, ids=ids))


def save_state_build(dsp: Connection, state: str, seconds: float) -> None:
    run(dsp, statement("publishing/save_state_build", id=state, seconds=seconds))


def state_waits(dsp: Connection, interval: int) -> dict[str, float]:
    """Gives the seconds until each state that has been built is due again, below zero if it is."""
    rest = 100 / _MAX_BUILD_PERCENT - 1
    query = statement("publishing/select_state_waits", interval=interval, rest=rest)
    return dict(run(dsp, query).fetchall())
