"""What each theme holds in each level 3 territory, read from geo-target or kept from earlier.

Kept contents only ever show that a file can stay. A file that is written is described by the rows
of its own snapshot, so that its record is true even if geo-target was changed by hand.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import astuple, fields

from psycopg.sql import SQL, Literal

from dsp_pipeline.db.postgres import Connection, run, values
from dsp_pipeline.db.sql import column_list, fragment, listed, statement
from dsp_pipeline.publishing.keys import NO_MUNICIPALITY, NO_STATE, Territory
from dsp_pipeline.publishing.themes import Contents, ThemeTable, combined

_COLUMNS = column_list(field.name for field in fields(Contents))


def members(geo: Connection, among: Sequence[Territory]) -> dict[Territory, list[str]]:
    """Lists the level 3 ids whose rows go into each territory's files."""
    children = defaultdict(list)
    query = "SELECT parent_id, id FROM dsp.territory_level_3 WHERE parent_id = ANY ({}::text[])"
    for parent, id in run(geo, fragment(query, [t.id for t in among if t.level == 2])):
        children[parent].append(id)
    if not all(territory.is_real for territory in among):
        stateless = values(geo, SQL("SELECT id FROM dsp.territory_level_3 WHERE parent_id IS NULL"))
        children[NO_STATE] = [*stateless, NO_MUNICIPALITY]
    return {t: children[t.id] if t.level == 2 else [t.id] for t in among}


class ContentsCache:
    """Holds contents by level 3 id and the signature of a theme's table."""

    def __init__(self) -> None:
        self._kept: dict[tuple[str, str], Contents] = {}
        self._read: dict[tuple[str, str], Contents] = {}

    def recall(self, dsp: Connection, versions: Mapping[str, str]) -> None:
        """Takes what is kept for these versions of the territories' rows."""
        parts = {"columns": _COLUMNS, "ids": list(versions), "versions": list(versions.values())}
        rows = run(dsp, statement("publishing/select_contents", **parts))
        self._kept = {(id, signature): Contents(*rest) for id, signature, *rest in rows}

    def read(self, geo: Connection, table: ThemeTable, ids: Iterable[str]) -> Contents:
        """Reads the rows themselves, once."""
        wanted = {id: (id, table.signature) for id in ids}
        if unread := [id for id, key in wanted.items() if key not in self._read]:
            found = table.contents(geo, unread)
            self._read |= {wanted[id]: found.get(id) or combined([]) for id in unread}
        return combined([self._read[key] for key in wanted.values()])

    def presume(self, geo: Connection, table: ThemeTable, ids: Sequence[str]) -> Contents:
        """Reads only the territories for which nothing is kept."""
        kept = {id: self._kept.get((id, table.signature)) for id in ids}
        others = self.read(geo, table, (id for id in ids if not kept[id]))
        return combined([others, *filter(None, kept.values())])

    def latest(self, geo: Connection, table: ThemeTable, id: str) -> Contents:
        """Returns the digests that this run has read, or else those that an earlier run saved."""
        return self._read.get((id, table.signature)) or self.presume(geo, table, [id])

    def keep(self, dsp: Connection, tables: list[ThemeTable], versions: Mapping[str, str]) -> None:
        """Stores what has been read of these territories, for these versions of their rows."""
        signatures = {table.signature for table in tables}
        known = self._kept | self._read if self._kept else self._read
        changed = {
            id: version
            for id, version in versions.items()
            if any(known.get((id, s)) != self._kept.get((id, s)) for s in signatures)
        }
        rows = [
            fragment("({})", listed(map(Literal, (id, s, version, *astuple(known[id, s])))))
            for id, version in changed.items()
            for s in signatures
            if (id, s) in known
        ]
        if rows:
            parts = {"ids": list(changed), "columns": _COLUMNS, "rows": listed(rows)}
            run(dsp, statement("publishing/save_contents", **parts))
