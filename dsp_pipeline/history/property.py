"""What has happened to one property and its features, as far back as the journal goes."""

from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from pathlib import Path
from typing import Any

from psycopg.sql import SQL, Composable, Identifier

from dsp_pipeline.config.settings import Settings
from dsp_pipeline.config.tables import square_metres
from dsp_pipeline.db.introspection import Column, Crs, find_crs, table_columns, table_exists
from dsp_pipeline.db.postgres import Connection, run, value, values
from dsp_pipeline.db.snapshot import open_snapshot
from dsp_pipeline.db.sql import TRUE, fragment, listed, statement
from dsp_pipeline.errors import PipelineError
from dsp_pipeline.formats.extract import Extract, FeatureTable
from dsp_pipeline.formats.values import as_text as spelled
from dsp_pipeline.history.output import OutputFiles, check_output, write_output
from dsp_pipeline.history.past import as_text, holds_all, outline_of_version, typed
from dsp_pipeline.migration.journal import versions
from dsp_pipeline.portal.databases import Databases
from dsp_pipeline.portal.tables import PROPERTIES, dsp_table

_VALIDITY = ("valid_from", "valid_to")


@dataclass(frozen=True)
class Edit:
    """One change to the property, or to a feature of it."""

    when: datetime
    table: str
    id: str
    kind: str
    #: It has `old` and `new`, as text, for each changed column. It is empty for a change whose
    #: version is not kept.
    values: dict[str, dict[str, str | None]]
    is_reshaped: bool
    area_before: Decimal | None
    area_after: Decimal | None


def stored_tables(settings: Settings, geo: Connection) -> list[str]:
    """Returns the names of the properties' and the layers' tables that exist on geo-target."""
    names = dict.fromkeys([PROPERTIES, *(layer.table for layer in settings.batch.layers)])
    return [name for name in names if table_exists(geo, dsp_table(name))]


def changes_of(geo: Connection, id: str, unit: str) -> list[dict[str, Any]]:
    """Returns the property's own journal entries, which need no versions."""
    if not table_exists(geo, dsp_table(PROPERTIES)):
        return []
    query = statement("history/select_changes", id=id, unit=square_metres(unit))
    return [row._asdict() for row in run(geo, query)]


def _versions(geo: Connection, name: str, ids: list[str]) -> Composable:
    return statement(
        "history/select_versions",
        table=dsp_table(name),
        table_name=name,
        ids=ids,
        outline=outline_of_version(name),
        attributes=versions.attributes(geo, name),
    )


def edits_of(settings: Settings, geo: Connection, id: str) -> list[Edit]:
    """Returns the edits of the property and of its features, oldest first."""
    found = []
    unit = square_metres(settings.kpis.area_unit_of_measurement)
    for name in stored_tables(settings, geo):
        own = "row_id = {}" if name == PROPERTIES else "{} IN (parent_before, parent_after)"
        condition = fragment(own, id)
        rows = "SELECT DISTINCT row_id FROM dsp_pipeline.journal WHERE table_name = {} AND {}"
        kept = _versions(geo, name, values(geo, fragment(rows, name, condition)))
        parts = {"table_name": name, "condition": condition, "versions": kept, "unit": unit}
        found += [
            (r.seq, _edit(name, r)) for r in run(geo, statement("history/select_edits", **parts))
        ]
    return [edit for _, edit in sorted(found, key=lambda pair: pair[0])]


def _edit(table: str, row: Any) -> Edit:
    old = row.old or {}
    new = row.new or {}
    changed = row.changed_columns or []
    names = [name for name in changed or old | new if name != "geom"]
    if row.kind == "update":
        # A version may be from before versions were kept, or a column may have been withdrawn.
        names = [name for name in names if name in old and name in new]
    pairs = {name: {"old": old.get(name), "new": new.get(name)} for name in names}
    return Edit(
        when=row.changed_at,
        table=table,
        id=row.row_id,
        kind=row.kind,
        values=pairs,
        is_reshaped="geom" in changed,
        area_before=row.area_before,
        area_after=row.area_after,
    )


def write_versions(settings: Settings, id: str, path: Path) -> OutputFiles:
    """Writes the property's versions to a file, with every column that any of them has.

    An unknown beginning or end is NULL.
    """
    check_output(path)
    table = dsp_table(PROPERTIES)
    with open_snapshot(Databases(settings).server("geo-target"), [table]) as snapshot:
        geo = snapshot.connection
        kept = _versions(geo, PROPERTIES, [id])
        present = table_columns(geo, table)
        srids = fragment("SELECT ST_SRID(geom) FROM ({}) AS v ORDER BY ended_by DESC", kept)
        if (srid := value(geo, srids)) is None:
            raise PipelineError(f"No version of property {id!r} is kept, so no file was written.")
        srid = present["geom"].srid or srid
        names = fragment(
            "SELECT DISTINCT jsonb_object_keys(attributes) FROM ({}) AS v ORDER BY 1", kept
        )
        columns = [
            c if c.name == "geom" or holds_all(geo, c, kept) else as_text(c)
            for c in present.values()
        ]
        columns += [
            Column(name, "text", "text") for name in values(geo, names) if name not in present
        ]
        layer = _with_validity(columns, kept, find_crs(geo, srid) or Crs(0, None, False))
        return write_output(Extract(snapshot, layer, TRUE), path)


def _with_validity(columns: list[Column], kept: Composable, crs: Crs) -> FeatureTable:
    own = ("version", *_VALIDITY)
    names = [*own, *(f"{c.name}_attr" if c.name in own else c.name for c in columns)]
    expressions = [
        SQL("row_number() OVER (ORDER BY ended_by NULLS LAST)"),
        # As text, since a GeoPackage would otherwise lose the fractions of a second.
        *(spelled(Column(name, "timestamptz", "timestamptz")) for name in _VALIDITY),
        *(typed(column, crs.srid) for column in columns),
    ]
    rows = "(SELECT * FROM (SELECT {} FROM ({}) AS v) AS named ({}))"
    table = fragment(rows, listed(expressions), kept, listed(map(Identifier, names)))
    types = [("bigint", "int8"), ("text", "text"), ("text", "text")]
    types += [(column.type, column.base) for column in columns]
    described = tuple(Column(name, *type) for name, type in zip(names, types, strict=True))
    return FeatureTable("versions", "version", table, described, ("version",), crs)
