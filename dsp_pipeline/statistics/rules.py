"""Turns the operator's rules into SQL whose result is unknown whenever one of its inputs is."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

import psycopg
from psycopg.sql import SQL, Composable, Identifier

from dsp_pipeline.config.screening import Rule
from dsp_pipeline.config.settings import Settings
from dsp_pipeline.db.introspection import Column
from dsp_pipeline.db.postgres import Connection, first_line, run
from dsp_pipeline.db.sql import fragment, listed
from dsp_pipeline.errors import ConfigError
from dsp_pipeline.portal.screening import SCREENING

_TEXTS_AND_COMMENTS = re.compile(r"'(?:[^']|'')*'|--[^\n]*|/\*.*?\*/", re.DOTALL)
#: This matches a name, and the words around it that show that the rule allows for its being NULL.
_NAME = re.compile(
    r'(?i)(?P<before>coalesce\s*\(\s*)?(?:"(?P<quoted>(?:[^"]|"")+)"|(?P<plain>\w+))'
    r"(?P<after>\s+is\s+(?:not\s+)?(?:null|distinct)\b)?"
)


def figure_names(settings: Settings) -> list[str]:
    of_references = (name for it in settings.pipeline.references for name in it.columns)
    return ["area", *of_references, *settings.theme_shares.values()]


def as_sql(rule: Rule, known: Mapping[str, Composable]) -> Composable:
    """Returns the rule's result. `known` has the SQL of each name that a rule may use.

    SQL alone would take the ELSE of a CASE for an unknown figure, and so might give a pass.
    """
    inputs, handled = {}, set()
    for match in _NAME.finditer(_TEXTS_AND_COMMENTS.sub(" ", rule.when)):
        name = match["quoted"].replace('""', '"') if match["quoted"] else match["plain"].lower()
        if name in known:
            inputs[name] = fragment("{} AS {}", known[name], Identifier(name))
        if match["before"] or match["after"]:
            handled.add(name)
    needed = [fragment("{} IS NULL", Identifier(name)) for name in inputs if name not in handled]
    return fragment(
        "(SELECT CASE WHEN {} THEN NULL ELSE true AND ({}\n) END FROM (SELECT {}) AS inputs)",
        SQL(" OR ").join([SQL("false"), *needed]),
        SQL(rule.when),
        listed(inputs.values()),
    )


def check_rules(settings: Settings, geo: Connection, columns: Iterable[Column]) -> None:
    """Raises unless each rule is a condition on these columns of a property and its figures."""
    types = {column.name: column.type for column in columns}
    types |= dict.fromkeys(figure_names(settings), "numeric")
    known = {name: fragment("NULL::{}", SQL(type)) for name, type in types.items()}
    problems = []
    for number, rule in enumerate(settings.pipeline.rules):
        try:
            run(geo, fragment("SELECT {}", as_sql(rule, known)))
        except (psycopg.ProgrammingError, psycopg.DataError, psycopg.NotSupportedError) as error:
            problems.append(
                f"pipeline.rules[{number}].when: {first_line(error)}. Write an SQL condition, "
                f"without WHERE, on these: {', '.join(types)}."
            )
    if problems:
        raise ConfigError(*problems)


@contextmanager
def naming_failures(settings: Settings, geo: Connection) -> Iterator[None]:
    """Names the rule that has failed on some property's values, as by a division by zero."""
    try:
        with geo.transaction():
            yield
    except psycopg.DataError:
        for number, rule in enumerate(settings.pipeline.rules):
            try:
                run(geo, fragment("SELECT count({}) FROM {}", Identifier(rule.name), SCREENING))
            except psycopg.DataError as error:
                raise ConfigError(
                    f"pipeline.rules[{number}].when: {rule.name} fails on some property: "
                    f"{first_line(error)}. Make the condition allow for that, as with NULLIF."
                ) from None
        raise
