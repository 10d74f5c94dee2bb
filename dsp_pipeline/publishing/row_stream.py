"""Reads a theme's rows once for the files of many municipalities, and for those of their state."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import psycopg
import pyarrow as pa
from psycopg.sql import SQL, Composable, Identifier

from dsp_pipeline.db.snapshot import Snapshot
from dsp_pipeline.db.sql import column_list, fragment, listed, statement
from dsp_pipeline.formats.extract import numbered
from dsp_pipeline.formats.sorted_rows import POSITION, SortedRows, runs
from dsp_pipeline.publishing.themes import ThemeTable

_TURN = "dsp_pipeline_turn"
#: A row is taken to be this much larger than its values, so that tiny rows count too.
_ROW_BYTES = 100
#: This much of one municipality's rows is held in memory.
MUNICIPALITY_BYTES = 6 << 20
#: This much of a state's rows is held in memory, by all themes together.
STATE_BYTES = 12 << 20


class RowStream:
    """One query's rows, cut by municipality as they pass. Municipalities are asked for in turn.

    After a failure it has no rows for anyone. Each file then reads its own, and fails alone.
    """

    def __init__(
        self,
        snapshot: Snapshot,
        table: ThemeTable,
        level_3_ids: Sequence[str],
        folder: Path,
        of_state: SortedRows | None,
    ) -> None:
        """If `of_state` is given, it gathers every row, and the ids must be all of the state's."""
        self._table, self._folder, self._of_state = table, folder, of_state
        self._turns = {id: turn for turn, id in enumerate(level_3_ids)}
        self._pieces = self._read(snapshot)
        #: This piece has been read, but its municipality's turn has not come.
        self._ahead: tuple[int, pa.RecordBatch] | None = None
        self._turn = -1
        self._of_municipality = SortedRows(folder, MUNICIPALITY_BYTES)
        self._has_failed = False

    def of_municipality(self, id: str, format: str) -> Iterator[pa.RecordBatch] | None:
        turn = self._turns.get(id)
        if turn is None or turn < self._turn:
            return None
        self._advance(turn)
        return self._columns_of(format, self._of_municipality)

    def of_state(self, format: str) -> Iterator[pa.RecordBatch] | None:
        if self._of_state is None:
            return None
        self._advance(len(self._turns))
        return self._columns_of(format, self._of_state)

    def close(self) -> None:
        self._pieces.close()
        self._of_municipality.close()
        if self._of_state:
            self._of_state.close()

    def _advance(self, turn: int) -> None:
        """Reads up to the end of this municipality's rows."""
        if turn == self._turn or self._has_failed:
            return
        self._turn = turn
        self._of_municipality.close()
        self._of_municipality = SortedRows(self._folder, MUNICIPALITY_BYTES)
        with self._giving_up_on_failure():
            self._ahead = self._ahead or next(self._pieces, None)
            while self._ahead and self._ahead[0] <= turn:
                if self._ahead[0] == turn:
                    self._of_municipality.add(self._ahead[1])
                self._ahead = next(self._pieces, None)

    @contextmanager
    def _giving_up_on_failure(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            self._has_failed = True
            self.close()
            is_waiting_for_a_lock = isinstance(error, psycopg.errors.LockNotAvailable)
            if is_waiting_for_a_lock or not isinstance(error, psycopg.Error | OSError):
                raise

    def _read(self, snapshot: Snapshot) -> Generator[tuple[int, pa.RecordBatch], None, None]:
        """Yields encoded rows in pieces, each with the turn of its one municipality."""
        with closing(snapshot.stream(_query(self._table, list(self._turns)))) as batches:
            for batch in filter(len, batches):
                columns = {POSITION: batch[POSITION]}
                for format, rows in self._table.shared_read.encode(batch).items():
                    columns |= {f"{format} {n}": column for n, column in enumerate(rows.columns)}
                for turn, piece in runs(pa.record_batch(columns), batch[_TURN].to_numpy()):
                    if self._of_state:
                        self._of_state.add(piece)
                    yield turn, piece

    def _columns_of(self, format: str, rows: SortedRows) -> Iterator[pa.RecordBatch] | None:
        if self._has_failed or format not in self._table.shared_read.places:
            return None
        return (
            batch.select([name for name in batch.schema.names if name.startswith(f"{format} ")])
            for batch in rows
        )


def _query(table: ThemeTable, level_3_ids: list[str]) -> Composable:
    layer = table.layer
    key = [Identifier("t", name) for name in layer.key]
    sizes = (
        fragment("coalesce(pg_column_size({}), 0)", Identifier("t", column.name))
        for column in layer.columns
    )
    return statement(
        "publishing/select_rows_in_turn",
        what=numbered(table.shared_read.expressions),
        table=layer.table,
        **table.level_3_of_row,
        is_among=table.is_among(level_3_ids),
        ids=level_3_ids,
        size=fragment("{} + {}", _ROW_BYTES, SQL(" + ").join(sizes)),
        key=listed(key),
        named_key=numbered(key),
        sorted_key=column_list((f"c{i}" for i in range(len(key))), "k"),
    )
