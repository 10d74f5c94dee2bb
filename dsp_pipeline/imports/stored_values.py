"""Reads again, as the file stores them, the columns in which GDAL would alter a value unsaid.

GDAL takes 30 February for 2 March, 12.75 in a field of whole numbers for 12, and a word for 0.
Each format's reader marks such attributes when it is made, and its `rows` gives their text.
"""

import json
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime, time
from decimal import Context, Decimal
from typing import Any

import pyogrio

from dsp_pipeline.errors import ConfigError, shorten
from dsp_pipeline.imports.folders_and_zips import File

#: This does not match 1,234, which has two meanings.
_NUMBER = re.compile(
    r"[-+]?(?![1-9][0-9]{0,2},[0-9]{3}$)([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][-+]?[0-9]{1,3})?"
)
_TRUTHS = dict.fromkeys(("t", "y", "1", "true"), True)
_TRUTHS |= dict.fromkeys(("f", "n", "0", "false"), False)
#: This matches a lost character, or UTF-8 that was read as Latin-1.
_DAMAGED = re.compile("\ufffd|[ÃÂ][\x80-\xbf]")
#: For each type, this matches the text in a .dbf that GDAL reads exactly. The last days of February
#: need a closer look.
_PLAIN = {
    "bigint": re.compile(rb" *-?[0-9]{1,18} *"),
    "double precision": re.compile(
        rb" *-?((?=[0-9.]{1,16}0* *$)[0-9]{1,15}(\.[0-9]*)?|[0-9]\.[0-9]{1,14}0*[eE][-+][0-9]+) *"
    ),
    "date": re.compile(rb"[1-9][0-9]{3}(0[1-9]|1[0-2])(0[1-9]|1[0-9]|2[0-8])"),
    "boolean": re.compile(rb"[TFtf]"),
}
#: Writers spell NULL in a .dbf in these ways.
_NULL = re.compile(rb"[ \0]*|\*+ *| *\?|0{8}")
#: These are the kinds of field in a .dbf that hold binary values or memos.
_BINARY_KINDS = b"IBYTMGPW@+O0"
#: For each type, this test in SQLite finds a value that GDAL does not read exactly.
_ODD_IN_SQLITE = {
    "bigint": "typeof({0}) <> 'integer'",
    "double precision": "typeof({0}) <> 'real'",
    "boolean": "{0} NOT IN (0, 1)",
    "text": "instr({0}, char(0))",
    "date": "date({0}, '+0 days') IS NOT {0}",
    "timestamp": (
        "date(substr({0}, 1, 10), '+0 days') IS NOT substr({0}, 1, 10) OR datetime({0}) IS NULL "
        "OR substr({0}, 12, 2) > '23' OR {0} GLOB '*.[0-9][0-9][0-9][0-9]*'"
    ),
}
#: These stand in for the declared types that GDAL does not know. Any other is text.
_SQLITE_TYPES = {"INT": "bigint", "DEC": "numeric", "TIMESTAMP": "timestamp with time zone"}


@dataclass
class Attribute:
    #: It is spelt as in the file, where two attributes may have the same name.
    name: str
    #: It is one of PostgreSQL's types.
    type: str
    #: This is its place among GDAL's columns, or None if GDAL would alter or omit some value.
    position: int | None = None
    #: These are the number of values that did not arrive exactly, and one of those values.
    inexact: int = 0
    example: str = ""
    #: It is true if those values are times that were finer than PostgreSQL's.
    is_cut: bool = False

    def reread(self, odd: str) -> None:
        self.position = None
        if needs_numeric(odd, self.type):
            self.type = "numeric"

    def value_of(self, text: str | None) -> object:
        if text is None:
            return None
        value, is_exact = _parse(text, self.type)
        if not is_exact:
            self.inexact = self.inexact + 1
            self.example = self.example or shorten(text, 60)
        return value

    @property
    def loss(self) -> str:
        fate = "are not of that column's type, and are NULL"
        if self.is_cut:
            fate = "are cut to microseconds"
        elif self.type == "text":
            fate = "have a damaged character. If the file has them right, give its --encoding"
        elif self.type == "date":
            fate = "are not plain dates. One with a time keeps its day, and any other is NULL"
        return f"{self.inexact:,} values of {self.name} {fate}. For example: {self.example!r}."


def _parse(text: str, type: str) -> tuple[object, bool]:
    """Returns the value, or None if the text is not of this type, and whether nothing was lost."""
    if type == "text":
        text = text.replace("\0", "\ufffd")
        return text, not _DAMAGED.search(text)
    if type == "boolean":
        return _TRUTHS.get(text.lower()), text.lower() in _TRUTHS
    if type in ("bigint", "double precision", "numeric"):
        if (number := _number(text)) is None:
            return None, not text
        return {"bigint": int, "double precision": float}.get(type, Decimal)(f"{number:f}"), True
    try:
        if re.fullmatch("[0-9]{8}", text):
            return date.fromisoformat(text), True
        moment = datetime.fromisoformat(text.replace("/", "-"))
    except ValueError:
        return None, not text
    return (moment.date(), moment.time() == time()) if type == "date" else (moment, True)


