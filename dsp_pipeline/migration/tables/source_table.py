"""Looks up at the source what one table's settings name, and notes each problem under its key."""

import psycopg
from psycopg.sql import SQL, Composable

from dsp_pipeline.config.base import nearest
from dsp_pipeline.db import introspection
from dsp_pipeline.db.introspection import Column
from dsp_pipeline.db.postgres import Connection, first_line, run
from dsp_pipeline.db.sql import fragment
from dsp_pipeline.migration.tables.selection import Selected

DATES = ("timestamptz", "timestamp", "date")


class SourceTable:
    def __init__(self, connection: Connection, entry: Selected, zone: str | None) -> None:
        self.connection = connection
        self.entry = entry
        self.zone = zone
        self.problems: list[str] = []
        #: It is None if the table cannot be read.
        self.relation = self._find(entry.block.source_table)
        self.columns = (
            introspection.query_columns(connection, self.relation) if self.relation else {}
        )

    def problem(self, key: str, message: str) -> None:
        if (line := f"{self.entry.key}.{key}: {message}") not in self.problems:
            self.problems.append(line)

    def _find(self, written: str) -> Composable | None:
        is_subquery = written.startswith("(")
        relation = (
            SQL(written) if is_subquery else introspection.find_relation(self.connection, written)
        )
        if relation is None:
            cause = f"the source has no table or view {written!r}."
            self.problem("source-table", f"{cause} Write it as schema.table.")
            return None
        remedy = "Check the role's SELECT privilege; write a subquery as (SELECT ...) AS name."
        probe = fragment("SELECT * FROM {}\nLIMIT 0", relation)
        return relation if self._accepts("source-table", probe, remedy) else None

    def _accepts(self, key: str, query: Composable, remedy: str) -> bool:
        try:
            with self.connection.transaction():
                run(self.connection, query)
        except (psycopg.ProgrammingError, psycopg.DataError, psycopg.NotSupportedError) as error:
            self.problem(key, f"the source says: {first_line(error)}. {remedy}")
            return False
        return True

    def check_filter(self) -> None:
        probe = "SELECT FROM (SELECT * FROM {}\nWHERE ({}\n)) AS s LIMIT 0"
        query = fragment(probe, self.relation, SQL(self.entry.block.where_clause))
        self._accepts("where-clause", query, "Write an SQL condition, without WHERE or `;`.")

    def column(self, key: str, written: str | None, types: tuple[str, ...] = ()) -> Column | None:
        if written is None:
            return None
        fitting = [c.name for c in self.columns.values() if not types or c.base in types]
        name = introspection.resolve_name(written, self.columns)
        if name in fitting:
            return self.columns[name]
        cause = (
            f"{self.entry.block.source_table} has no column {written!r}."
            if name is None
            else f"{name!r} is of type {self.columns[name].type}, not {' or '.join(types)}."
        )
        choices = f" Use one of: {', '.join(fitting)}." if fitting else " Add one, or use a view."
        self.problem(key, cause + (nearest(written, fitting) or choices))
        return None

    def need_zone(self, column: Column) -> None:
        if column.base != "timestamptz" and not self.zone:
            remedy = "Set this key or batch.source-timezone."
            self.problem("source-timezone", f"{column.name!r} has no time zone. {remedy}")
