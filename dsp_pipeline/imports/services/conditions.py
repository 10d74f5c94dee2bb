"""Turns the SQL of `--where` into what the OGC's services understand."""

from collections.abc import Iterable, Iterator
from xml.etree.ElementTree import Element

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


def _literal(node: sql.Expr) -> str | None:
    if isinstance(node, sql.Neg) and node.this.is_number:
        return f"-{node.this.name}"
    if isinstance(node, sql.Boolean):
        return str(node.this).lower()
    return node.name if isinstance(node, sql.Literal) else None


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


def _element(tag: str, *children: Element, text: str | None = None, **attributes: str) -> Element:
    element = Element(tag, attributes)
    element.extend(children)
    element.text = text
    return element


def joined(operator: str, tests: Iterable[Element]) -> Element:
    """Joins tests by halves, since MapServer nests a flat list too deeply for its database."""
    parts = list(tests)
    if len(parts) == 1:
        return parts[0]
    half = len(parts) // 2
    return _element(operator, joined(operator, parts[:half]), joined(operator, parts[half:]))


class FilterEncoding:
    """Filter Encoding, the XML in which a WFS takes a condition."""

    def __init__(self, is_version_2: bool, columns: Iterable[str]) -> None:
        self._reference = "ValueReference" if is_version_2 else "PropertyName"
        self._namespace = f"http://www.opengis.net/{'fes/2.0' if is_version_2 else 'ogc'}"
        self._columns = list(columns)

    def filter(self, tests: Iterable[Element]) -> Element:
        return _element("Filter", joined("And", tests), xmlns=self._namespace)

    def compare(self, column: str, how: str, value: str, **attributes: str) -> Element:
        reference = _element(self._reference, text=column)
        literal = _element("Literal", text=value)
        return _element(f"PropertyIs{how}", reference, literal, **attributes)

    def is_null(self, column: str) -> Element:
        return _element("PropertyIsNull", _element(self._reference, text=column))

    def translate(self, where: str) -> Element:
        return self._test(_parsed(where))

    def _test(self, node: sql.Expr) -> Element:
        node = node.unnest()
        if isinstance(node, sql.And | sql.Or):
            return joined(type(node).__name__, map(self._test, node.flatten()))
        if isinstance(node, sql.Not):
            return _element("Not", self._test(node.this))
        test = self._predicate(node)
        return _element("Not", test) if node.args.get("negate") else test

    def _predicate(self, node: sql.Expr) -> Element:
        def value(part: sql.Expr) -> str:
            if (text := _literal(part)) is None:
                raise unsupported
            return text

        unsupported = ConfigError(f"--where: a WFS cannot be asked for `{node}`. {_SUPPORTED}")
        if not isinstance(node.this, sql.Column):
            raise unsupported
        column = find_column(node.this.name, self._columns, "--where")
        match node:
            case sql.In() if node.expressions:
                return joined(
                    "Or", (self.compare(column, "EqualTo", value(it)) for it in node.expressions)
                )
            case sql.Between():
                low = self.compare(column, "GreaterThanOrEqualTo", value(node.args["low"]))
                high = self.compare(column, "LessThanOrEqualTo", value(node.args["high"]))
                return joined("And", [low, high])
            case sql.Like():
                signs = {"wildCard": "%", "singleChar": "_", "escapeChar": "\\"}
                return self.compare(column, "Like", value(node.expression), **signs)
            case sql.Is() if isinstance(node.expression, sql.Null):
                return self.is_null(column)
        if type(node) not in _COMPARISONS:
            raise unsupported
        return self.compare(column, _COMPARISONS[type(node)], value(node.expression))
