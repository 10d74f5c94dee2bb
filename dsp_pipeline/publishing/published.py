"""What has been published, as the documents that describe it see it."""

from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from functools import cached_property

from psycopg.sql import SQL

from dsp_pipeline.portal.screening import PublicScreening
from dsp_pipeline.portal.signatures import signature
from dsp_pipeline.publishing import ledger, places, territories
from dsp_pipeline.publishing.keys import NO_MUNICIPALITY, NO_STATE, Owner, Territory
from dsp_pipeline.publishing.ledger import Entry
from dsp_pipeline.publishing.session import Session


class Published:
    def __init__(
        self, session: Session, outputs: Iterable[str], is_pending: Callable[[Territory], bool]
    ) -> None:
        """`outputs` are the names of those that are on. The others' objects are about to go."""
        self.session, self.is_pending = session, is_pending
        self.territories = {t.owner: t for t in territories.read_territories(session.dsp)}
        self._of_outputs = ledger.of_outputs(outputs)
        #: The entries of the country, the states, and the municipalities of the state at hand.
        #: Whoever writes or drops a document keeps them up to date.
        self.entries = session.ledger.read(self._of_outputs, SQL("level < 3"))
        #: These are the keys of documents that are no longer wanted, and are yet to be deleted.
        self.leaving: set[str] = set()

    def owners_in(self, state: str) -> list[Owner]:
        """Gives the state and its municipalities."""
        within = [t for t in self.territories.values() if (t.state or NO_STATE) == state]
        return [(2, state), *(t.owner for t in within if t.level == 3)]

    def turn_to(self, state: str) -> None:
        """Loads the entries of this state's municipalities in place of the last state's."""
        municipalities = ledger.owned_by(self.owners_in(state)[1:])
        self.entries = {key: entry for key, entry in self.entries.items() if entry.level < 3}
        self.entries |= self.session.ledger.read(self._of_outputs, municipalities)

    def stored(self, key: str) -> Entry | None:
        entry = self.entries.get(key)
        return entry if entry and entry.is_stored else None

    def linked(self, titled: Sequence[tuple[str, str]]) -> list[tuple[str, str]]:
        """Takes pairs of a key and a title, and keeps those that can be linked to."""
        return [(key, title) for key, title in titled if self.stored(key)]

    @cached_property
    def as_of(self) -> dict[Owner, str]:
        return places.read_as_of(self.session)

    @cached_property
    def statistics_computed_at(self) -> datetime | None:
        return places.statistics_computed_at(self.session)

    @cached_property
    def screening(self) -> PublicScreening:
        return places.public_screening(self.session)

    @cached_property
    def screening_versions(self) -> dict[str, str]:
        return places.read_screening_versions(self.session, self.screening)

    def screening_version_of(self, state: str) -> str | None:
        """Gives None unless the state has public results. They can change while no total does."""
        level_3_ids = [id for _, id in self.owners_in(state)[1:]]
        if state == NO_STATE:
            level_3_ids.append(NO_MUNICIPALITY)
        versions = self.screening_versions
        screened = [(id, versions[id]) for id in level_3_ids if id in versions]
        return signature(screened) if screened else None

    @cached_property
    def statistics(self) -> dict[Owner, places.Statistics]:
        return places.read_statistics(self.session) if self.statistics_computed_at else {}
