"""The record of what must stay out of the portal, although the source has it.

Both targets keep it, and the later decision counts. So restoring one of them undoes no withdrawal.
"""

import secrets
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from psycopg.sql import SQL, Composable, Identifier

from dsp_pipeline.db.introspection import table_exists
from dsp_pipeline.db.postgres import Connection, run
from dsp_pipeline.db.sql import TRUE, fragment, statement, value_rows

PROPERTY, COLUMN = "property", "column"
_TABLE = Identifier("dsp_pipeline", "withdrawal")


class Decision(NamedTuple):
    kind: str
    #: It is a property's id, or TABLE.COLUMN.
    name: str
    #: It is false once the withdrawal is undone.
    is_out: bool
    decided_at: datetime
    reason: str | None


def read(target: Connection, condition: Composable = TRUE) -> list[Decision]:
    if not table_exists(target, _TABLE):
        return []
    query = "SELECT kind, name, is_out, decided_at, reason FROM {} WHERE {}"
    return [Decision(*row) for row in run(target, fragment(query, _TABLE, condition))]


def _save(target: Connection, decisions: Iterable[Decision]) -> None:
    if rows := list(decisions):
        run(target, statement("portal/save_withdrawals", rows=value_rows(rows)))


def decisions(geo: Connection, dsp: Connection) -> list[Decision]:
    return latest(read(geo), read(dsp))


def latest(on_geo: list[Decision], on_dsp: list[Decision]) -> list[Decision]:
    """Gives the latest decision on each property and column, oldest first."""
    in_order = sorted(on_geo + on_dsp, key=lambda d: (d.decided_at, d.name))
    return list({(d.kind, d.name): d for d in in_order}.values())


def names_out(decided: Iterable[Decision], kind: str) -> list[str]:
    return [decision.name for decision in decided if decision.is_out and decision.kind == kind]


def decide(
    geo: Connection, dsp: Connection, kind: str, names: Sequence[str], out: bool, reason: str | None
) -> None:
    """Records a decision on both targets.

    Repeating a withdrawal keeps its date, and its reason unless there is a new one.
    """
    earlier = decisions(geo, dsp)
    made = []
    tick = timedelta(microseconds=1)
    now = max([datetime.now(UTC), *(decision.decided_at + tick for decision in earlier)])
    same = {d.name: d for d in earlier if (d.kind, d.is_out) == (kind, out)}
    for name in names:
        if old := same.get(name):
            made.append(old._replace(decided_at=old.decided_at + tick, reason=reason or old.reason))
        else:
            made.append(Decision(kind, name, out, now, reason))
    _save(geo, made)
    _save(dsp, made)
    # The receipt comes last, so that no backup has it without the decision.
    if made and out:
        _save_receipts(geo, dsp, [(secrets.token_hex(16), now)])


def synchronise(geo: Connection, dsp: Connection) -> None:
    """Gives each target the other's decisions. One that either lacks is applied again."""
    decided = set(decisions(geo, dsp))
    lacking = (decided - set(read(geo))) | (decided - set(read(dsp)))
    _save(geo, lacking)
    _save(dsp, lacking)
    _save_receipts(geo, dsp, _read_receipts(geo, dsp))


def receipts(geo: Connection, dsp: Connection) -> list[str]:
    """Gives an empty one, and then the token of each command that has withdrawn something."""
    return ["", *(token for token, _ in _read_receipts(geo, dsp))]


def _read_receipts(geo: Connection, dsp: Connection) -> list[tuple[str, datetime]]:
    query = SQL("SELECT token, issued_at FROM dsp_pipeline.receipt")
    issued = dict(run(geo, query).fetchall()) | dict(run(dsp, query).fetchall())
    return sorted(issued.items(), key=lambda receipt: (receipt[1], receipt[0]))


def _save_receipts(geo: Connection, dsp: Connection, issued: list[tuple[str, datetime]]) -> None:
    if issued:
        insert = "INSERT INTO dsp_pipeline.receipt VALUES {} ON CONFLICT DO NOTHING"
        for target in geo, dsp:
            run(target, fragment(insert, value_rows(issued)))


def unapplied(geo: Connection) -> list[Decision]:
    return read(geo, SQL("NOT is_applied"))


def mark_applied(geo: Connection) -> None:
    run(geo, fragment("UPDATE {} SET is_applied = true WHERE NOT is_applied", _TABLE))
