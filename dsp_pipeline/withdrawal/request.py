"""What an operator asks to withdraw or restore. It is checked whole before anything is recorded."""

from dataclasses import dataclass

from dsp_pipeline.config.base import nearest
from dsp_pipeline.config.tables import layer_table
from dsp_pipeline.db.postgres import values
from dsp_pipeline.db.sql import statement
from dsp_pipeline.errors import ConfigError, shorten
from dsp_pipeline.migration.journal import column_history, versions
from dsp_pipeline.migration.load.staging import ids_where
from dsp_pipeline.migration.reconcile.withdraw import stored_ids
from dsp_pipeline.migration.source import source_rows
from dsp_pipeline.migration.targets import leftover_columns
from dsp_pipeline.migration.targets.cycle import Cycle
from dsp_pipeline.portal import withdrawals
from dsp_pipeline.portal.tables import PROPERTIES
from dsp_pipeline.portal.withdrawals import COLUMN, PROPERTY


@dataclass(frozen=True)
class Withdrawal:
    ids: list[str]
    #: Each is written as TABLE.COLUMN.
    columns: list[str]
    undo: bool
    reason: str | None

    @classmethod
    def as_typed(
        cls, ids: list[str], columns: list[str], undo: bool, reason: str | None
    ) -> "Withdrawal":
        if not (ids or columns):
            raise ConfigError("Name what to withdraw: properties' ids, or a column.")
        names = [_column_name(column) for column in columns]
        return cls(list(dict.fromkeys(ids)), list(dict.fromkeys(names)), undo, reason or None)


def _column_name(typed: str) -> str:
    table, _, column = typed.removeprefix("dsp.").partition(".")
    if not column:
        raise ConfigError(f"Write the column {typed!r} with its table, as in {PROPERTIES}.owner.")
    return f"{layer_table(table)}.{column}"


def check(cycle: Cycle, request: Withdrawal) -> None:
    """A mistyped name must not pass for a withdrawal."""
    decided = withdrawals.decisions(cycle.geo, cycle.dsp)
    known = {(decision.kind, decision.name) for decision in decided}
    ids = [id for id in request.ids if (PROPERTY, id) not in known]
    columns = [name for name in request.columns if (COLUMN, name) not in known]
    if request.undo and (ids or columns):
        raise ConfigError(
            f"Never withdrawn: {_listed(ids + columns)}. Nothing was changed. "
            "`dsp withdraw --list` shows what is out."
        )
    if unknown := _unknown(cycle, ids):
        where = "the targets or at the source" if cycle.tables else "the targets"
        raise ConfigError(
            f"There is no property {_listed(unknown)} on {where}, so nothing was withdrawn. "
            "Check the id, and its capitals."
        )
    if not request.undo:
        for name in request.columns:
            _check_column(cycle, name, is_new=name in columns)


def _listed(names: list[str]) -> str:
    return shorten(", ".join(map(repr, names)))


def _unknown(cycle: Cycle, ids: list[str]) -> list[str]:
    """A property that is gone from the targets may still be in a file, or come back."""
    known = {*stored_ids(cycle.geo, ids), *stored_ids(cycle.dsp, ids)}
    known.update(values(cycle.geo, statement("withdrawal/select_remembered", ids=ids)))
    if table := cycle.tables.get(PROPERTIES):
        known.update(ids_where(cycle.source, table, source_rows.with_ids(table.origin, ids)))
    return [id for id in ids if not id or id not in known]


def _check_column(cycle: Cycle, name: str, is_new: bool) -> None:
    table_name, _, column = name.partition(".")
    if not (table := cycle.tables.get(table_name)):
        raise ConfigError(
            f"{name}: the settings copy no table {table_name!r}. Turn its job on, or use one of: "
            f"{', '.join(cycle.tables)}."
        )
    if column in table.columns:
        raise ConfigError(f"The settings still copy {name}. Take it out of them first.")
    leftover = leftover_columns.find(cycle.geo, cycle.dsp, table, with_defaults=True)
    if column in leftover:
        leftover_columns.require_unused(cycle.geo, cycle.dsp, table, column)
    is_remembered = column_history.was_copied(
        cycle.geo, table_name, column
    ) or versions.have_column(cycle.geo, table_name, column)
    if is_new and not (column in leftover or is_remembered):
        choices = f" Those left over are: {', '.join(leftover)}." if leftover else ""
        raise ConfigError(
            f"{table_name} has no column {column!r} that the settings have stopped copying."
            f"{nearest(column, leftover) or choices}"
        )
