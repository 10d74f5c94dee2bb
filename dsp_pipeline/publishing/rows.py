"""The rows of some territories of one state, as one snapshot has them."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

from dsp_pipeline.db.snapshot import Snapshot
from dsp_pipeline.formats import shared_read
from dsp_pipeline.formats.extract import Extract
from dsp_pipeline.publishing.contents import ContentsCache, members
from dsp_pipeline.publishing.keys import Territory
from dsp_pipeline.publishing.session import Session
from dsp_pipeline.publishing.themes import Contents, ThemeTable


class StateRows:
    def __init__(
        self,
        session: Session,
        snapshot: Snapshot,
        territories: Sequence[Territory],
        cache: ContentsCache,
    ) -> None:
        self.session, self.snapshot, self.geo = session, snapshot, snapshot.connection
        self.cache = cache
        #: The level 3 ids whose rows are each territory's.
        self.level_3_ids = members(self.geo, territories)
        self._read_ahead: dict[Territory, dict[str, dict[str, Any]]] = {}
        for table in session.themes.tables:
            # One query serves all of the territories.
            cache.presume(self.geo, table, list(chain(*self.level_3_ids.values())))

    def presumed(self, territory: Territory, table: ThemeTable) -> Contents:
        """May rely on what an earlier run read, so it can only show that a file may stay."""
        return self.cache.presume(self.geo, table, self.level_3_ids[territory])

    def contents(self, territory: Territory, table: ThemeTable) -> Contents:
        return self.cache.read(self.geo, table, self.level_3_ids[territory])

    def by_level_3(self, territory: Territory, table: ThemeTable) -> dict[str, Contents]:
        """Gives the presumed contents of each level 3, or the true ones once they are read."""
        return {id: self.cache.latest(self.geo, table, id) for id in self.level_3_ids[territory]}

    def read_ahead(self, reader: Snapshot, territory: Territory, tables: list[ThemeTable]) -> None:
        """Reads these themes for all their formats at once, as far as they fit in memory.

        `reader` may be another connection to the same snapshot, in another thread.
        """
        ids, room, by_theme = self.level_3_ids[territory], shared_read.MAX_BYTES, {}
        for table in tables:
            expected = self.cache.read(reader.connection, table, ids).rows
            extract = Extract(reader, table.layer, table.within(ids), expected_rows=expected)
            by_theme[table.theme.code] = by_format = table.shared_read.read(extract, room)
            room -= sum(held.nbytes for held in by_format.values())
        self._read_ahead[territory] = by_theme

    def extract(self, territory: Territory, table: ThemeTable, format: str) -> Extract:
        by_format = self._read_ahead.get(territory, {}).get(table.theme.code, {})
        return Extract(
            self.snapshot,
            table.layer,
            table.within(self.level_3_ids[territory]),
            expected_rows=self.contents(territory, table).rows,
            rows=by_format.get(format),
        )

    def release(self, territory: Territory) -> None:
        self._read_ahead.pop(territory, None)