def _number(text: str) -> Decimal | None:
    """Parses a number and drops its padding zeros, which would make a row look edited."""
    if not _NUMBER.fullmatch(text):
        return None
    return Decimal(text.replace(",", ".")).normalize(Context(prec=len(text)))


def needs_numeric(text: str, type: str) -> bool:
    """Tells whether the text is a number that a column of its declared type cannot hold."""
    if type not in ("bigint", "double precision") or (number := _number(text)) is None:
        return False
    if type == "bigint":
        return number != number.to_integral_value() or abs(number) >= 2**63
    # Many programs print a double with more digits than it takes to tell it from the next.
    printed = Decimal(f"{float(number):.{len(number.as_tuple().digits) - 1}e}")
    return number != Decimal(repr(float(number))) and (number != printed or abs(number) > 2**53)


class Dbf:
    """A shapefile's numbers, dates and truth values, as its .dbf spells them."""

    def __init__(self, file: File, attributes: list[Attribute]) -> None:
        self._file, self._attributes = file, attributes
        header = file.start(32 + 32 * len(attributes))
        self._count, self._start, self._size = struct.unpack_from("<4xIHH", header)
        fields = list(struct.iter_unpack("11xc4xBB14x", header[32:]))
        self._layout = struct.Struct("c" + "".join(f"{width}s" for _, width, _ in fields))
        for attribute, (kind, _, decimals) in zip(attributes, fields, strict=True):
            # A text of over 255 bytes has the rest of its width in place of the decimals.
            is_long = kind == b"C" and 0 < 256 * decimals <= self._size - self._layout.size
            if is_long or kind in _BINARY_KINDS:
                raise ConfigError(
                    f"{file.origin}: {attribute.name} is a binary field, a memo or a text of over "
                    "255 bytes, which a shapefile cannot have. Export the layer as a GeoPackage."
                )
        typed = [(i, _PLAIN[it.type]) for i, it in enumerate(attributes) if it.type in _PLAIN]
        for cells in self._records() if typed else ():
            for index, plain in typed:
                if not plain.fullmatch(cells[index]) and (text := _text_in(cells[index])):
                    attributes[index].reread(text)

    def _records(self) -> Iterator[list[bytes]]:
        with self._file.open() as content:
            content.read(self._start)
            for _ in range(self._count):
                record = content.read(self._size).ljust(self._layout.size)
                deleted, *cells = self._layout.unpack_from(record)
                if deleted != b"*":
                    yield cells

    def rows(self) -> Iterator[list[str | None]]:
        wanted = [i for i, it in enumerate(self._attributes) if it.position is None]
        for cells in self._records():
            yield [_text_in(cells[index]) for index in wanted]


def _text_in(cell: bytes) -> str | None:
    return None if _NULL.fullmatch(cell) else cell.strip(b" \0").decode("ascii", "replace")


class GeoPackageTable:
    """A GeoPackage's table as SQLite has it, where any column may hold any value and type name."""

    def __init__(self, address: str, info: dict[str, Any], attributes: list[Attribute]) -> None:
        self._address, self._attributes = address, attributes
        self._table = f"{_quoted(info['layer_name'])} NOT INDEXED"
        known = {attribute.name: attribute for attribute in attributes}
        own = info["fid_column"].lower(), info["geometry_name"].lower()
        columns = "pragma_table_info('{}')".format(info["layer_name"].replace("'", "''"))
        for name, declared in self._select(["name", "type"], columns):
            if name in known and declared.upper() in ("TINYINT", "SMALLINT", "MEDIUMINT", "FLOAT"):
                known[name].position = None
            elif name not in known and name.lower() not in own:
                types = (type for word, type in _SQLITE_TYPES.items() if word in declared.upper())
                attributes.append(Attribute(name, next(types, "text")))
        tests = [
            (attribute, f"{{0}} IS NOT NULL AND ({test})".format(_quoted(attribute.name)))
            for attribute in attributes
            if (test := _ODD_IN_SQLITE.get(attribute.type.partition(" with")[0]))
        ]
        # One pass shows that most files have no odd value at all.
        any_odd = f"{self._table} WHERE {' OR '.join(odd for _, odd in tests)} LIMIT 1"
        if tests and any(self._select([tests[0][0].name], any_odd)):
            for attribute, odd in tests:
                for (text,) in self._select([attribute.name], f"{self._table} WHERE {odd}"):
                    attribute.reread(text)

    def _select(self, columns: list[str], rows: str) -> Iterator[list[Any]]:
        # As JSON, a text gets past its NUL. quote() gives all of a double's digits.
        exact = "iif(typeof({0}) IN ('text', 'null'), {0}, quote({0}))"
        cells = ", ".join(exact.format(_quoted(name)) for name in columns)
        query = f"SELECT json_array({cells}) AS cells FROM {rows}"
        with pyogrio.open_arrow(self._address, sql=query, use_pyarrow=True) as (_, reader):
            for batch in reader:
                yield from map(json.loads, batch["cells"].to_pylist())

    def rows(self) -> Iterator[list[str | None]]:
        wanted = [attribute.name for attribute in self._attributes if attribute.position is None]
        return self._select(wanted, self._table)


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
