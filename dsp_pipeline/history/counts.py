"""How the properties and layers differ from what they were: `dsp changes`."""

from dataclasses import dataclass
from datetime import datetime

from psycopg.sql import Composable, Identifier

from dsp_pipeline.config.settings import Settings
from dsp_pipeline.db.postgres import Connection, one, run, snapshot
from dsp_pipeline.db.sql import TRUE, fragment, statement
from dsp_pipeline.history.past import PastTable, require_history, why_no_history
from dsp_pipeline.history.property import stored_tables
from dsp_pipeline.history.territories import find_territory, level_3_ids
from dsp_pipeline.migration.journal import versions
from dsp_pipeline.portal.tables import LEVELS, PROPERTIES, dsp_table, link_of
from dsp_pipeline.runtime.progress import Progress

KINDS = ("added", "reshaped", "edited", "moved", "removed")


@dataclass(frozen=True)
class ChangeCounts:
    """A table's changes by kind. One row may count as reshaped, edited and moved at once."""

    table: str
    added: int
    reshaped: int
    edited: int
    moved: int
    removed: int
    #: It counts once each row that is reshaped, edited or moved, as the site does.
    changed: int
    #: If they are asked for, it has the ids of each kind.
    ids: dict[str, list[str]] | None = None


def count_changes(
    settings: Settings,
    progress: Progress,
    geo: Connection,
    since: datetime,
    territory: str | None,
    level: int | None,
    with_ids: bool = False,
) -> list[ChangeCounts]:
    """Counts each table's changes.

    A row counts for a territory if it was in it then, or is in it now.
    """
    names = stored_tables(settings, geo)
    with snapshot(geo, map(dsp_table, names)):
        require_history(geo, "--since", since, [*LEVELS, PROPERTIES])
        then = now = None
        if territory is not None:
            named = find_territory(geo, territory, level, since)
            then = level_3_ids(geo, named, since)
            now = level_3_ids(geo, named, None)
        former = PastTable(geo, PROPERTIES, since).texts("id", "territory_level_3_id")
        counts = []
        for name in names:
            if why := why_no_history(geo, since, [name]):
                progress.warn(f"{name} is left out: {why}")
                continue
            past = PastTable(geo, name, since)
            link = link_of(name)
            query = statement(
                "history/compare_rows",
                table=dsp_table(name),
                replaced=past.replaced,
                is_changed=past.is_changed,
                attributes=versions.attributes(geo, name),
                link=link and link.column,
                was_within=_within(name, "old_parent", then, former),
                is_within=_within(name, "new_parent", now, dsp_table(PROPERTIES)),
            )
            totals = one(geo, statement("history/sum_changes", compared=query))
            ids = _ids_by_kind(geo, query) if with_ids else None
            counts.append(ChangeCounts(name, **totals._asdict(), ids=ids))
    return counts


def _ids_by_kind(geo: Connection, compared: Composable) -> dict[str, list[str]]:
    rows = sorted(run(geo, compared))
    return {kind: [row.id for row in rows if getattr(row, kind)] for kind in KINDS}


def _within(name: str, parent: str, ids: list[str] | None, properties: Composable) -> Composable:
    if ids is None:
        return TRUE
    if name == PROPERTIES:
        return fragment("{} = ANY ({}::text[])", Identifier(parent), ids)
    members = "{} IN (SELECT id FROM {} AS p WHERE territory_level_3_id = ANY ({}::text[]))"
    return fragment(members, Identifier(parent), properties, ids)
