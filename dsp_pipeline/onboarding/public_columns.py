"""Decides from a column's sampled values whether a draft may publish it.

A column is private unless it is shown to be harmless. No list of personal names is complete.
"""

import re
from collections.abc import Sequence

from dsp_pipeline.db.introspection import Column
from dsp_pipeline.imports.names import suggests
from dsp_pipeline.imports.personal_values import personal_kinds

DATES = ("timestamptz", "timestamp", "date")
NUMBERS = ("int2", "int4", "int8", "numeric", "float4", "float8")
_MAX_CODES = 50
#: On average, each value of a list of codes occurs at least this often.
_MIN_REPEATS = 3
#: This matches codes such as AT, 3543402 or UNDER_REVIEW. A longer number may be a postcode or a
#: document.
_CODE = re.compile(r"[A-Z0-9]{1,3}|-?[0-9]{1,7}|[A-Z]+(_[A-Z0-9]+)+|true|false")
_FRACTION = re.compile(r"\.[0-9]*[1-9]")
_WRITTEN_DATE = re.compile(
    r"([0-9]{4}-[0-9]{2}-[0-9]{2}|([0-9]{1,2}[/.-]){2}[0-9]{4})([ T][0-9:.+Z-]+)?"
)
_STAMPED_TIME = re.compile(r"[ T][0-9]{2}:(?!00:00(?!\.))")
_LISTED_IN_WORDS = ("category", "level 1", "level 2", "level 3")


def reason_to_keep_private(column: Column, sample: Sequence[str], is_link: bool) -> str | None:
    """Returns why the column is left out of a draft, or None if it is harmless.

    `sample` has its values as text, without the empty ones. `is_link` says that they are the
    keys of another table that is published.
    """
    if suggests(column.name, "personal"):
        return "its name may be personal"
    if kinds := personal_kinds(sample):
        return f"looks like {' and '.join(kinds)}"
    if not sample:
        return "no values to judge by"
    if is_registry_date(column, sample):
        return None
    if column.base in DATES:
        return "a date that may be a person's"
    if is_link or _is_measure(column, sample) or _is_list_of_codes(column, sample):
        return None
    return "not a measure or a short list of codes"


def is_registry_date(column: Column, sample: Sequence[str]) -> bool:
    """Tells whether the column dates the record, and not something in a person's life.

    Its name must say so, unless its values have the time of day that a program stamps.
    """
    if suggests(column.name, "personal"):
        return False
    is_named_so = suggests(column.name, "created") or suggests(column.name, "updated")
    if column.base not in DATES:
        return is_named_so and bool(sample) and all(map(_WRITTEN_DATE.fullmatch, sample))
    stamped = sum(1 for value in sample if _STAMPED_TIME.search(value))
    return is_named_so or stamped > len(sample) / 2


def _is_measure(column: Column, sample: Sequence[str]) -> bool:
    """Tells whether the column holds a measure.

    A whole number may identify someone, so it is a measure only if its name says so.
    """
    if column.base not in NUMBERS:
        return False
    return suggests(column.name, "measure") or any(map(_FRACTION.search, sample))


def _is_list_of_codes(column: Column, sample: Sequence[str]) -> bool:
    """Tells whether the column holds a few codes that repeat.

    The names of a few clerks repeat too, so words count only in a column of kinds or places.
    """
    distinct = set(sample)
    if len(distinct) > _MAX_CODES or len(sample) < _MIN_REPEATS * len(distinct):
        return False
    if all(map(_CODE.fullmatch, distinct)):
        return True
    return any(suggests(column.name, meaning) for meaning in _LISTED_IN_WORDS)
