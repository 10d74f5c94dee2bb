"""Checks the settings against all three catalogues and describes each table. Writes nothing."""

from dataclasses import replace

import psycopg
from psycopg.sql import SQL, Composable, Identifier

from dsp_pipeline.config.base import nearest
from dsp_pipeline.config.settings import Settings
from dsp_pipeline.config.tables import AreaOfInterest, Layer, Territory
from dsp_pipeline.errors import ConfigError
from dsp_pipeline.migration import contract
from dsp_pipeline.migration.selection import Selected, check_selection, selected_tables
from dsp_pipeline.migration.table import LEVELS, MIRRORED, Field, Origin, Table
from dsp_pipeline.services import catalogue
from dsp_pipeline.services.catalogue import Column, Columns, Crs, dsp_table
from dsp_pipeline.services.postgres import Connection, first_line, one, run, value
from dsp_pipeline.services.sql import fragment, statement

_DATES = ("timestamptz", "timestamp", "date")


def describe_tables(
    settings: Settings, source: Connection, geo: Connection, dsp: Connection
) -> list[Table]:
    """The enabled tables, parents first. Raises every problem at once."""
    _check_servers({"source": source, "geo-target": geo, "target": dsp})
    problems = check_selection(settings, geo)
    tables = []
    for entry in selected_tables(settings):
        reader = _Reader(entry, settings, source, geo, dsp)
        if table := reader.table():
            tables.append(table)
        problems += reader.problems
    if problems:
        raise ConfigError(*problems)
    return tables


def _check_servers(connections: dict[str, Connection]) -> None:
    servers = {
        name: one(connection, statement("catalogue/select_server"))
        for name, connection in connections.items()
    }
    problems = [
        f"spring.datasource.{name}: PostGIS is not installed in this database, or not on the "
        "role's search_path. Run CREATE EXTENSION postgis there."
        for name, server in servers.items()
        if not server.has_postgis
    ]
    if servers["target"] == servers["geo-target"]:
        problems.append(
            "spring.datasource.geo-target: is the same database as spring.datasource.target, but "
            "the two hold different tables of the same names. Give each its own database."
        )
    if problems:
        raise ConfigError(*problems)


