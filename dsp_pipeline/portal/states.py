"""The level 2 territories, by id and by name."""

import unicodedata
from collections.abc import Iterable, Mapping

from dsp_pipeline.db.introspection import table_exists
from dsp_pipeline.db.postgres import Connection, run
from dsp_pipeline.db.sql import fragment
from dsp_pipeline.errors import PartitionError
from dsp_pipeline.portal.partition_keys import ALL, key_of
from dsp_pipeline.portal.tables import LEVELS, dsp_table

_MAX_LISTED = 60


def state_names(target: Connection) -> dict[str, str]:
    """Returns each state's name by its id. There are none before the first migration."""
    table = dsp_table(LEVELS[1])
    if not table_exists(target, table):
        return {}
    return dict(run(target, fragment("SELECT id, name FROM {} ORDER BY id", table)).fetchall())


def label(names: Mapping[str, str], state: str) -> str:
    """Returns a state's name and key, such as `São Paulo (35)`."""
    return f"{names[state]} ({key_of(state)})" if state in names else state


def labels(names: Mapping[str, str], states: Iterable[str]) -> str:
    listed = [label(names, state) for state in states]
    shown = listed[:_MAX_LISTED]
    if len(listed) > _MAX_LISTED:
        shown.append(f"and {len(listed) - _MAX_LISTED:,} more")
    return ", ".join(shown)


def unknown_state(names: Mapping[str, str], written: str) -> PartitionError:
    choices = f", or one of: {labels(names, names)}" if names else ", as none is loaded yet"
    return PartitionError(f"There is no level 2 territory {written!r}. Use `{ALL}`{choices}.")


def find_partition(names: Mapping[str, str], written: str) -> str:
    """Returns the key for an id, or for a name in any case and with or without its accents."""
    if written in (ALL, *map(key_of, names)):
        return written
    found = [id for id, name in names.items() if plain_words(name) == plain_words(written)]
    if len(found) > 1:
        raise PartitionError(f"{written!r} may mean any of {labels(names, found)}. Use the id.")
    if not found:
        raise unknown_state(names, written)
    return key_of(found[0])


def plain_words(name: str) -> list[str]:
    letters = unicodedata.normalize("NFKD", name.casefold().replace("-", " "))
    return "".join(c for c in letters if not unicodedata.combining(c)).split()
