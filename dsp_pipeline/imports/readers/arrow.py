"""Turns the Arrow batches that GDAL and pyarrow give into rows for PostgreSQL."""

import json
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from dsp_pipeline.errors import ConfigError
from dsp_pipeline.imports.layer import ImportLayer
from dsp_pipeline.imports.stored_values import Attribute, Dbf, GeoPackageTable

BATCH_ROWS = 2000
WITH_ZONE = "timestamp with time zone"
_TYPES = (
    (pa.types.is_integer, "bigint"),
    (pa.types.is_floating, "double precision"),
    (pa.types.is_decimal, "numeric"),
    (pa.types.is_boolean, "boolean"),
    (pa.types.is_date, "date"),
    (pa.types.is_time, "time without time zone"),
    (pa.types.is_binary, "bytea"),
    (pa.types.is_nested, "jsonb"),
    (lambda type: pa.types.is_timestamp(type) and type.tz, WITH_ZONE),
    (pa.types.is_timestamp, "timestamp without time zone"),
)


@dataclass(eq=False, kw_only=True)
class ArrowLayer(ImportLayer):
    stored: Dbf | GeoPackageTable | None = None
    #: It is true if `count` is exact, so that fewer rows mean a file that was cut short.
    is_counted: bool = False

    @abstractmethod
    def open(self) -> AbstractContextManager[pa.RecordBatchReader]:
        """Opens a reader of Arrow batches, whose last column is the geometry."""

    def describe_attributes(self) -> None:
        with self.open() as reader:
            for position, column in enumerate(list(reader.schema)[:-1]):
                type = next((sql for test, sql in _TYPES if test(column.type)), "text")
                self.attributes.append(Attribute(column.name, type, position))

    def rows(self) -> Iterator[list[Any]]:
        reread = {i: it for i, it in enumerate(self.attributes) if it.position is None}
        texts = self.stored.rows() if self.stored else iter(())
        done = 0
        with self.open() as reader:
            for batch in reader:
                values = [self._values(attribute, batch, done) for attribute in self.attributes]
                values.append([shape and shape.hex() for shape in batch.columns[-1].to_pylist()])
                for row in map(list, zip(*values, strict=True)):
                    if reread:
                        for index, text in zip(reread, next(texts), strict=True):
                            row[index] = reread[index].value_of(text)
                    yield row
                done += batch.num_rows
        if self.is_counted and done < self.count:
            raise ConfigError(
                f"{self.origin} ends after {done:,} of its {self.count:,} rows. Download or "
                "export it again."
            )

    def _values(self, attribute: Attribute, batch: pa.RecordBatch, done: int) -> list[Any]:
        if attribute.position is None:
            return [None] * batch.num_rows
        column = batch[attribute.position]
        if attribute.type == "jsonb":
            return [
                None if item is None else json.dumps(item, default=str)
                for item in column.to_pylist()
            ]
        if getattr(column.type, "unit", None) == "ns":
            column = _in_microseconds(column, attribute)
        if not pa.types.is_string(column.type):
            try:
                return _python_values(column)
            except (OverflowError, ValueError):
                raise ConfigError(
                    f"{self.origin}: {attribute.name} has a date outside the years 1 to 9999, "
                    f"after row {done}. Mend or empty it."
                ) from None
        texts = []
        errors = "replace" if self.encoding else "strict"
        # GDAL converts any other text, but MapInfo's only if the file names its character set.
        is_mapinfo = self.dataset and self.dataset.file.suffix in (".tab", ".mif")
        encoding = (is_mapinfo and self.encoding) or "utf-8"
        for row, raw in enumerate(column.view(pa.binary()).to_pylist(), done + 1):
            try:
                text = None if raw is None else raw.decode(encoding, errors)
            except UnicodeDecodeError:
                raise ConfigError(
                    f"{self.origin}, row {row}: {attribute.name} is not UTF-8. Give the file's "
                    "encoding, as --encoding cp1252. If it is UTF-8 that was cut short, "
                    "--encoding utf-8 marks the cuts with \ufffd."
                ) from None
            texts.append(attribute.value_of(text) if text and not text.isascii() else text)
        return texts


def _in_microseconds(column: pa.Array, attribute: Attribute) -> pa.Array:
    """Cuts times to microseconds, the finest that PostgreSQL keeps, and counts those it changes."""
    type = pa.time64("us") if pa.types.is_time(column.type) else pa.duration("us")
    type = pa.timestamp("us", column.type.tz) if pa.types.is_timestamp(column.type) else type
    cut = column.cast(type, safe=False)
    if len(finer := column.filter(pc.not_equal(column, cut.cast(column.type)))):
        attribute.inexact += len(finer)
        attribute.example = finer[:1].cast(pa.string())[0].as_py()
        attribute.is_cut = True
    return cut


def _python_values(column: pa.Array) -> list[Any]:
    """Returns the column's values, with timestamps as text.

    Making a datetime of each takes longer than all the other columns.
    """
    if not pa.types.is_timestamp(column.type):
        return list(column.to_pylist())
    times = column.cast(pa.timestamp(column.type.unit))
    # Raises for a year that a datetime cannot have.
    pc.min_max(times).as_py()
    spelled = pc.replace_substring(times.cast(pa.timestamp("us")).cast(pa.string()), ".000000", "")
    zone = "+00:00" if column.type.tz else ""
    return list(pc.binary_join_element_wise(spelled, zone, "").to_pylist())
