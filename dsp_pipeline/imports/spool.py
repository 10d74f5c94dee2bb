"""Holds features on the disk until all have been seen, since only then are their types known."""

import json
import pickle
import re
import sqlite3
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, time
from decimal import Decimal
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import shapely

from dsp_pipeline.imports.layer import ImportLayer
from dsp_pipeline.imports.names import suggests
from dsp_pipeline.imports.stored_values import Attribute, needs_numeric

_WITH_ZONE, _DOUBLE = "timestamp with time zone", "double precision"
_NUMBERS = ("bigint", _DOUBLE, "numeric")
_BY_CLASS = {bool: "boolean", int: "bigint", float: _DOUBLE, Decimal: "numeric", date: "date"}
_BY_CLASS |= {time: "time without time zone", bytes: "bytea", list: "jsonb", dict: "jsonb"}
#: These match only spellings that lose nothing as that type: 007 and 15/03/21 are codes.
_BY_SPELLING = {
    "bigint": re.compile(r"0|-?[1-9][0-9]*"),
    _DOUBLE: re.compile(r"-?(0|[1-9][0-9]*)\.[0-9]+([eE][-+][0-9]{1,2})?|-?[1-9]e[-+][0-9]{2}"),
    "date": re.compile(r"\d{4}-\d\d-\d\d"),
    _WITH_ZONE: re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d{1,6})?(Z|[-+]\d\d:\d\d)"),
}
#: This matches a number as spreadsheets spell it, with a decimal comma or grouped thousands.
_LOCAL_NUMBER = re.compile(r"-?[0-9]+(?:[.,\s][0-9]{3})*[,\s][0-9]+(?:\.[0-9]+)?")
_POINTED_THOUSANDS = re.compile(r"-?[1-9][0-9]{0,2}\.[0-9]{3}")
#: As a number, lot 3.10 would become lot 3.1.
_PADDED = re.compile(r"-?[0-9]+\.[0-9]+0")
_MEASURED_SHAPES = 1000
_suggests = cache(suggests)


class Feature(NamedTuple):
    values: dict[str, Any]
    #: It is hexadecimal WKB, or WKT.
    shape: str | None
    #: This is the server's own id, if that stays the same from one request to the next.
    id: str | None = None


def _type_of(value: Any) -> str:
    if isinstance(value, datetime):
        return _WITH_ZONE if value.tzinfo else "timestamp without time zone"
    if isinstance(value, time) and value.tzinfo:
        return "time with time zone"
    is_huge = isinstance(value, int) and abs(value) >= 2**63
    return "numeric" if is_huge else _BY_CLASS.get(type(value), "text")


def _spelled_type(text: str) -> str:
    found = next(
        (type for type, pattern in _BY_SPELLING.items() if pattern.fullmatch(text)), "text"
    )
    if found in _NUMBERS:
        return "numeric" if len(text) > 15 and needs_numeric(text, found) else found
    with suppress(ValueError):
        return found if found == "text" or datetime.fromisoformat(text) else "text"
    return "text"


