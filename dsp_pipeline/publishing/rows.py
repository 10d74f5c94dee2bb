"""The rows of some territories of one state, as one snapshot has them."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from itertools import chain
from pathlib import Path

from dsp_pipeline.db.snapshot import Snapshot
from dsp_pipeline.formats.extract import Extract
from dsp_pipeline.formats.sorted_rows import SortedRows
from dsp_pipeline.publishing.contents import ContentsCache, members
from dsp_pipeline.publishing.keys import Territory
from dsp_pipeline.publishing.row_stream import STATE_BYTES, RowStream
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
        #: It holds the stream of each theme that has one, by the theme's code.
        self._streams: dict[str, RowStream] = {}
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

    @contextmanager
    def streaming(
        self, needs: Mapping[Territory, list[ThemeTable]], folder: Path
    ) -> Iterator[None]:
        """Has each theme read once for all the territories that need it, which come in this order.

        A state's files take their rows from the stream only if some municipality's do.
        """
        tables = self.session.themes.tables
        with ExitStack() as stack:
            for table in tables:
                needing = [territory for territory in needs if table in needs[territory]]
                ids = [territory.id for territory in needing if territory.level == 3]
                if not (ids and table.shared_read.expressions):
                    continue
                of_state = None
                if needing[-1].level == 2:
                    ids = list(dict.fromkeys([*ids, *self.level_3_ids[needing[-1]]]))
                    of_state = SortedRows(folder, STATE_BYTES // len(tables))
                stream = RowStream(self.snapshot, table, ids, folder, of_state)
                self._streams[table.theme.code] = stack.enter_context(closing(stream))
            stack.callback(self._streams.clear)
            yield

    def extract(self, territory: Territory, table: ThemeTable, format: str) -> Extract:
        rows = None
        if stream := self._streams.get(table.theme.code):
            is_state = territory.level == 2
            rows = (
                stream.of_state(format)
                if is_state
                else stream.of_municipality(territory.id, format)
            )
        return Extract(
            self.snapshot,
            table.layer,
            table.within(self.level_3_ids[territory]),
            expected_rows=self.contents(territory, table).rows,
            rows=rows,
        )
