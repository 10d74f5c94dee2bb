"""Sorts any number of rows in a bounded amount of memory."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa

#: Rows are sorted by this column. It is about the number of stored bytes that come before a row.
POSITION = "dsp_pipeline_position"
#: Rows wait on the disk in sections of so many positions, and one section is sorted at a time.
SECTION_BYTES = 2 << 20


class SortedRows:
    """Takes batches in any order, and gives their rows by position, as often as it is asked."""

    def __init__(self, folder: Path, max_bytes: int) -> None:
        """Once the rows pass `max_bytes`, they wait in `folder`."""
        self._folder, self._max_bytes = folder, max_bytes
        self._held: list[pa.RecordBatch] = []
        self._held_bytes = 0
        self._spool: TemporaryDirectory[str] | None = None
        self._sections: dict[int, Path] = {}

    def add(self, batch: pa.RecordBatch) -> None:
        self._held.append(batch)
        self._held_bytes += batch.nbytes
        if self._held_bytes > self._max_bytes:
            self._spill()

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        if not self._sections:
            yield from _in_order(self._held)
            return
        self._spill()
        for _, path in sorted(self._sections.items()):
            with pa.memory_map(str(path)) as file:
                yield from _in_order(list(pa.ipc.open_stream(file)))

    def _spill(self) -> None:
        """Appends the rows that are in memory to the files of their sections."""
        held, self._held, self._held_bytes = self._held, [], 0
        for batch in _in_order(held):
            sections = batch[POSITION].to_numpy() // SECTION_BYTES
            for section, rows in runs(batch, sections):
                is_new = section not in self._sections
                with self._file_of(section).open("ab") as file:
                    if is_new:
                        file.write(rows.schema.serialize())
                    file.write(rows.serialize())

    def _file_of(self, section: int) -> Path:
        self._spool = self._spool or TemporaryDirectory(dir=self._folder)
        return self._sections.setdefault(section, Path(self._spool.name, f"{section}.arrows"))

    def close(self) -> None:
        self._held.clear()
        if self._spool:
            self._spool.cleanup()


def runs(batch: pa.RecordBatch, labels: np.ndarray) -> Iterator[tuple[int, pa.RecordBatch]]:
    """Cuts a batch wherever its rows' labels, which ascend, change. Yields each with its rows."""
    distinct, starts, counts = np.unique(labels, return_index=True, return_counts=True)
    for label, start, count in zip(distinct, starts, counts, strict=True):
        yield int(label), batch.slice(start, count)


def _in_order(batches: list[pa.RecordBatch]) -> list[pa.RecordBatch]:
    """Sorts the rows. They are not copied if it is enough to sort the batches."""
    batches = sorted(batches, key=lambda batch: batch[POSITION][0].as_py())
    if not batches:
        return []
    positions = np.concatenate([batch[POSITION].to_numpy() for batch in batches])
    if np.all(positions[:-1] <= positions[1:]):
        return batches
    return [pa.concat_batches(batches).take(positions.argsort())]
