"""Builds SQL. What fits on one line of Python stays there; anything longer is a file in `sql/`."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path

from psycopg.sql import SQL, Composable, Composed, Identifier, Literal

_PACKAGE = Path(__file__).parents[1]
TRUE = SQL("true")


def shipped(name: str) -> Path:
    """Returns a top-level file or folder of the project, which the wheel has inside the package."""
    return _PACKAGE / name if (_PACKAGE / name).exists() else _PACKAGE.parent / name


@cache
def _template(name: str) -> SQL:
    return SQL((shipped("sql") / f"{name}.sql").read_text(encoding="utf-8"))


def statement(name: str, /, **parts: object) -> Composed:
    """Fills `sql/{name}.sql`. Names are `Identifier`s; anything else is quoted as a value.

    Values are bound here and not by the server: COPY and DDL take no parameters, and a `%` in an
    operator's filter or column name must stay a `%`.
    """
    return _template(name).format(**parts)


def fragment(text: str, /, *args: object, **parts: object) -> Composed:
    """Fills one line of SQL, with the same quoting as `statement`."""
    return SQL(text).format(*args, **parts)


def listed(parts: Iterable[Composable]) -> Composed:
    return SQL(", ").join(parts)


def column_list(names: Iterable[str], *qualifier: str) -> Composed:
    return listed(Identifier(*qualifier, name) for name in names)


def value_rows(rows: Iterable[Iterable[object]]) -> Composable:
    """Returns the rows as the SQL that follows VALUES."""
    return listed(fragment("({})", listed(map(Literal, row))) for row in rows)
