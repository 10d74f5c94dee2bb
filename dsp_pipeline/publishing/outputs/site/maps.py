"""A municipality's map, and the record of what the pages show of each territory."""

import json
from collections.abc import Iterator
from functools import cached_property, partial
from typing import NamedTuple

import psycopg
from psycopg.sql import SQL, Composable, Identifier

from dsp_pipeline.config.settings import Settings
from dsp_pipeline.db.postgres import one, run, values
from dsp_pipeline.db.sql import TRUE, fragment, statement, value_rows
from dsp_pipeline.portal.signatures import signature
from dsp_pipeline.portal.tables import PROPERTIES
from dsp_pipeline.publishing import ledger
from dsp_pipeline.publishing.apply import Publisher
from dsp_pipeline.publishing.keys import Owner, Territory
from dsp_pipeline.publishing.ledger import Entries, Entry
from dsp_pipeline.publishing.output import RowOutput
from dsp_pipeline.publishing.outputs import catalogue_keys as keys
from dsp_pipeline.publishing.outputs.site import map_scripts
from dsp_pipeline.publishing.outputs.site.map_scripts import MunicipalMap
from dsp_pipeline.publishing.places import Holding
from dsp_pipeline.publishing.plan import Wanted, as_stored, from_bytes
from dsp_pipeline.publishing.session import Session
from dsp_pipeline.publishing.themes import ThemeTable, follows_links

_DAYS_OF_CHANGES = 30


class Border(NamedTuple):
    #: An SVG path.
    path: str | None = None
    box: list[float] | None = None
    digest: str | None = None


