"""The site: a front page, and a page for each state and municipality."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from psycopg.sql import SQL

from dsp_pipeline.portal.signatures import signature
from dsp_pipeline.publishing import ledger, places
from dsp_pipeline.publishing.keys import COUNTRY, MANIFEST, NO_STATE
from dsp_pipeline.publishing.ledger import Entry
from dsp_pipeline.publishing.output import WITHDRAWALS, Groups
from dsp_pipeline.publishing.outputs import catalogue_keys as keys
from dsp_pipeline.publishing.outputs import statistics_csv
from dsp_pipeline.publishing.outputs.catalogue import CatalogueOutput
from dsp_pipeline.publishing.outputs.change_files.index import index_key
from dsp_pipeline.publishing.outputs.site import map_scripts, pages
from dsp_pipeline.publishing.outputs.site.maps import Maps
from dsp_pipeline.publishing.outputs.site.rendering import static_files
from dsp_pipeline.publishing.places import Place
from dsp_pipeline.publishing.plan import Wanted, from_bytes


class SitePages(CatalogueOutput):
    """Publishes the pages of the static site."""

    name = "site"
    prefixes = (keys.FRONT_PAGE, "site/")

    def of_country(self) -> Groups:
        if not self.has_begun:
            return
        shared = [
            self.document(key, COUNTRY, partial(bytes, content))
            for key, content in static_files().items()
        ]
        search = self.document(keys.SEARCH_INDEX, COUNTRY, pages.search_index, self._searchable())
        yield [*shared, search]
        further = {"manifest": MANIFEST}
        if self.published.statistics:
            further |= {f"statistics_{level}": key for level, key in statistics_csv.KEYS.items()}
        further["screening_guide"] = keys.SCREENING_GUIDE
        states = [state for state in self.states.values() if state.id != NO_STATE]
        yield [self._overview(self._country(), states, further)]

    def of_state(self, state_id: str) -> Groups:
        if not self.has_begun:
            return
        state, within = self.places_in(state_id)
        maps = self._maps()
        withdrawals = places.withdrawals_version(self.session)
        overlaps = {it.id: self._overlaps(it, maps[it.id], withdrawals) for it in within}
        yield [script for scripts in overlaps.values() for script in scripts]
        # A state's page and its municipalities' link to each other, so it first comes alone.
        if state_id != NO_STATE and not self.published.stored(keys.page(*state.owner)):
            yield [self._state_page(state, within)]
        yield [self._page(it, state, [*maps[it.id], *overlaps[it.id]]) for it in within]
        if state_id != NO_STATE:
            yield [self._state_page(state, within)]

    def _links(self, further: Mapping[str, str]) -> dict[str, str]:
        """Takes keys by the names of their texts, and keeps those that are stored."""
        links = {"catalog": keys.CATALOG, **further}
        return {name: key for name, key in links.items() if self.published.stored(key)}

    def _overview(self, place: Place, within: list[Place], further: Mapping[str, str]) -> Wanted:
        shown = [it for it in within if self.published.stored(keys.page(*it.owner))]
        key, links = keys.page(*place.owner), self._links(further)
        return self.document(key, place.owner, pages.overview_page, self.site, place, shown, links)

    def _state_page(self, state: Place, within: list[Place]) -> Wanted:
        summaries = [replace(place, files=[], changes=[]) for place in within]
        further = {"change_files": index_key(state.id), "screening": keys.screening_file(state.id)}
        return self._overview(state, summaries, further)

    def _page(self, place: Place, state: Place, scripts: list[Entry | Wanted]) -> Wanted:
        above = (state.id, state.name) if state.id != NO_STATE else None
        stored = filter(None, (self.published.stored(script.key) for script in scripts))
        checksums = {entry.key: entry.sha256 for entry in stored}
        inputs = self.site, place, above, checksums, self._links({})
        return self.document(keys.page(*place.owner), place.owner, pages.municipality_page, *inputs)

    def _country(self) -> Place:
        country = Place(0, "", self.site.title, statistics=self.totals(COUNTRY))
        country.as_of = self.published.as_of.get(COUNTRY)
        states = self.states.values()
        country.changes = places.country_changes(day for state in states for day in state.changes)
        for state in states:
            country.add(state.holdings, [state.data_date])
            # Here a file's `format` is its state's name, which the page lists it under.
            country.files += [it._replace(format=state.name) for it in self.dataset_files(state.id)]
        return country

    def _searchable(self) -> list[tuple[int, str, str, str | None]]:
        is_stored = SQL("etag <> '' AND damage IS DISTINCT FROM 'missing'")
        stored = set(self.session.ledger.keys(ledger.of_outputs([self.name]), is_stored))
        names = {id: state.name for id, state in self.states.items()}
        return [
            (t.level, t.id, t.name, names.get(t.state) if t.level == 3 and t.state else None)
            for t in self.published.territories.values()
            if keys.page(*t.owner) in stored
        ]

    def _maps(self) -> dict[str, list[Entry]]:
        """Gives the scripts of each municipality whose outlines are stored."""
        maps = defaultdict(list)
        for _, entry in sorted(self.published.entries.items()):
            if entry.output == Maps.name and entry.is_stored:
                outlines = keys.map_script(entry.territory_id, map_scripts.OUTLINES)
                if self.published.stored(outlines):
                    maps[entry.territory_id].append(entry)
        return maps

    def _overlaps(self, place: Place, its_map: list[Entry], withdrawals: str) -> list[Wanted]:
        """These are read from geo-target, so their digest is of what shows a change there."""
        totals = self.published.statistics.get(place.owner)
        if not (totals and its_map):
            return []
        rows = its_map[-1].rows
        shown = totals["version"], withdrawals, [entry.sha256 for entry in its_map]
        public = self.published.screening.columns
        read = partial(map_scripts.overlaps_script, self.session.geo, place.id, rows, public)
        return [
            Wanted(
                keys.map_script(place.id, f"overlaps-{number}"),
                place.owner,
                signature(self.settings_digest, shown),
                from_bytes(partial(read, number)),
                labels={WITHDRAWALS: withdrawals},
            )
            for number in range(map_scripts.count_parts(rows))
        ]
