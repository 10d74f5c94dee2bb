"""Whether a territory's objects may differ from its rows. This takes no look at either."""

from functools import lru_cache

from dsp_pipeline.config.settings import Settings
from dsp_pipeline.portal import signatures
from dsp_pipeline.publishing import outputs, territories
from dsp_pipeline.publishing.keys import Territory
from dsp_pipeline.publishing.session import Session
from dsp_pipeline.publishing.themes import Themes

#: Each tick of the sensor asks for every territory's.
_signature = lru_cache(20_000)(signatures.signature)


def export_signature(settings: Settings, themes: Themes, territory: Territory) -> str:
    """Covers all that decides a territory's objects, besides the changes that raise its flag."""
    covering = tuple(
        (output.name, output.version)
        for output in outputs.of_rows(settings)
        if output.covers(territory)
    )
    in_place_of_flag = None if territory.is_real else territory.version
    return _signature(
        territory.key_prefix, territory.name, themes.signature, covering, in_place_of_flag
    )


def has_other_settings(session: Session, territory: Territory) -> bool:
    """Says whether its last export had other keys, outputs, themes, formats or columns."""
    return territory.signature != export_signature(session.settings, session.themes, territory)


def is_pending(session: Session, territory: Territory) -> bool:
    return territory.flagged or bool(territory.takedown) or has_other_settings(session, territory)


def all_territories(session: Session) -> list[Territory]:
    """Adds the territory of the rows that are in no state, if an output covers it."""
    found, stateless = territories.read_territories(session.dsp), territories.no_state(session.dsp)
    of_rows = outputs.of_rows(session.settings)
    if stateless.takedown or any(output.covers(stateless) for output in of_rows):
        found.append(stateless)
    return found


def distrust_those_with_other_settings(session: Session) -> None:
    """Call this before deleting what former settings wanted, since those may come back."""
    everywhere = [*territories.read_territories(session.dsp), territories.no_state(session.dsp)]
    territories.distrust(session.dsp, [t for t in everywhere if has_other_settings(session, t)])
