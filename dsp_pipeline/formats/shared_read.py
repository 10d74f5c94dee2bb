"""Reads and encodes a row once for all the formats of its layer."""

from collections.abc import Mapping
from contextlib import suppress

import pyarrow as pa
from psycopg.sql import Composable

from dsp_pipeline.errors import PipelineError
from dsp_pipeline.formats.extract import FeatureTable, Format


class SharedRead:
    def __init__(self, layer: FeatureTable, formats: Mapping[str, Format]) -> None:
        self._formats = formats
        #: These are the columns of all the formats, side by side.
        self.expressions: list[Composable] = []
        #: It holds the places of each format's columns among those. Other formats read alone.
        self.places: dict[str, range] = {}
        for name, format in formats.items():
            # A format that cannot take this table says so when it is written.
            with suppress(PipelineError):
                if format.selects:
                    start = len(self.expressions)
                    self.expressions += format.selects(layer)
                    self.places[name] = range(start, len(self.expressions))

    def encode(self, batch: pa.RecordBatch) -> dict[str, pa.RecordBatch]:
        """Takes a batch that begins with `expressions`, and returns each format's rows."""
        return {
            name: self._formats[name].encodes(batch.select(places))
            for name, places in self.places.items()
        }
