"""Rows that were set aside (rejects), and rows that were copied but look wrong (suspects).

Both are kept in the table `dsp_pipeline.finding`, under the step that found them. A new test of one
source row is an entry in `_reject_reasons` or `_suspect_reasons`, and a line in docs/migration.md.
Repeated keys, a database's own errors, placement and the KPIs give their reasons where they arise.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from psycopg.sql import SQL, Composable, Identifier

from dsp_pipeline.db.checksums import row_digest
from dsp_pipeline.db.postgres import Connection, one, reading, run, stream, values
from dsp_pipeline.db.sql import column_list, fragment, listed, statement
from dsp_pipeline.errors import shorten
from dsp_pipeline.migration.tables.table import Table
from dsp_pipeline.portal.tables import PROPERTIES, dsp_table, link_of

_NO_GEOMETRY = "geom IS NULL OR ST_IsEmpty(geom)"
#: `listing` gives these of each row.
FIELDS = ("table", "id", "status", "reason", "detail", "since")
#: For these reasons it is the target's table that will not take a row.
TARGET_REFUSALS = ["refused", "too_long", "missing_value", "wrong_geometry_type"]


def staged_digest(table: Table) -> Composable:
    """Returns SQL for the digest of a row as `source_rows.shaped_rows` gives it."""
    values = fragment("{}, dsp_pipeline_date IS NULL", column_list(table.columns))
    return row_digest(values, Identifier("geom"))


def _reject_reasons(
    table: Table, parents: Composable | None
) -> Iterator[tuple[str, Composable, object]]:
    """Yields each reason with its test and detail. The first test that a row meets rejects it."""
    yield "no_key", SQL("coalesce(id, '') = ''"), f"{table.origin.key.name} is empty"
    for created in table.origin.dates[:1]:
        yield "no_creation_date", SQL("dsp_pipeline_date IS NULL"), f"{created.name} is NULL"
    if not table.is_territory:
        yield "no_geometry", SQL(_NO_GEOMETRY), "the geometry is NULL or empty"
    x, y = (180, 90) if table.in_degrees else (10**9, 10**9)
    yield (
        "out_of_range",
        statement("migration/journal/is_out_of_range", srid=table.srid, x=x, y=y),
        SQL("concat(Box2D(geom), ' cannot be in SRID ', ST_SRID(geom))"),
    )
    if table.geometry_type != "GEOMETRY":
        yield (
            "wrong_geometry_type",
            fragment("GeometryType(geom) <> {} AND NOT ST_IsEmpty(geom)", table.geometry_type),
            fragment("GeometryType(geom) || {}", f" in a column of {table.geometry_type}"),
        )
    for field in table.fields:
        column = Identifier(field.name)
        target = field.target
        if target.required:
            yield "missing_value", fragment("{} IS NULL", column), f"{field.name} is NULL"
        if target.is_text and target.modifiers:
            limit = int(target.modifiers[0])
            too_long = fragment("length({}) > {}", column, limit)
            yield "too_long", too_long, f"{field.name} is over {limit} characters"
    if table.link and table.link_field:
        column = Identifier("s", table.link.column)
        unknown = "{0} IS NOT NULL AND NOT EXISTS (SELECT FROM {1} AS p WHERE p.id = {0})"
        yield (
            "unknown_parent",
            fragment(unknown, column, parents or dsp_table(table.link.parent)),
            fragment("{} || {}", column, _is_not_in(table.link.parent)),
        )


def _is_not_in(parent: str) -> str:
    return f" is not in {parent}"


def _suspect_reasons(table: Table) -> Iterator[tuple[str, Composable, object]]:
    yield "invalid_geometry", SQL("NOT ST_IsValid(geom, 0)"), SQL("ST_IsValidReason(geom)")
    future = SQL("dsp_pipeline_date > now() + interval '10 minutes'")
    yield "future_date", future, SQL("dsp_pipeline_date::text")
    if table.is_territory:
        yield "no_geometry", SQL(_NO_GEOMETRY), "copied without an outline"
    if table.in_degrees:
        crossing = SQL("dsp_pipeline.crosses_antimeridian(geom)")
        yield "crosses_antimeridian", crossing, "its box spans the globe"
    if table.link_field:
        unlinked = fragment("{} IS NULL", Identifier(table.link_field.name))
        detail = "it has no parent" if table.is_territory else "it is in no download file"
        yield "no_parent", unlinked, detail


def set_aside(geo: Connection, table: Table, parents: Composable | None = None) -> None:
    """Moves the rows that cannot be copied out of `staged`. `parents` stands in for their table."""
    faults = SQL("\n").join(
        fragment("WHEN {} THEN ARRAY[{}, {}]", test, reason, detail)
        for reason, test, detail in _reject_reasons(table, parents)
    )
    query = statement(
        "migration/journal/set_aside_rows",
        faults=faults,
        digest=staged_digest(table),
        may_repeat=not table.origin.key_is_unique,
    )
    run(geo, query)


def note_suspects(geo: Connection, table: Table) -> None:
    found = list(_suspect_reasons(table))
    tests = listed(fragment("CASE WHEN {} THEN {} END", test, detail) for _, test, detail in found)
    reasons = [reason for reason, *_ in found]
    run(geo, statement("migration/journal/note_suspects", tests=tests, reasons=reasons))


def begin(geo: Connection) -> None:
    """Creates `found`, where this transaction collects its rejects and suspects."""
    run(geo, statement("migration/journal/create_found"))


def save(geo: Connection, table_name: str, step: str, examined: Composable) -> None:
    query = statement(
        "migration/journal/save_rejects", table_name=table_name, step=step, examined=examined
    )
    run(geo, query)


def save_refusals(geo: Connection, table_name: str, step: str, errors: dict[str, str]) -> None:
    if not errors:
        return
    ids = list(errors)
    details = list(errors.values())
    insert = "INSERT INTO found SELECT unnest({}::text[]), true, 'refused', unnest({}::text[])"
    with geo.transaction():
        begin(geo)
        run(geo, fragment(insert, ids, details))
        # What is known of the version that the table still holds stays true.
        save(geo, table_name, step, fragment("rejected AND row_id = ANY ({}::text[])", ids))


def ids_where(table_name: str, condition: Composable) -> Composable:
    """Returns a query for the ids of a table's rejects and suspects that meet a condition."""
    query = "SELECT row_id FROM dsp_pipeline.finding WHERE table_name = {} AND {}"
    return fragment(query, table_name, condition)


