"""Turns the SQL of `--where` into what the OGC's services understand."""

from collections.abc import Iterable, Iterator
from xml.sax.saxutils import escape

import sqlglot
from sqlglot import expressions as sql

from dsp_pipeline.errors import ConfigError
from dsp_pipeline.imports.services.service import find_column

_COMPARISONS: dict[type, str] = {
    sql.EQ: "EqualTo",
    sql.NEQ: "NotEqualTo",
    sql.LT: "LessThan",
    sql.LTE: "LessThanOrEqualTo",
    sql.GT: "GreaterThan",
    sql.GTE: "GreaterThanOrEqualTo",
    sql.Like: "Like",
}
_SUPPORTED = (
    "Compare a column with a 'text' or a number, by =, <>, <, >, IN, BETWEEN, LIKE or IS NULL, "
    "and join such tests by AND, OR and NOT."
)


def _parsed(where: str) -> sql.Expr:
    try:
        return sqlglot.parse_one(where, read="postgres")
    except sqlglot.errors.SqlglotError:
        raise ConfigError(f"--where: {where!r} is not an SQL condition. {_SUPPORTED}") from None


def equalities(where: str) -> Iterator[tuple[str, str]]:
    """Yields each column and the text that every selected row must have in it.

    Numbers are left out, since one number has many spellings.
    """
    node = _parsed(where).unnest()
    parts = node.flatten() if isinstance(node, sql.And) else [node]
    for part in parts:
        is_equality = isinstance(part, sql.EQ) and isinstance(part.this, sql.Column)
        if is_equality and part.expression.is_string:
            yield part.this.name, part.expression.name


def joined(operator: str, tests: Iterable[str]) -> str:
    """Joins tests by halves, since MapServer nests a flat list too deeply for its database."""
    parts = list(tests)
    if not (half := len(parts) // 2):
        return parts[0]
    both = joined(operator, parts[:half]) + joined(operator, parts[half:])
    return f"<{operator}>{both}</{operator}>"


class FilterEncoding:
    """Filter Encoding, the XML in which a WFS takes a condition."""

    def __init__(self, is_version_2: bool, columns: Iterable[str]) -> None:
        self._reference = "ValueReference" if is_version_2 else "PropertyName"
        self._namespace = f"http://www.opengis.net/{'fes/2.0' if is_version_2 else 'ogc'}"
        self._columns = list(columns)

    def filter(self, tests: Iterable[str]) -> str:
        return f'<Filter xmlns="{self._namespace}">{joined("And", tests)}</Filter>'

    def compare(self, column: str, how: str, value: str | None = None) -> str:
        signs = r' wildCard="%" singleChar="_" escapeChar="\"' if how == "Like" else ""
        reference = f"<{self._reference}>{escape(column)}</{self._reference}>"
        literal = "" if value is None else f"<Literal>{escape(value)}</Literal>"
        return f"<PropertyIs{how}{signs}>{reference}{literal}</PropertyIs{how}>"

    def translate(self, where: str) -> str:
        return self._test(_parsed(where))

    def _test(self, node: sql.Expr) -> str:
        node = node.unnest()
        if isinstance(node, sql.And | sql.Or):
            return joined(type(node).__name__, map(self._test, node.flatten()))
        if isinstance(node, sql.Not):
            return f"<Not>{self._test(node.this)}</Not>"
        test = self._predicate(node)
        return f"<Not>{test}</Not>" if node.args.get("negate") else test

    def _predicate(self, node: sql.Expr) -> str:
        def compare(how: str, part: sql.Expr) -> str:
            if not (part.is_string or part.is_number or isinstance(part, sql.Boolean)):
                raise unsupported
            return self.compare(column, how, part.name if part.is_string else part.sql().lower())

        unsupported = ConfigError(f"--where: a WFS cannot be asked for `{node}`. {_SUPPORTED}")
        if not isinstance(node.this, sql.Column):
            raise unsupported
        column = find_column(node.this.name, self._columns, "--where")
        match node:
            case sql.In() if node.expressions:
                return joined("Or", (compare("EqualTo", it) for it in node.expressions))
            case sql.Between() if not node.args.get("symmetric"):
                low = compare("GreaterThanOrEqualTo", node.args["low"])
                return joined("And", [low, compare("LessThanOrEqualTo", node.args["high"])])
            case sql.Is() if isinstance(node.expression, sql.Null):
                return self.compare(column, "Null")
        if type(node) not in _COMPARISONS:
            raise unsupported
        return compare(_COMPARISONS[type(node)], node.expression)
