"""The ids of the territories of a level that has no table, made from another table's columns."""

import re

from psycopg.sql import SQL, Composable, Identifier

from dsp_pipeline.db.sql import fragment
from dsp_pipeline.imports.names import suggests
from dsp_pipeline.imports.personal_values import personal_kinds
from dsp_pipeline.onboarding.candidates import Candidate

#: The portal's ids can be this long.
_MAX_LENGTH = 64
_WITHOUT_ACCENTS = r"normalize(regexp_replace(normalize({}, NFD), '[\u0300-\u036f]', '', 'g'))"
#: These are typographic dashes, quotes and spaces.
_MORE_PUNCTUATION = r"\u00a0\u00b4\u2010-\u2027"


def level_columns(table: Candidate, level: int) -> list[str]:
    """Returns the columns that may name a row's territory of this level, the likeliest first.

    `state` comes before `state_of_request`, and a code before a name. Personal columns are left
    out: an owner's town is not the property's, and would be published as its territory.
    """
    meaning = f"level {level}"

    def rank(column: str) -> tuple[int, bool]:
        words = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", column)
        others = [w for w in words if not any(suggests(w, it) for it in (meaning, "key", "name"))]
        return -1 if "pcode" in column.lower() else len(others), not suggests(column, "key")

    def is_private(column: str) -> bool:
        is_personal = suggests(column, "personal") or personal_kinds(table.samples[column])
        return bool(is_personal) or column in table.withdrawn

    return sorted((it for it in table.named(meaning) if not is_private(it)), key=rank)


def territory_id(table: Candidate, level: int, is_unicode: bool) -> Composable:
    """Returns SQL for the id of a row's territory.

    Towns of different states share names, so a level 3 id holds its state's too.
    """
    levels = []
    if level == 3:
        levels = [2, 3]
    elif level:
        levels = [level]
    columns = [found[0] for number in levels if (found := level_columns(table, number))]
    if not columns:
        return SQL("'whole'::text")
    id = SQL(" || '-' || ").join(_plain(column, is_unicode) for column in columns)
    longest = sum(max(map(len, table.samples[column]), default=0) for column in columns)
    if longest < _MAX_LENGTH * 0.75:
        return id
    short = "CASE WHEN length(id) > {} THEN left(id, 31) || '-' || md5(id) ELSE id END"
    return fragment("(SELECT {} FROM (SELECT {} AS id) AS whole)", fragment(short, _MAX_LENGTH), id)


def _plain(column: str, is_unicode: bool) -> Composable:
    """Returns SQL for a name without its accents, case and punctuation, as in a file's key."""
    text = fragment("{}::text", Identifier(column))
    text = fragment(_WITHOUT_ACCENTS, text) if is_unicode else text
    more_punctuation = _MORE_PUNCTUATION if is_unicode else ""
    gaps = f"[[:space:][:punct:]{more_punctuation}]+"
    spaced = fragment("trim(regexp_replace(upper({}), {}, ' ', 'g'))", text, gaps)
    return fragment("coalesce(nullif({}, ''), 'unknown')", spaced)
