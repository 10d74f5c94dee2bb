"""The site: a front page, and a page for each state and each municipality with data."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property, lru_cache, partial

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
from dsp_pipeline.publishing.outputs.site import map_scripts, pages, place_names
from dsp_pipeline.publishing.outputs.site.maps import Maps
from dsp_pipeline.publishing.outputs.site.place_names import PlaceName
from dsp_pipeline.publishing.outputs.site.rendering import static_files
from dsp_pipeline.publishing.outputs.site.search_index import SearchIndex
from dsp_pipeline.publishing.places import Place
from dsp_pipeline.publishing.plan import Wanted, from_bytes


class SitePages(CatalogueOutput):
    """Publishes the pages of the static site."""

    name = "site"
    prefixes = (keys.FRONT_PAGE, "site/")

    def of_country(self) -> Groups:
        if not self.has_begun:
            return
        yield [
            self.document(key, COUNTRY, partial(bytes, content))
            for key, content in static_files().items()
        ]
        stored = self._stored_keys()
        known = self.published.territories.values()
        with_page = {t.owner for t in known if keys.page(*t.owner) in stored}
        with_map = [
            id
            for level, id in with_page
            if level == 3 and keys.map_script(id, map_scripts.OUTLINES) in stored
        ]
        yield from SearchIndex(self.published, with_map, self.settings_digest).groups()
        names = [PlaceName(t.level, t.id, t.name, t.state, t.owner in with_page) for t in known]
        yield [self.document(keys.PLACES, COUNTRY, place_names.names_script, names)]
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
        shown = [place for place in within if self._has_page(place)]
        maps = self._maps()
        withdrawals = places.withdrawals_version(self.session)
        overlaps = {it.id: self._overlaps(it, maps[it.id], withdrawals) for it in shown}
        yield [script for scripts in overlaps.values() for script in scripts]
        # A state's page and its municipalities' link to each other, so it first comes alone.
        if state_id != NO_STATE and not self.published.stored(keys.page(*state.owner)):
            yield [self._state_page(state, within)]
        yield [self._page(it, state, [*maps[it.id], *overlaps[it.id]]) for it in shown]
        if state_id != NO_STATE:
            yield [self._state_page(state, within)]

    def _has_page(self, place: Place) -> bool:
        """A municipality with nothing to show has none, unless a theme's mistake may hide it."""
        if place.level < 3 or place.rows or place.files or place.changes:
            return True
        return bool(self.session.themes.broken and self.published.stored(keys.page(*place.owner)))

    def _links(self, further: Mapping[str, str]) -> dict[str, str]:
        """Takes keys by the names of their texts, and keeps those that are stored."""
        links = {"catalog": keys.CATALOG, **further}
        return {name: key for name, key in links.items() if self.published.stored(key)}

    def _overview(self, place: Place, within: list[Place], further: Mapping[str, str]) -> Wanted:
        with_page = filter(self._has_page, within)
        linked = [it.id for it in with_page if self.published.stored(keys.page(*it.owner))]
        summaries = [replace(it, files=[], changes=[]) for it in within]
        inputs = self.site, place, summaries, linked, self._links(further)
        return self.document(keys.page(*place.owner), place.owner, pages.overview_page, *inputs)

    def _state_page(self, state: Place, within: list[Place]) -> Wanted:
        further = {"change_files": index_key(state.id), "screening": keys.screening_file(state.id)}
        return self._overview(state, within, further)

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

    def _stored_keys(self) -> set[str]:
        """Gives those of the pages and the outlines that the bucket has, and is to keep."""
        is_stored = SQL("etag <> '' AND damage IS DISTINCT FROM 'missing'")
        is_page_or_map = SQL("(key LIKE '%.html' OR key LIKE '%.outlines.js')")
        of_site = ledger.of_outputs([self.name, Maps.name])
        stored = self.session.ledger.keys(of_site, is_stored, is_page_or_map)
        return set(stored) - self.published.leaving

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
        parts = max(1, sum(map_scripts.DETAILS in keys.part_of(it.key) for it in its_map))
        shown = (
            totals["version"],
            totals["is_lagging"],
            self.published.screening_versions.get(place.id),
            withdrawals,
            [entry.sha256 for entry in its_map],
        )
        return [
            Wanted(
                keys.map_script(place.id, f"{map_scripts.OVERLAPS}-{number}"),
                place.owner,
                signature(self.settings_digest, shown),
                from_bytes(partial(self._overlaps_script, place.id, number, parts)),
                labels={WITHDRAWALS: withdrawals},
            )
            for number in range(parts)
        ]

    def _overlaps_script(self, level_3_id: str, number: int, parts: int) -> bytes:
        ids = self._ids_by_part(level_3_id, parts)[number]
        geo, public = self.session.geo, self.published.screening
        return map_scripts.overlaps_script(geo, level_3_id, ids, public)

    @cached_property
    def _ids_by_part(self) -> Callable[[str, int], Mapping[int, list[str]]]:
        """A municipality's parts are written in a row, so its ids are read once."""
        return lru_cache(1)(partial(map_scripts.ids_by_part, self.session.geo))
