"""Finds the columns that hold a declared area, a registration date and a cancellation."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import psycopg
from psycopg.sql import Identifier

from dsp_pipeline.config.tables import square_metres
from dsp_pipeline.db.postgres import Connection, values
from dsp_pipeline.db.sql import column_list, fragment, statement
from dsp_pipeline.imports.names import suggests
from dsp_pipeline.onboarding.candidates import Candidate
from dsp_pipeline.onboarding.public_columns import NUMBERS, reason_to_keep_private

_AREA_NAME = re.compile(r"(?i)[aá]rea|surf|superf|hectar|m2|ft2")
_STATUS_NAME = re.compile(r"(?i)status|statut|situa")
#: `estado` may also be a territory, where CA is no cancellation, so only words count in these.
_CONDITION_NAME = re.compile(r"(?i)condic|condit|estado|state|etat")
#: Python and PostgreSQL both read this pattern.
_CANCELLED = "^ *(cancell?ed|cancelad|anulad|annul)"
_MAX_STATUSES = 50
_DAY_AND_MONTH = re.compile(r"\s*([0-9]{1,2})[/.-]([0-9]{1,2})[/.-][0-9]{4}\b")
_ISO_DATE = re.compile(r"\s*[0-9]{4}-[0-9]{2}-[0-9]{2}")
#: These names are Portuguese or Spanish, in which the day always comes first.
_DAY_FIRST_NAME = re.compile(r"(?i)cria|creac|cadastr|registro|fecha")


@dataclass(frozen=True)
class DeclaredArea:
    column: str
    unit: str
    #: The column is within 5% of the measured area in this share of the sampled rows.
    share: float


@dataclass(frozen=True)
class Cancellation:
    column: str
    #: A property that is not cancelled meets this SQL condition.
    condition: str


@dataclass(frozen=True)
class Meanings:
    declared_area: DeclaredArea | None
    cancellation: Cancellation | None


def find_meanings(source: Connection, properties: Candidate) -> Meanings:
    return Meanings(_declared_area(source, properties), _cancellation(source, properties))


def _may_be_public(table: Candidate, column: str) -> bool:
    return column not in table.withdrawn and not suggests(column, "personal")


def _declared_area(source: Connection, table: Candidate) -> DeclaredArea | None:
    columns = [
        name
        for name in table.attributes
        if table.columns[name].base in NUMBERS and _may_be_public(table, name)
        # A GIS computes `shape_area` from the outline, so nobody has declared it.
        if name not in table.keys and not suggests(name, "geometry")
    ]
    if not columns or "area" in table.withdrawn:
        return None
    query = statement(
        "onboarding/select_area_ratios",
        table=table.relation,
        geometry=Identifier(table.geometry),
        srid=table.srid or 4326,
        columns=column_list(columns),
    )
    try:
        with source.transaction():
            rows = values(source, query)
    except (psycopg.InternalError, psycopg.DataError):
        # Outlines that are not in the SRID that they state have no area to compare with.
        return None
    ratios = {name: [row[i] for row in rows if row[i]] for i, name in enumerate(columns)}
    return best_declared_area(ratios)


def best_declared_area(ratios: Mapping[str, Sequence[float]]) -> DeclaredArea | None:
    """Takes each column's values per measured square metre, and picks one that mostly agrees.

    A number of fiscal modules can equal the square kilometres, so a unit other than the hectare
    counts only in a column that is named as an area.
    """
    found = []
    for column, its_ratios in ratios.items():
        units = ("ha", "m2", "km2", "ft2") if _AREA_NAME.search(column) else ("ha",)
        for unit in units:
            agreeing = sum(abs(ratio * square_metres(unit) - 1) <= 0.05 for ratio in its_ratios)
            if agreeing and agreeing >= len(its_ratios) / 2:
                found.append(DeclaredArea(column, unit, agreeing / len(its_ratios)))
    return max(
        found,
        key=lambda it: ("decl" in it.column.lower(), it.unit == "ha", it.share),
        default=None,
    )


def _cancellation(source: Connection, table: Candidate) -> Cancellation | None:
    """Reads every row's status, since the few cancelled ones may all come late in the table."""
    columns = [name for name in table.attributes if _STATUS_NAME.search(name)]
    columns += [name for name in table.attributes if _CONDITION_NAME.search(name)]
    distinct = "SELECT DISTINCT {0}::text FROM {1} WHERE {0}::text <> '' LIMIT {2}"
    for name in dict.fromkeys(columns):
        if not _may_be_public(table, name):
            continue
        query = fragment(distinct, Identifier(name), table.relation, _MAX_STATUSES + 1)
        statuses = values(source, query)
        # The filter needs the column on the portal, so it must be fit to publish.
        is_public = not reason_to_keep_private(table.columns[name], table.attributes[name], False)
        is_harmless = len(statuses) <= _MAX_STATUSES and all(map(str.isalpha, statuses))
        if (is_public or is_harmless) and (condition := uncancelled(name, statuses)):
            return Cancellation(name, condition)
    return None


def uncancelled(column: str, statuses: Sequence[str]) -> str | None:
    """Returns the condition that leaves out the cancelled, if the column's values can say so.

    Brazil's registry writes AT for active and CA for cancelled, so a file that has only the
    first may be followed by one with the second.
    """
    if _STATUS_NAME.search(column) and {"AT", "CA"} & set(statuses):
        return fragment("{} IS DISTINCT FROM 'CA'", Identifier(column)).as_string()
    if any(re.search(_CANCELLED, status, re.IGNORECASE) for status in statuses):
        return fragment("coalesce({}::text, '') !~* {}", Identifier(column), _CANCELLED).as_string()
    return None


def registration_date(table: Candidate) -> tuple[str, str] | None:
    """Returns the column in which the registry dates a row's creation, and the order in it."""
    for name, sample in table.attributes.items():
        is_named_so = suggests(name, "created") and not suggests(name, "updated")
        is_own = not name.startswith("import_")
        if is_named_so and is_own and _may_be_public(table, name):
            is_public = not reason_to_keep_private(table.columns[name], sample, False)
            if is_public and (order := date_order(name, sample)):
                return name, order
    return None


def date_order(column: str, sample: Sequence[str]) -> str | None:
    """Returns how to read a column's dates, or None if it has none or they may be read two ways."""
    pairs = [match.groups() for match in map(_DAY_AND_MONTH.match, sample) if match]
    if not pairs:
        return "day-first" if any(map(_ISO_DATE.match, sample)) else None
    is_day_first = any(int(first) > 12 for first, _ in pairs)
    is_month_first = any(int(second) > 12 for _, second in pairs)
    if is_day_first != is_month_first:
        return "day-first" if is_day_first else "month-first"
    return "day-first" if _DAY_FIRST_NAME.search(column) else None