class Maps(RowOutput):
    """Publishes the data of the site's maps: each municipality's outlines and attributes."""

    name = "maps"
    prefixes = ("site/",)
    version = 3
    _last_map: MunicipalMap | None = None

    @classmethod
    def is_on(cls, settings: Settings) -> bool:
        return settings.pipeline.catalogue

    @classmethod
    def covers(cls, territory: Territory) -> bool:
        """Only a municipality has a map, but the pages need a record of each territory."""
        return True

    @classmethod
    def forget_removed(cls, session: Session) -> None:
        gone: Composable = TRUE
        if cls.is_on(session.settings):
            gone = statement("publishing/is_ownerless", id=Identifier("id"))
        run(session.dsp, fragment("DELETE FROM dsp_pipeline.catalogue_territory WHERE {}", gone))

    def keeps(self, entry: Entry) -> bool:
        return self._keeps_old_maps

    @property
    def _keeps_old_maps(self) -> bool:
        """The maps stay while the theme of the properties has a mistake in it."""
        return bool(self.session.themes.broken) and not self.session.themes.properties

    def wanted(self, territory: Territory, entries: Entries) -> Iterator[Wanted]:
        table = self.session.themes.properties
        if territory.level != 3 or not table:
            return
        contents = self.rows.contents(territory, table)
        if not contents.rows:
            return
        border = self._borders.get(territory.owner, Border())
        batch = self.session.settings.batch
        has_border = 3 not in batch.admin_unit.levels_without_borders
        hidden = list(batch.area_of_interest.stand_in_dates) if batch.area_of_interest else []
        themes = [it for it in self.session.themes.tables if it.is_drawn_with_property]
        digest = signature(
            self.version,
            table.signature,
            table.file_digest(contents),
            has_border and border.digest,
            hidden,
            [(it.theme.code, it.file_digest(self.rows.contents(territory, it))) for it in themes],
        )
        # The outlines are written last, so they show that no part is lacking.
        has_outlines = keys.map_script(territory.id, map_scripts.OUTLINES) in entries
        if has_outlines and all(it.is_intact and it.digest == digest for it in entries.values()):
            yield from map(as_stored, entries.values())
            return
        with self.rows.snapshot.recovering():
            for part, script in self._map_of(territory, table).scripts(themes, hidden, has_border):
                key = keys.map_script(territory.id, part)
                write = from_bytes(partial(bytes, script), contents.rows)
                yield Wanted(key, territory.owner, digest, write)

    def _map_of(self, territory: Territory, table: ThemeTable) -> MunicipalMap:
        """A run asks twice in a row for each: for its record, and then for its scripts."""
        if not (self._last_map and self._last_map.id == territory.id):
            self._last_map = MunicipalMap(self.rows.geo, table, territory.id)
        return self._last_map

    def _fingerprints(self, territory: Territory) -> list[int]:
        """A map that cannot be made again stays, and so do the fingerprints that lead to it."""
        table = self.session.themes.properties
        if territory.level != 3:
            return []
        if self._keeps_old_maps:
            return self._saved_fingerprints(territory)
        if not table or not self.rows.contents(territory, table).rows:
            return []
        try:
            with self.rows.snapshot.recovering():
                return self._map_of(territory, table).fingerprints
        except psycopg.InternalError:
            # PostGIS cannot draw them. The map fails with this error, and the downloads go on.
            return self._saved_fingerprints(territory)

    def _saved_fingerprints(self, territory: Territory) -> list[int]:
        query = statement("publishing/outputs/site/select_fingerprints", id=territory.id)
        return values(self.session.dsp, query)

    def prepare(self, territory: Territory, publisher: Publisher) -> None:
        border = self._borders.get(territory.owner, Border())
        changes = self._changes.get(territory.owner, [])
        holdings = [holding._asdict() for holding in self._holdings(territory)]
        row = (
            territory.level,
            territory.id,
            border.path,
            border.box,
            json.dumps(changes),
            max((str(day) for day, *_ in changes), default=None),
            json.dumps(holdings),
            self._fingerprints(territory),
        )
        query = statement("publishing/outputs/site/save_territory", row=value_rows([row]))
        run(self.session.dsp, query)

    def _holdings(self, territory: Territory) -> Iterator[Holding]:
        """A state has none of its own. "No state" has the rows that are in no municipality."""
        if territory.level == 2 and territory.is_real:
            return
        for table in self.session.themes.tables:
            held = self.rows.cache.read(self.rows.geo, table, [territory.id])
            if held.rows:
                day = held.data_date.date().isoformat() if held.data_date else None
                extent = held.extent and self._narrowest(table, territory, held.extent)
                yield Holding(table.theme.code, held.rows, day, table.layer.crs.definition, extent)

    def _narrowest(
        self, table: ThemeTable, territory: Territory, extent: list[float]
    ) -> list[float]:
        """Rows on both sides of 180° get an extent that goes on beyond it."""
        west, south, east, north = extent
        if not table.layer.crs.in_degrees or east - west <= 180:
            return extent
        query = statement(
            "publishing/outputs/site/select_shifted_extent",
            geometry=table.layer.geometry,
            table=table.layer.table,
            join=table.level_3_of_row["join"],
            is_among=table.is_among([territory.id]),
        )
        left, right = one(self.rows.geo, query)
        return [left, south, right, north] if right - left < east - west else extent

    @cached_property
    def _borders(self) -> dict[Owner, Border]:
        among = ledger.owned_by(territory.owner for territory in self.rows.level_3_ids)
        rows = run(self.rows.geo, statement("publishing/outputs/site/select_borders", among=among))
        return {(level, id): Border(*rest) for level, id, *rest in rows}

    @cached_property
    def _changes(self) -> dict[Owner, list[list[object]]]:
        """Counts for each day and theme the rows added, edited, removed, moved in and moved out."""
        members = [
            (territory.level, territory.id, id)
            for territory, ids in self.rows.level_3_ids.items()
            for id in ids
            if territory.is_real
        ]
        changes: dict[Owner, list[list[object]]] = {}
        for table in self.session.themes.tables:
            if members and follows_links(table.theme):
                query = statement(
                    "publishing/outputs/site/count_changes",
                    members=value_rows(members),
                    level_3=_level_3_of_parent(table),
                    table_name=table.theme.table,
                    days=_DAYS_OF_CHANGES,
                )
                for level, id, day, *counts in run(self.rows.geo, query):
                    changes.setdefault((level, id), []).append([day, table.theme.code, *counts])
        return changes


def _level_3_of_parent(table: ThemeTable) -> Composable:
    if table.theme.table == PROPERTIES:
        return SQL("parent")
    return statement("publishing/outputs/site/level_3_of_property")
