"""Reads a small extract once, with the columns of all its formats side by side."""

from collections.abc import Mapping
from contextlib import suppress
from itertools import accumulate

import psycopg
import pyarrow as pa
from psycopg.sql import SQL, Composable

from dsp_pipeline.errors import PipelineError
from dsp_pipeline.formats.extract import Extract, FeatureTable, Format

#: A larger extract is streamed for each format in turn.
MAX_ROWS = 1500
#: This limit is for all the themes of one territory together.
MAX_BYTES = 6 << 20


class SharedRead:
    def __init__(self, layer: FeatureTable, formats: Mapping[str, Format]) -> None:
        selected = {}
        for name, format in formats.items():
            # A format that cannot take this table says so when it is written.
            with suppress(PipelineError):
                if format.selects:
                    selected[name] = format.selects(layer)
        ends = accumulate(map(len, selected.values()))
        self._columns = {
            name: range(end - len(selected[name]), end)
            for name, end in zip(selected, ends, strict=True)
        }
        # Spelled once, and not for each of thousands of territories.
        self._expressions: list[Composable] = [
            SQL(expression.as_string()) for each in selected.values() for expression in each
        ]

    def read(self, extract: Extract, max_bytes: int) -> dict[str, pa.Table]:
        """Returns the rows for each format that shares the read, or {} if each must read alone."""
        if not self._expressions or not 0 < extract.expected_rows <= MAX_ROWS:
            return {}
        batches = []
        size = 0
        try:
            for batch in extract.snapshot.arrow(extract.select(self._expressions)):
                batches.append(batch)
                if (size := size + batch.nbytes) > max_bytes:
                    return {}
        except psycopg.errors.LockNotAvailable:
            raise
        except psycopg.Error:
            # One format's failure must not be the others'. Each will read for itself.
            return {}
        rows = pa.Table.from_batches(batches)
        return {name: rows.select(columns) for name, columns in self._columns.items()}
