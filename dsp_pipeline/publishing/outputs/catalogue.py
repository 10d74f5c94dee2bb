"""What the site's pages and the STAC documents have in common."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

from psycopg.sql import Identifier

from dsp_pipeline.config.settings import Settings
from dsp_pipeline.db.introspection import has_rows
from dsp_pipeline.db.sql import TRUE, fragment
from dsp_pipeline.portal.signatures import signature
from dsp_pipeline.portal.statistics import facts_signature
from dsp_pipeline.publishing import places
from dsp_pipeline.publishing.keys import NO_STATE, Owner
from dsp_pipeline.publishing.ledger import Entry
from dsp_pipeline.publishing.output import DocumentOutput
from dsp_pipeline.publishing.outputs import catalogue_keys
from dsp_pipeline.publishing.outputs.site.rendering import Site
from dsp_pipeline.publishing.places import DATASET, DataFile, Holding, Place
from dsp_pipeline.publishing.plan import Wanted, from_bytes
from dsp_pipeline.publishing.report import DOWNLOADS
from dsp_pipeline.publishing.session import Session
from dsp_pipeline.publishing.themes import known_formats


@cache
def _code_digest() -> str:
    """After an upgrade, every document is made again, and those that differ are uploaded."""
    files = sorted(Path(__file__).parent.rglob("*.*"))
    contents = (file.read_bytes() for file in files if file.suffix != ".pyc")
    return hashlib.sha256(b"".join(contents)).hexdigest()


def _settings_digest(session: Session) -> str:
    settings, themes = session.settings, session.themes
    return signature(
        _code_digest(),
        settings.pipeline.publisher.model_dump(),
        settings.kpis.units,
        settings.kpis.area_unit_of_measurement,
        settings.pipeline.min_overlap_square_metres,
        bool(settings.pipeline.statistics_filter),
        settings.pipeline.statistics_filter_label,
        places.public_screening(session).labels,
        facts_signature(settings, [table.theme.table for table in themes.tables]),
        themes.signature,
        [(table.theme.code, table.theme.name, table.theme.formats) for table in themes.tables],
    )


class CatalogueOutput(DocumentOutput):
    @classmethod
    def is_on(cls, settings: Settings) -> bool:
        return settings.pipeline.catalogue

    @classmethod
    def depends_on(cls, session: Session) -> object:
        return (
            _settings_digest(session),
            places.withdrawals_version(session),
            places.themes_with_files(session),
            list(places.read_as_of(session).items()),
        )

    @cached_property
    def has_begun(self) -> bool:
        """There is no catalogue until the downloads job has exported a territory for it."""
        return has_rows(self.session.dsp, Identifier("dsp_pipeline", "catalogue_territory"))

    @cached_property
    def site(self) -> Site:
        return Site(self.session.settings, self.session.themes)

    @cached_property
    def settings_digest(self) -> str:
        return _settings_digest(self.session)

    def document(
        self, key: str, owner: Owner, render: Callable[..., bytes], *inputs: Any
    ) -> Wanted:
        """`render` must depend on nothing but the site and the inputs that it is given."""
        digest = signature(self.settings_digest, [it for it in inputs if it is not self.site])
        return Wanted(key, owner, digest, from_bytes(partial(render, *inputs)))

    def totals(self, owner: Owner) -> places.Statistics | None:
        totals = self.published.statistics.get(owner)
        return totals and {name: it for name, it in totals.items() if name != "version"}

    @cached_property
    def states(self) -> dict[str, Place]:
        """Gives each state by its id, without its files. "No state" is the last."""
        states = {place.id: place for place in places.read_places(self.session, 2, TRUE)}
        states[NO_STATE] = Place(2, NO_STATE, self.site.texts["no_state"])
        holdings = places.read_holdings(self.session)
        for id, state in states.items():
            state.add(holdings[id])
            state.statistics = self.totals(state.owner)
            state.as_of = self.published.as_of.get(state.owner)
        return states

    def places_in(self, state_id: str) -> tuple[Place, list[Place]]:
        """Gives a state and its municipalities that have been exported, with their files."""
        published, state = self.published, replace(self.states[state_id], files=[])
        in_state = fragment("coalesce(parent_id, '') = {}", state_id)
        found = places.read_places(self.session, 3, in_state)
        within = [place for place in found if place.owner in published.territories]
        downloads = defaultdict(list)
        for entry in published.entries.values():
            if entry.output == DOWNLOADS and entry.is_stored and entry.sha256:
                downloads[entry.owner].append(entry)
        for place in [state, *within]:
            place.files += self._downloads(place, downloads[place.owner])
            place.statistics = self.totals(place.owner)
            place.as_of = published.as_of.get(place.owner)
        if state_id != NO_STATE:
            state.files += list(self.dataset_files(state_id, state.files))
        return state, within

    def _downloads(self, place: Place, entries: list[Entry]) -> Iterator[DataFile]:
        territory = self.published.territories.get(place.owner)
        if not territory:
            return
        by_key = {entry.key: entry for entry in entries}
        # One that has been renamed has the files of its former name until it is exported.
        former = {}
        if self.published.is_pending(territory):
            former = {(entry.theme, entry.details["format"]): entry for entry in entries}
        for theme, table in self.site.tables.items():
            for format in known_formats(table.theme):
                entry = by_key.get(territory.key(format, theme)) or former.get((theme, format))
                if entry:
                    date = entry.details["data_date"]
                    yield _data_file(entry, theme, format)._replace(
                        crs=entry.details["crs"],
                        extent=entry.details["extent"]
                        and list(map(float, entry.details["extent"])),
                        data_date=datetime.fromisoformat(date) if date else None,
                    )

    def dataset_files(self, state: str, downloads: Sequence[DataFile] = ()) -> Iterator[DataFile]:
        """Gives the state's files of the national dataset. Its downloads have the same rows."""
        for theme, table in self.site.tables.items():
            if entry := self.published.stored(catalogue_keys.dataset_file(theme, state)):
                crs = table.layer.crs.definition
                alike: list[DataFile | Holding] = [*downloads, *self.states[state].holdings]
                extents = (it.extent for it in alike if (it.theme, it.crs) == (theme, crs))
                dates = (it.data_date for it in downloads if it.theme == theme)
                yield _data_file(entry, theme, DATASET)._replace(
                    crs=crs, extent=next(extents, None), data_date=next(dates, None)
                )


def _data_file(entry: Entry, theme: str, format: str) -> DataFile:
    return DataFile(
        entry.key, theme, format, entry.rows, entry.bytes, entry.sha256, entry.generated_at
    )
