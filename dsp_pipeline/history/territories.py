"""The territory that a user names, and the level 3 territories that make it up."""

from dataclasses import dataclass
from datetime import datetime

from psycopg.sql import Composable

from dsp_pipeline.db.postgres import Connection, run, values
from dsp_pipeline.db.sql import fragment
from dsp_pipeline.errors import ConfigError
from dsp_pipeline.history.past import PastTable
from dsp_pipeline.portal.states import plain_words
from dsp_pipeline.portal.tables import LEVELS, dsp_table

_MAX_LISTED = 10


@dataclass(frozen=True)
class NamedTerritory:
    level: int
    id: str
    name: str

    def __str__(self) -> str:
        return f"{self.name} (level {self.level}, {self.id})"


def _table(geo: Connection, level: int, time: datetime | None, *columns: str) -> Composable:
    name = LEVELS[level - 1]
    return PastTable(geo, name, time).texts(*columns) if time else dsp_table(name)


def find_territory(
    geo: Connection, written: str, level: int | None, time: datetime | None = None
) -> NamedTerritory:
    """Finds a territory by its id or else its name, among today's and those of that time."""
    levels = [level] if level else [1, 2, 3]
    known = {
        (each, id): NamedTerritory(each, id, name)
        for each in levels
        for at in dict.fromkeys([time, None])
        for id, name in run(
            geo, fragment("SELECT id, name FROM {} AS t", _table(geo, each, at, "id", "name"))
        )
    }.values()
    found = [territory for territory in known if territory.id == written]
    found = found or [t for t in known if plain_words(t.name) == plain_words(written)]
    if len(found) > 1:
        choices = "; ".join(map(str, found[:_MAX_LISTED]))
        raise ConfigError(f"--territory: {written!r} may mean {choices}. Use the id, and --level.")
    if not found:
        examples = "; ".join(str(territory) for territory in list(known)[:3])
        raise ConfigError(
            f"--territory: none has the id or name {written!r}. Some that exist: {examples}."
        )
    return found[0]


def level_3_ids(geo: Connection, territory: NamedTerritory, time: datetime | None) -> list[str]:
    ids = [territory.id]
    for level in range(territory.level + 1, 4):
        children = "SELECT id FROM {} AS t WHERE parent_id = ANY ({}::text[])"
        ids = values(geo, fragment(children, _table(geo, level, time, "id", "parent_id"), ids))
    return ids
