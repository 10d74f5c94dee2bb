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
def _template(name: str) -> str:
    return (shipped("sql") / f"{name}.sql").read_text(encoding="utf-8")


def statement(name: str, /, **parts: object) -> Composed:
    """Fills `sql/{name}.sql`. Names are `Identifier`s; anything else is quoted as a value.

    Values are bound here and not by the server: COPY and DDL take no parameters, and a `%` in an
    operator's filter or column name must stay a `%`.
    """
    return fragment(_template(name), **parts)


def fragment(text: str, /, *args: object, **parts: object) -> Composed:
    """Fills one line of SQL, with the same quoting as `statement`."""
    named = {key: _spelled(part) for key, part in parts.items()}
    return SQL(text).format(*map(_spelled, args), **named)


def _spelled(part: object) -> object:
    """Spells a list of texts as PostgreSQL's array, for which psycopg takes many times as long.

    The result is still a value, and is quoted as one.
    """
    if not (isinstance(part, list) and all(isinstance(item, str) for item in part)):
        return part
    escaped = (item.replace("\\", "\\\\").replace('"', '\\"') for item in part)
    return "{" + ",".join(f'"{item}"' for item in escaped) + "}"


def listed(parts: Iterable[Composable]) -> Composed:
    return SQL(", ").join(parts)


def column_list(names: Iterable[str], *qualifier: str) -> Composed:
    return listed(Identifier(*qualifier, name) for name in names)


def value_rows(rows: Iterable[Iterable[object]]) -> Composable:
    """Returns the rows as the SQL that follows VALUES."""
    return listed(fragment("({})", listed(map(Literal, row))) for row in rows)
