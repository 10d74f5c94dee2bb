"""Row-security policies at the source. A row that one hides looks exactly like a deleted row."""

from psycopg.sql import SQL

from dsp_pipeline.db.introspection import hiding_policies
from dsp_pipeline.db.postgres import Connection, Source
from dsp_pipeline.errors import DeleteGuardError
from dsp_pipeline.migration.source import source_rows
from dsp_pipeline.migration.tables.table import Table
from dsp_pipeline.portal import signatures


def _policies(source: Source, table: Table) -> list[str]:
    with source.reading() as connection:
        return hiding_policies(connection, source_rows.select(table.origin, SQL("*")))


def _hint(table: Table) -> str:
    return (
        f"{table.name}: row security at the source may hide rows from this role. Hidden rows are "
        "not copied, and count as deleted. If all rows are meant to be public, give the role "
        "BYPASSRLS."
    )


def warning(source: Source, table: Table) -> str | None:
    return _hint(table) if _policies(source, table) else None


def accept(source: Source, dsp: Connection, table: Table) -> None:
    """Accepts the present policies, so that what they hide may be deleted without asking."""
    signatures.save(
        dsp, f"row security {table.name}", signatures.signature(_policies(source, table))
    )


def notice_change(source: Source, dsp: Connection, table: Table) -> str | None:
    """Forgets the accepted policies if they have changed, and returns a warning if any apply.

    A policy that is lifted and comes back hides the rows that were copied in between.
    """
    policies = _policies(source, table)
    subject = f"row security {table.name}"
    if not signatures.is_saved(dsp, subject, signatures.signature(policies)):
        signatures.save(dsp, subject, signatures.signature([]))
    return _hint(table) if policies else None


def guard_deletes(source: Source, dsp: Connection, table: Table, rows: int) -> None:
    """Raises if policies that nobody has accepted may hide the rows to delete.

    Call it after finding those rows, since a policy may have come meanwhile.
    """
    policies = _policies(source, table)
    subject = f"row security {table.name}"
    if policies and not signatures.is_saved(dsp, subject, signatures.signature(policies)):
        raise DeleteGuardError(
            f"{rows:,} rows of {table.name} look deleted, but row security at the source has "
            "changed and may only hide them. The sweep deleted nothing. Let the role see the "
            "whole table. If hidden rows are meant to go, run `dsp run reconciliation "
            "--confirm-deletes`."
        )