class _Reader:
    """Reads one table's block of settings."""

    def __init__(
        self,
        entry: Selected,
        settings: Settings,
        source: Connection,
        geo: Connection,
        dsp: Connection,
    ) -> None:
        self.name, self.key, self.block = entry.name, entry.key, entry.block
        self.sync_key = entry.sync_key
        self.zone = entry.block.source_timezone or settings.batch.source_timezone
        self.source, self.geo = source, geo
        self.problems: list[str] = []
        self.columns: Columns = {}
        self.targets = {"geo-target": catalogue.table_columns(geo, dsp_table(self.name))}
        if self.name in MIRRORED:
            self.targets["dsp-db"] = catalogue.table_columns(dsp, dsp_table(self.name))

    def problem(self, key: str, message: str) -> None:
        line = f"{self.key}.{key}: {message}"
        if line not in self.problems:
            self.problems.append(line)

    def table(self) -> Table | None:
        block = self.block
        relation = self._relation()
        if relation is None:
            return None
        key = self._column("primary-key", block.primary_key)
        geometry = self._column("geometry-column", block.geometry_column, ("geometry", "geography"))
        created = self._column("creation-date-column", block.creation_date_column, _DATES)
        updated = self._column("updated-at-column", block.updated_at_column, _DATES)
        self._check_filter(relation)
        if isinstance(block, Territory):
            wanted = self._territory_fields(block, key, geometry)
        else:
            wanted = self._feature_fields(block, key, created, updated, geometry)
        fields = tuple(self._fit(field) for field in wanted)
        dates = tuple(date for date in (created, updated) if date)
        for date in dates:
            self._need_zone(date)
        self._check_targets(fields)
        crs = self._crs(relation, geometry)
        if self.problems or not (key and geometry and crs):
            return None
        indexes = []
        if isinstance(relation, Identifier):
            indexes = catalogue.plain_indexes(self.source, relation)
        unique = any(index.unique and index.columns == [key.name] for index in indexes)
        stored = self.targets["geo-target"].get("geom")
        default_type = ["MultiPolygon" if self.name in LEVELS else "Geometry"]
        return Table(
            name=self.name,
            sync_key=self.sync_key,
            origin=Origin(
                block.source_table,
                relation,
                block.where_clause,
                key,
                unique,
                geometry,
                dates,
                self.zone or "UTC",
                tuple(indexes),
            ),
            fields=fields,
            srid=crs.srid,
            in_degrees=crs.in_degrees,
            geometry_type=((stored.modifiers or ["Geometry"]) if stored else default_type)[
                0
            ].upper(),
        )

    def _ask_source(self, key: str, query: Composable, remedy: str) -> bool:
        try:
            with self.source.transaction():
                run(self.source, query)
        except (psycopg.ProgrammingError, psycopg.DataError, psycopg.NotSupportedError) as error:
            self.problem(key, f"the source says: {first_line(error)}. {remedy}")
            return False
        return True

    def _relation(self) -> Composable | None:
        written = self.block.source_table
        relation: Composable = SQL(written)
        if not written.startswith("("):
            found = one(self.source, statement("catalogue/select_relations", written=written))
            if found is None:
                self.problem(
                    "source-table",
                    f"the source has no table or view {written!r}. Write it as schema.table.",
                )
                return None
            relation = Identifier(*found)
        remedy = "Check the role's SELECT privilege; write a subquery as (SELECT ...) AS name."
        probe = fragment("SELECT * FROM {}\nLIMIT 0", relation)
        if not self._ask_source("source-table", probe, remedy):
            return None
        self.columns = catalogue.query_columns(self.source, relation)
        return relation

    def _check_filter(self, relation: Composable) -> None:
        where = SQL(self.block.where_clause)
        probe = fragment(
            "SELECT FROM (SELECT * FROM {}\nWHERE ({}\n)) AS s LIMIT 0", relation, where
        )
        self._ask_source("where-clause", probe, "Write an SQL condition, without WHERE or `;`.")

    def _column(self, key: str, written: str | None, types: tuple[str, ...] = ()) -> Column | None:
        if written is None:
            return None
        fitting = [c.name for c in self.columns.values() if not types or c.base in types]
        name = catalogue.resolve_name(written, self.columns)
        if name in fitting:
            return self.columns[name]
        cause = (
            f"{self.block.source_table} has no column {written!r}."
            if name is None
            else f"{name!r} is of type {self.columns[name].type}, not {' or '.join(types)}."
        )
        choices = f" Use one of: {', '.join(fitting)}." if fitting else " Add one, or use a view."
        self.problem(key, cause + (nearest(written, fitting) or choices))
        return None

    def _need_zone(self, column: Column) -> None:
        if column.base != "timestamptz" and not self.zone:
            self.problem(
                "source-timezone",
                f"{column.name!r} has no time zone. Set this key or batch.source-timezone.",
            )

    def _territory_fields(
        self, block: Territory, key: Column | None, geometry: Column | None
    ) -> list[Field]:
        known = self.targets["geo-target"] or contract.territory_columns(self.name)
        known = {name: column for name, column in known.items() if column.base != "geometry"}
        mapping = {
            catalogue.resolve_name(old, self.columns): new
            for old, new in block.column_mapping.items()
        }
        fields: dict[str, Field] = {}
        for written in block.persist_columns:
            column = self._column("persist-columns", written)
            if column is None or column == geometry:
                continue
            wanted = mapping.get(column.name, column.name)
            name = catalogue.resolve_name(wanted, known)
            if name is None:
                self.problem(
                    "column-mapping",
                    f"{column.name!r} would go to {wanted!r}, which dsp.{self.name} does not "
                    f"have. Map it to one of {', '.join(known)}, or add it to both targets.",
                )
            elif name in fields and fields[name].source != column:
                self.problem("column-mapping", f"two columns go to {name!r}. Remove one.")
            else:
                fields[name] = Field(column, known[name])
        if key and ("id" not in fields or fields["id"].source != key):
            self.problem("persist-columns", f"list the key {key.name!r} here and map it to id.")
        if "name" not in fields:
            self.problem("persist-columns", "no column goes to name. List one and map it.")
        return [fields[name] for name in known if name in fields]

    def _feature_fields(
        self,
        block: AreaOfInterest | Layer,
        key: Column | None,
        created: Column | None,
        updated: Column | None,
        geometry: Column | None,
    ) -> list[Field]:
        dates = {"created_at": created, "updated_at": updated}
        if isinstance(block, Layer):
            link = self._column("area-of-interest-id-column", block.area_of_interest_id_column)
            label = self._column("label-column", block.label_column)
            roles = {"id": key, "area_of_interest_id": link, **dates, "label": label}
        else:
            link = self._column("territory-level-3-column", block.territory_level_3_column)
            area = self._column("total-area-column", block.total_area_column)
            roles = {"id": key, **dates, "territory_level_3_id": link, "area": area}
        fields = [
            Field(column, contract.role_column(name, column))
            for name, column in roles.items()
            if column or name == "territory_level_3_id"
        ]
        taken = [*roles.values(), geometry]
        reserved = {*roles, "geom", "boundary_box", "centroid_coordinates"}
        for written in block.additional_columns:
            column = self._column("additional-columns", written)
            if column and (column in taken or column.name.lower() in reserved):
                self.problem(
                    "additional-columns",
                    f"{written!r} is listed twice, has a role already, or is a name that the "
                    "target uses itself. Remove it, or rename it in a view.",
                )
            elif column:
                taken.append(column)
                fields.append(Field(column, contract.extra_column(column)))
        return fields

    def _fit(self, field: Field) -> Field:
        """The field as the existing tables hold it."""
        existing = {
            side: found[field.name] for side, found in self.targets.items() if field.name in found
        }
        target = existing.get("geo-target", field.target)
        if field.source is None:
            return replace(field, target=target)
        for side, column in (existing or {"geo-target": target}).items():
            if not contract.holds(column, field.source):
                self.problem(
                    "source-table",
                    f"column {field.source.name!r} is {field.source.type}, which does not fit "
                    f"dsp.{self.name}.{column.name} ({column.type}) on {side}. Change the type "
                    "there with ALTER TABLE, or cast it in a view.",
                )
        if target.base == "timestamptz" and field.source.base in _DATES:
            self._need_zone(field.source)
        return replace(field, target=target)

    def _check_targets(self, fields: tuple[Field, ...]) -> None:
        if self.problems:
            return
        filled = {field.name for field in fields} | {"geom", "boundary_box", "centroid_coordinates"}
        for side, columns in self.targets.items():
            needed = {"id", "geom" if side == "geo-target" else "boundary_box"}
            if self.name in LEVELS:
                needed |= {field.name for field in fields}
            for name in sorted(needed - set(columns)) if columns else ():
                self.problem(
                    "target-table",
                    f"dsp.{self.name} on {side} has no column {name!r}. Add it, and check that "
                    "spring.datasource.target and geo-target are not swapped.",
                )
            for column in columns.values():
                if column.required and not column.has_default and column.name not in filled:
                    self.problem(
                        "target-table",
                        f"dsp.{self.name}.{column.name} on {side} is NOT NULL, but nothing fills "
                        "it. Copy a column to it, or give it a default.",
                    )

    def _crs(self, relation: Composable, geometry: Column | None) -> Crs | None:
        srid = self.block.srid
        if srid is None and geometry:
            first = "SELECT ST_SRID({0}) FROM {1}\nWHERE ST_SRID({0}) > 0 LIMIT 1"
            stored = self.targets["geo-target"].get("geom")
            srid = (
                geometry.srid
                or (stored and stored.srid)
                or value(self.source, fragment(first, Identifier(geometry.name), relation))
            )
            if not srid:
                self.problem("srid", f"{geometry.name!r} has no SRID to go by. Set this key.")
        if not srid:
            return None
        crs = catalogue.find_crs(self.geo, srid)
        if crs is None:
            self.problem("srid", f"geo-target does not know SRID {srid}. Use an EPSG code.")
        return crs
