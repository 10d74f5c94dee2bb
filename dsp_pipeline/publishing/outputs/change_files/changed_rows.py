"""Finds the rows of a theme that differ from a state's last publication.

The journal would miss a row that was changed by hand, or by a restore, and then published. So
dsp-db keeps a digest of each published row. Only the municipalities whose sum differs are read.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import Any

from psycopg.sql import SQL, Identifier

from dsp_pipeline.db.introspection import Column
from dsp_pipeline.db.postgres import Connection, one, run, value
from dsp_pipeline.db.sql import fragment, listed, statement
from dsp_pipeline.formats.extract import FeatureTable
from dsp_pipeline.publishing.themes import ThemeTable

#: A consumer is better off with the full file than with more changes than this.
MAX_ROWS = 200_000
#: Maps a row's key, as JSON, to its digest and whether it has a geometry.
Digests = dict[str, list[Any]]


@dataclass
class ChangedRows:
    before: Digests = field(default_factory=dict)
    after: Digests = field(default_factory=dict)

    def kinds(self, needs_geometry: bool) -> dict[str, str]:
        """Gives each key's kind of change. A row that only moved within the state has none."""
        before, after = (
            {
                key: digest
                for key, (digest, is_drawn) in side.items()
                if is_drawn or not needs_geometry
            }
            for side in (self.before, self.after)
        )
        return {
            key: "insert" if key not in before else "update" if key in after else "delete"
            for key in before | after
            if before.get(key) != after.get(key)
        }


class PublishedRows:
    """Tracks one theme's rows in one state. `digests` has the sum of each level 3 with rows."""

    def __init__(
        self,
        geo: Connection,
        dsp: Connection,
        state: str,
        table: ThemeTable,
        digests: Mapping[str, Decimal],
    ) -> None:
        self._geo, self._dsp, self._state, self.table = geo, dsp, state, table
        self._own = fragment("state = {} AND theme = {}", state, table.theme.code)
        query = fragment("SELECT id, digest FROM dsp_pipeline.published_rows WHERE {}", self._own)
        stored = dict(run(dsp, query).fetchall())
        self._present = set(digests)
        self._differing = sorted(
            id for id in {*stored, *digests} if stored.get(id) != digests.get(id)
        )

    def changes(self) -> ChangedRows | None:
        """Gives None if there are too many."""
        found = ChangedRows()
        query = "SELECT rows FROM dsp_pipeline.published_rows WHERE {} AND id = {}"
        for id in self._differing:
            before = json.loads(value(self._dsp, fragment(query, self._own, id)) or "{}")
            after = json.loads(self._read(id)[1] or "{}")
            found.before |= {key: row for key, row in before.items() if after.get(key) != row}
            found.after |= {key: row for key, row in after.items() if before.get(key) != row}
            if max(len(found.before), len(found.after)) > MAX_ROWS:
                return None
        return found

    def save(self, anew: bool) -> None:
        """`anew` says that the state's records have been deleted."""
        to_save = sorted(self._present) if anew else self._differing
        for id in to_save:
            digest, rows = self._read(id)
            parts = {"state": self._state, "theme": self.table.theme.code, "id": id}
            query = statement(
                "publishing/outputs/change_files/save_rows", digest=digest, rows=rows, **parts
            )
            run(self._dsp, query)

    def _read(self, id: str) -> tuple[Decimal, str | None]:
        if id not in self._present:
            return Decimal(0), None
        layer = self.table.layer
        pairs = listed(fragment("{}, {}", name, Identifier("t", name)) for name in layer.key)
        query = statement(
            "publishing/outputs/change_files/select_row_digests",
            table=layer.table,
            key=fragment("jsonb_build_object({})", pairs),
            digest=self.table.row_digest,
            geometry=Identifier("t", layer.geometry_column.name),
            within=self.table.within([id]),
        )
        digest, rows = one(self._geo, query)
        return digest, rows


def as_layer(layer: FeatureTable, kinds: Mapping[str, str]) -> FeatureTable:
    """Gives the theme's columns and `__change__`, for these rows only."""
    same = (fragment("{} = {}", Identifier("t", name), Identifier("k", name)) for name in layer.key)
    rows = statement(
        "publishing/outputs/change_files/select_changed_rows",
        table=layer.table,
        keys=list(kinds),
        kinds=list(kinds.values()),
        columns=listed(
            Identifier("k" if c.name in layer.key else "t", c.name) for c in layer.columns
        ),
        same_key=SQL(" AND ").join(same),
    )
    return replace(
        layer, table=rows, columns=(*layer.columns, Column("__change__", "text", "text"))
    )
