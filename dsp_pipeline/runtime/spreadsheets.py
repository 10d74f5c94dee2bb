"""CSV that is safe to open in a spreadsheet."""

import csv
from collections.abc import Iterable
from typing import TextIO

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def inert(value: object) -> str:
    """Returns the value as text that a spreadsheet will not run as a formula."""
    text = "" if value is None else str(value)
    return f"'{text}" if text.startswith(_FORMULA_STARTS) else text


def write_rows(file: TextIO, headers: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    writer = csv.writer(file)
    writer.writerow(headers)
    writer.writerows(map(inert, row) for row in rows)


def as_typed(text: str) -> str:
    """Undoes `inert`."""
    return text[1:] if text.startswith("'") and text.startswith(_FORMULA_STARTS, 1) else text