def set_aside_ids(table_name: str) -> Composable:
    """Returns a query for the ids of which no row was copied in its newest version."""
    return ids_where(table_name, SQL("step = 'load' AND rejected AND reason <> 'repeated_key'"))


def refused_ids(geo: Connection, table_name: str, step: str) -> list[str]:
    """Returns the ids of the rows on which a database raised an error."""
    return values(geo, ids_where(table_name, fragment("step = {} AND reason = 'refused'", step)))


def refused_by_target(table_name: str) -> Composable:
    """Returns a query for the ids whose newest version, or new parent, geo-target refuses."""
    refused = fragment("reason = ANY ({})", TARGET_REFUSALS)
    if link := link_of(table_name):
        refused = fragment(
            "{} OR reason = 'unknown_parent' AND detail IN (SELECT row_id || {} FROM ({}) AS p)",
            refused,
            _is_not_in(link.parent),
            refused_by_target(link.parent),
        )
    return ids_where(table_name, fragment("step = 'load' AND ({})", refused))


def located_by_shape(table: Table) -> Composable:
    """Returns the condition that a stored property has a level 3 that the source does not name."""
    if table.link_field and table.link_field.source:
        return fragment("id IN ({})", ids_where(PROPERTIES, SQL("reason = 'located_by_shape'")))
    return SQL("true")


@dataclass(frozen=True)
class Counts:
    rejects: int
    suspects: int
    commonest: str | None


def counts(geo: Connection, table_name: str) -> Counts:
    return Counts(*one(geo, statement("migration/journal/count_rejects", table_name=table_name)))


def count_since(geo: Connection, time: datetime) -> dict[str, int]:
    """Counts each table's rows that have been rejected since then."""
    return dict(run(geo, statement("migration/journal/count_rejects_since", time=time)).fetchall())


def by_reason(geo: Connection, table_name: str | None = None) -> list[dict[str, Any]]:
    """Returns each table's count of each reason, with the first ids and one detail.

    Rejects come before suspects.
    """
    query = statement("migration/journal/count_by_reason", table_name=table_name)
    return [row._asdict() for row in run(geo, query)]


def describe(geo: Connection, table_name: str) -> str:
    """Sums up a table's rejects: `25 for unknown_parent (a, b, c, ...); 1 for no_geometry (d)`."""
    described = []
    for group in by_reason(geo, table_name):
        if group["status"] != "set aside":
            continue
        examples = shorten(", ".join(group["examples"]), 200)
        if group["rows"] > len(group["examples"]):
            examples += ", ..."
        described.append(f"{group['rows']:,} for {group['reason']} ({examples})")
    return "; ".join(described)


def digest(geo: Connection) -> tuple[int, str]:
    """Counts all rejects and suspects, and gives a digest of them."""
    count, summed = one(geo, statement("migration/journal/digest_rejects"))
    return count, summed


def of_every_reason(geo: Connection, limit: int) -> list[dict[str, Any]]:
    """Returns at most so many rejects and suspects, leaving out only those of common reasons."""
    query = statement("migration/journal/select_rejects_of_every_reason", limit=limit)
    return [row._asdict() for row in run(geo, query)]


def listing(
    geo: Connection,
    table_name: str | None,
    ids: Sequence[str],
    reason: str | None,
    limit: int | None,
) -> Iterator[dict[str, Any]]:
    """Yields the rejects and suspects. A filter that is None or empty is not applied."""
    parts = {"table_name": table_name, "ids": list(ids) or None, "reason": reason, "limit": limit}
    with reading(geo):
        rows = stream(geo, statement("migration/journal/select_rejects", **parts))
        yield from (row._asdict() for row in rows)