class Spool:
    def __init__(self, folder: Path, declared: Mapping[str, str | None], is_text: bool) -> None:
        """`declared` has the columns known beforehand, and a type where the source gives one.

        With `is_text`, every value comes as text, and an undeclared type goes by its spelling.
        """
        self._path = Path(tempfile.mkdtemp(dir=folder), "features")
        self._file = sqlite3.connect(self._path)
        self._file.execute("PRAGMA journal_mode = OFF")
        self._file.execute("PRAGMA synchronous = OFF")
        self._file.execute("CREATE TABLE feature (identity BLOB UNIQUE, key TEXT, content BLOB)")
        self.types = dict(declared)
        self._is_text = is_text
        self._declared = {name for name, type in declared.items() if type}
        self._inexact_as_double: set[str] = set()
        #: It holds, by column, a value that can be read in two ways.
        self.doubts: dict[str, str] = {}
        #: A value has shown that the point is the decimal mark in these columns.
        self._with_decimals: set[str] = set()
        self._shapes: list[str] = []
        self.count = 0

    def add(self, feature: Feature, identity: bytes | None = None, key: str | None = None) -> bool:
        """Adds the feature unless one has this identity already, and tells whether it did."""
        insert = "INSERT OR IGNORE INTO feature VALUES (?, ?, ?)"
        if not self._file.execute(insert, (identity, key, pickle.dumps(feature[:2]))).rowcount:
            return False
        self.count += 1
        for name, value in feature.values.items():
            known = self.types.setdefault(name, None)
            if value is not None and known != "text":
                self.types[name] = self._widened(name, known, value)
        if feature.shape and len(self._shapes) < _MEASURED_SHAPES:
            self._shapes.append(feature.shape[:100_000])
        return True

    def _widened(self, name: str, known: str | None, value: Any) -> str:
        if known and name in self._declared:
            return "numeric" if known in _NUMBERS and needs_numeric(str(value), known) else known
        type = self._type_of_text(name, value) if self._is_text else _type_of(value)
        if type == "bigint" and abs(int(value)) > 2**53:
            self._inexact_as_double.add(name)
        if known in (None, type):
            return type
        if not {known, type} <= set(_NUMBERS):
            return "text"
        return (
            "numeric" if "numeric" in (known, type) or name in self._inexact_as_double else _DOUBLE
        )

    def _type_of_text(self, name: str, text: str) -> str:
        # Next month's codes may begin with a zero.
        if _suggests(name, "key"):
            return "text"
        if _LOCAL_NUMBER.fullmatch(text) or (
            _PADDED.fullmatch(text) and not _suggests(name, "measure")
        ):
            self.doubts[name] = text
            return "text"
        if _POINTED_THOUSANDS.fullmatch(text):
            self.doubts.setdefault(name, text)
        elif "." in text:
            self._with_decimals.add(name)
        return _spelled_type(text)

    def __iter__(self) -> Iterator[Feature]:
        for (content,) in self._file.execute("SELECT content FROM feature"):
            yield Feature(*pickle.loads(content))

    def keep_only(self, other: "Spool") -> list[str]:
        """Drops the features whose keys the other lacks, and gives the keys that only it has."""
        self._file.execute("CREATE TABLE listed (key TEXT PRIMARY KEY)")
        self._file.executemany("INSERT OR IGNORE INTO listed VALUES (?)", other.keys())
        self.count -= self._file.execute("DELETE FROM feature WHERE key NOT IN listed").rowcount
        missing = self._file.execute("SELECT key FROM listed EXCEPT SELECT key FROM feature")
        return [key for (key,) in missing]

    def keys(self) -> Iterator[tuple[str]]:
        return self._file.execute("SELECT key FROM feature")

    def layer(self, **described: Any) -> "SpooledLayer":
        for name, example in self.doubts.items():
            if self.types[name] == "text" or name not in self._with_decimals:
                self.types[name] = "text"
                described["progress"].warn(
                    f"{described['origin']}: {name} stays text, as it has {example!r}, which can "
                    "be read in two ways. For numbers, use a format with types, like GeoPackage."
                )
        return SpooledLayer(
            spool=self,
            parsed=self._declared,
            attributes=[Attribute(name, type or "text") for name, type in self.types.items()],
            bounds=self._bounds(),
            count=self.count,
            **described,
        )

    def _bounds(self) -> list[float] | None:
        shapes = []
        for text in self._shapes:
            # Curves, which shapely does not know, are left to PostGIS.
            with suppress(NotImplementedError, shapely.errors.GEOSException):
                shapes.append((shapely.from_wkb if text[0] == "0" else shapely.from_wkt)(text))
        shapes = [shape for shape in shapes if not shape.is_empty]
        return list(shapely.total_bounds(shapes)) if shapes else None

    def close(self) -> None:
        self._file.close()
        self._path.unlink()


@dataclass(eq=False, kw_only=True)
class SpooledLayer(ImportLayer):
    spool: Spool
    #: The text in these columns need not be of their declared type.
    parsed: set[str]

    def rows(self) -> Iterator[list[Any]]:
        for values, shape, _ in self.spool:
            yield [*(self._cell(it, values.get(it.name)) for it in self.attributes), shape]

    def _cell(self, attribute: Attribute, value: Any) -> Any:
        if value is None:
            return None
        if attribute.type == "jsonb" and attribute.name in self.parsed:
            return value
        if attribute.type == "jsonb" or isinstance(value, list | dict):
            return json.dumps(value, default=str)
        if attribute.type == "text":
            return attribute.value_of(json.dumps(value) if isinstance(value, bool) else str(value))
        is_unparsed = attribute.name in self.parsed and isinstance(value, str)
        return attribute.value_of(value) if is_unparsed else value
