"""Rows that were set aside (rejects), and rows that landed but look wrong (suspects)."""

from collections.abc import Iterator
from typing import Any

from psycopg.sql import SQL, Composable, Identifier

from dsp_pipeline.migration.table import PROPERTIES, Table
from dsp_pipeline.services.catalogue import dsp_table
from dsp_pipeline.services.digest import row_digest
from dsp_pipeline.services.postgres import Connection, one, run, snapshot, stream
from dsp_pipeline.services.sql import column_list, fragment, listed, statement

_NO_GEOMETRY = "geom IS NULL OR ST_IsEmpty(geom)"


def staged_digest(table: Table) -> Composable:
    """Of a row as `source_rows.shaped_rows` gives it."""
    values = fragment('{}, "stamp " IS NULL', column_list(table.columns))
    return row_digest(values, Identifier("geom"))


def _faults(table: Table) -> Iterator[tuple[str, Composable, object]]:
    """Reason, test and detail. A row is set aside for the first test that it meets."""
    yield "no_key", SQL("coalesce(id, '') = ''"), f"{table.origin.key.name} is empty"
    yield "no_creation_date", SQL('"stamp " IS NULL'), f"{table.origin.dates[0].name} is NULL"
    if not table.is_territory:
        yield "no_geometry", SQL(_NO_GEOMETRY), "the geometry is NULL or empty"
    x, y = (180, 90) if table.in_degrees else (10**9, 10**9)
    yield (
        "out_of_range",
        statement("migration/is_out_of_range", srid=table.srid, x=x, y=y),
        SQL("concat(Box2D(geom), ' cannot be in SRID ', ST_SRID(geom))"),
    )
    if table.geometry_type != "GEOMETRY":
        yield (
            "wrong_geometry_type",
            fragment("GeometryType(geom) <> {} AND NOT ST_IsEmpty(geom)", table.geometry_type),
            fragment("GeometryType(geom) || {}", f" in a column of {table.geometry_type}"),
        )
    for field in table.fields:
        column, target = Identifier(field.name), field.target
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
            fragment(unknown, column, dsp_table(table.link.parent)),
            fragment("{} || {}", column, f" is not in {table.link.parent}"),
        )


def _doubts(table: Table) -> Iterator[tuple[str, Composable, object]]:
    yield "invalid_geometry", SQL("NOT ST_IsValid(geom, 0)"), SQL("ST_IsValidReason(geom)")
    future = SQL(""""stamp " > now() + interval '10 minutes'""")
    yield "future_date", future, SQL('"stamp "::text')
    if table.is_territory:
        yield "no_geometry", SQL(_NO_GEOMETRY), "copied without an outline"
    if table.in_degrees:
        crossing = SQL("dsp_pipeline.crosses_antimeridian(geom)")
        yield "crosses_antimeridian", crossing, "its box spans the globe"
    if table.link_field:
        unlinked = fragment("{} IS NULL", Identifier(table.link_field.name))
        detail = "it has no parent" if table.is_territory else "it is in no download file"
        yield "no_parent", unlinked, detail


def set_aside(geo: Connection, table: Table) -> None:
    """Moves the rows that cannot land out of `staged`."""
    faults = SQL("\n").join(
        fragment("WHEN {} THEN ARRAY[{}, {}]", test, reason, detail)
        for reason, test, detail in _faults(table)
    )
    query = statement(
        "migration/set_aside_rows",
        faults=faults,
        digest=staged_digest(table),
        may_repeat=not table.origin.key_is_unique,
    )
    run(geo, query)


def note_doubts(geo: Connection, table: Table) -> None:
    doubts = list(_doubts(table))
    tests = listed(fragment("CASE WHEN {} THEN {} END", test, detail) for _, test, detail in doubts)
    run(geo, statement("migration/note_doubts", doubts=tests, reasons=[d[0] for d in doubts]))


def begin(geo: Connection) -> None:
    """Creates `found` for this transaction."""
    run(geo, statement("migration/create_found"))


def save(geo: Connection, table_name: str, step: str, examined: Composable) -> None:
    query = statement(
        "migration/save_findings", table_name=table_name, step=step, examined=examined
    )
    run(geo, query)


def save_refusals(geo: Connection, table_name: str, step: str, errors: dict[str, str]) -> None:
    if not errors:
        return
    ids, details = list(errors), list(errors.values())
    insert = "INSERT INTO found SELECT unnest({}::text[]), true, 'refused', unnest({}::text[])"
    with geo.transaction():
        begin(geo)
        run(geo, fragment(insert, ids, details))
        # What is known of the version that the table still holds stays true.
        save(geo, table_name, step, fragment("rejected AND row_id = ANY ({}::text[])", ids))


def of(table_name: str, condition: Composable) -> Composable:
    """The ids of a table's findings that meet a condition."""
    query = "SELECT row_id FROM dsp_pipeline.finding WHERE table_name = {} AND {}"
    return fragment(query, table_name, condition)


def located_by_shape(table: Table) -> Composable:
    """Which stored properties have a level 3 that the source does not name."""
    if table.link_field and table.link_field.source:
        return fragment("id IN ({})", of(PROPERTIES, SQL("reason = 'located_by_shape'")))
    return SQL("true")


def counts(geo: Connection, table_name: str) -> Any:
    return one(geo, statement("migration/count_rejects", table_name=table_name))


def listing(
    geo: Connection, table_name: str | None = None, limit: int | None = None
) -> Iterator[dict[str, Any]]:
    condition = fragment("table_name = {}", table_name) if table_name else SQL("true")
    query = statement("migration/select_findings", condition=condition, limit=limit)
    with snapshot(geo):
        yield from (row._asdict() for row in stream(geo, query))
