"""Keeps a withdrawn property out when its id changes, or else stops the copy of properties.

An id changes when the settings name another column as the key. With the key that `dsp import`
makes from a row's contents, it changes with every edit.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

from psycopg.errors import UndefinedColumn
from psycopg.sql import Identifier

from dsp_pipeline.db.postgres import Connection, Source, run
from dsp_pipeline.db.sql import TRUE, fragment, statement
from dsp_pipeline.errors import GuardError, shorten
from dsp_pipeline.migration.journal import column_history
from dsp_pipeline.migration.source import source_rows
from dsp_pipeline.migration.tables.table import CONTENT_KEY, Table
from dsp_pipeline.portal import withdrawals
from dsp_pipeline.portal.withdrawals import PROPERTY
from dsp_pipeline.runtime.progress import Progress


def _translate(
    source: Source, table: Table, ids: Collection[str], known: str, wanted: str
) -> dict[str, list[str]]:
    """Maps values of one source column to those of another, unless either column is gone."""
    if not ids:
        return {}
    known_column = Identifier(known)
    wanted_column = Identifier(wanted)
    pairs = fragment("{}::text AS known, {}::text AS wanted", known_column, wanted_column)
    among = fragment(
        "{}::text = ANY ({}::text[]) AND {} IS NOT NULL", known_column, list(ids), wanted_column
    )
    every_row = replace(table.origin, where="true", not_withdrawn=TRUE)
    try:
        with source.reading() as connection:
            rows = run(connection, source_rows.select(every_row, pairs, among)).fetchall()
    except UndefinedColumn:
        return {}
    found: dict[str, list[str]] = {}
    for id, other_id in rows:
        found.setdefault(id, []).append(other_id)
    return found


def _at_source(source: Source, table: Table, ids: Collection[str]) -> set[str]:
    key = table.origin.key.name
    return set(_translate(source, table, ids, key, key))


def _withdrawn(geo: Connection) -> dict[str, Any]:
    rows = run(geo, statement("migration/source/select_withdrawn_properties"))
    return {row.id: row for row in rows}


def _former_keys(geo: Connection, table: Table) -> list[str]:
    return sorted(set(column_history.keys(geo, table.name)) - {table.origin.key.name})


def _out_under_new_ids(
    source: Source, geo: Connection, table: Table, ids: Collection[str], out: Collection[str]
) -> set[str]:
    """Returns those of the ids that are former ids of properties which are still withdrawn."""
    found = set()
    for former in _former_keys(geo, table):
        for id, new_ids in _translate(source, table, ids, former, table.origin.key.name).items():
            if all(new_id in out for new_id in new_ids):
                found.add(id)
    return found


def withdraw_new_ids(
    source: Source, geo: Connection, dsp: Connection, table: Table, progress: Progress
) -> None:
    """Withdraws each withdrawn property under the id that a new key gives it.

    Call it before the new key is saved in the columns' history. A property that the source does
    not show under its former key is noted, and is looked for again by each later run.
    """
    key = table.origin.key.name
    earlier_keys = column_history.keys(geo, table.name)
    former = earlier_keys[-1] if earlier_keys else key
    if former != key:
        keys = {"former_key": former, "key": key}
        run(geo, statement("migration/source/note_unfollowed_withdrawals", **keys))
    out = _withdrawn(geo)
    lost = {id: withdrawal for id, withdrawal in out.items() if withdrawal.former_key}
    # An operator who withdraws an id again, under the new key, says that it has stayed the same.
    followed = _at_source(source, table, [id for id in lost if lost[id].is_repeated])
    moved = []
    for former_key in sorted({withdrawal.former_key for withdrawal in lost.values()}):
        ids = [id for id in lost if lost[id].former_key == former_key]
        for id, new_ids in _translate(source, table, ids, former_key, key).items():
            withdrawals.decide(geo, dsp, PROPERTY, sorted(set(new_ids)), True, lost[id].reason)
            followed.add(id)
            moved += [f"{id} as {new_id}" for new_id in new_ids if new_id != id]
    if still_lost := lost.keys() - followed:
        still_lost -= _out_under_new_ids(source, geo, table, still_lost, _withdrawn(geo))
    forget = "DELETE FROM dsp_pipeline.unfollowed_withdrawal WHERE id <> ALL ({}::text[])"
    run(geo, fragment(forget, sorted(still_lost)))
    if moved:
        progress.warn(
            f"The key is now {key}. These are withdrawn under both ids: "
            f"{shorten(', '.join(moved))}."
        )


def require_withdrawals_hold(source: Source, geo: Connection, table: Table) -> None:
    """Raises if a withdrawn property may be among the source's rows under an unknown id.

    Call it after reading the rows to copy, so that no edit can come between the two.
    """
    key = table.origin.key.name
    out = _withdrawn(geo)
    if lost := [id for id, withdrawal in out.items() if withdrawal.former_key]:
        raise GuardError(
            f"batch.area-of-interest.primary-key: is now {key}, and the source does not tell "
            f"which {key} these withdrawn properties have: {shorten(', '.join(lost))}. No "
            "property is copied, as that could publish them again. Set the key back to "
            f"{out[lost[0]].former_key}, or run `dsp withdraw ID` with the id that each has now, "
            "even if it is the same. Then run `dsp withdraw --undo ID` with each id that is no "
            "longer in use."
        )
    if key != CONTENT_KEY:
        return
    gone = out.keys() - _at_source(source, table, out)
    if gone := gone - _out_under_new_ids(source, geo, table, gone, out):
        raise GuardError(
            f"These withdrawn properties were edited or deleted at the source: "
            f"{shorten(', '.join(sorted(gone)))}. The key is {key}, which changes with every "
            "edit, so no property is copied, as that could publish them again. Find each in "
            f"{table.origin.written}, and run `dsp withdraw ID` with its new {key}. Then run "
            "`dsp withdraw --undo ID` with each old one. To avoid this, import with a --key that "
            "stays the same."
        )


def former_ids(source: Source, geo: Connection, table: Table, ids: Sequence[str]) -> list[str]:
    """Returns the ids that the same properties have under the other keys that the table has had.

    Old versions and change files have the former ids. One that is now another property's id is
    left alone. Until a load has followed a new key, the portal itself shows the former ids, so
    one of those is answered with the present id.
    """
    key = table.origin.key.name
    former_keys = _former_keys(geo, table)
    if not former_keys:
        return []
    absent = set(ids) - _at_source(source, table, ids)
    former = set[str]()
    present = set[str]()
    for former_key in former_keys:
        former.update(*_translate(source, table, ids, key, former_key).values())
        present.update(*_translate(source, table, absent, former_key, key).values())
    former -= _at_source(source, table, former)
    return sorted((former | present) - set(ids))
