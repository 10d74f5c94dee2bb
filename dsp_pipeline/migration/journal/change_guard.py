"""Stops a load that would drastically change much of a table, or of one level 3 territory.

A change is drastic if the row moves clear of its outline, halves or doubles, or loses a value.
Its size is the area or length of its outline, and also the area that the source states for it.
"""

from dataclasses import dataclass, field, replace
from typing import Any

from psycopg.sql import SQL, Composable, Identifier

from dsp_pipeline.config.settings import PipelineSettings
from dsp_pipeline.db.introspection import table_exists
from dsp_pipeline.db.postgres import Connection, run, value
from dsp_pipeline.db.sql import fragment, listed, statement
from dsp_pipeline.migration.tables.table import Table
from dsp_pipeline.portal import guards
from dsp_pipeline.portal.tables import PROPERTIES
from dsp_pipeline.runtime.progress import Progress

_COUNTED = Identifier("dsp_pipeline", "drastic_change")
#: A dry run adds up a whole table's changes, and must not hold all their ids.
_MAX_IDS = 100_000
_LOSES = "CASE WHEN btrim(t.{0}::text) <> '' AND coalesce(btrim(s.{0}::text), '') = '' THEN {1} END"
#: NaN over NaN would count as larger than any number.
_STATED_RATIO = "nullif(s.area::numeric / nullif(t.area::numeric, 0), 'NaN')"


@dataclass
class DrasticChanges:
    rows: int = 0
    examples: list[str] = field(default_factory=list)
    #: There are fewer than `rows`, if that is an estimate or a very large sum.
    ids: list[str] = field(default_factory=list)
    is_estimate: bool = False

    def add(self, other: "DrasticChanges") -> None:
        self.rows += other.rows
        self.examples = [*self.examples, *other.examples][:3]
        self.ids = [*self.ids, *other.ids][:_MAX_IDS]


def find_drastic_changes(geo: Connection, table: Table, stored: Composable) -> DrasticChanges:
    """Returns the drastic changes in `staged` that are not counted yet.

    No example holds a column's value.
    """
    names = [name for name in table.columns if name not in ("created_at", "updated_at")]
    losses = [fragment(_LOSES, Identifier(name), name) for name in names]
    if table.is_territory:
        losses.append(fragment(_LOSES, Identifier("geom"), "its outline"))
    query = statement(
        "migration/journal/select_drastic_changes",
        stored=stored,
        losses=listed(losses),
        in_degrees=table.in_degrees,
        # About ten metres.
        margin=0.0001 if table.in_degrees else 10,
        stated_ratio=_stated_ratio(table),
        counted=_counted_ids(geo, table),
    )
    found = run(geo, query).fetchall()
    ids = found[0].ids if found else []
    return DrasticChanges(len(ids), list(map(_example, found)), ids)


def _stated_ratio(table: Table) -> Composable:
    """Returns SQL for the ratio of the new stated area to the old one, or for NULL.

    The downloads publish the area that the source states, so a change of its unit is drastic.
    """
    is_stated = any(it.name == "area" and it.staged_type != "text" for it in table.fields)
    if table.name == PROPERTIES and is_stated:
        return SQL(_STATED_RATIO)
    return SQL("NULL::numeric")


def _counted_ids(geo: Connection, table: Table) -> Composable:
    """Returns a query for the rows that changed drastically in the last 24 hours, unconfirmed."""
    # A dry run may come before the table's creation.
    if not table_exists(geo, _COUNTED):
        return SQL("SELECT '' WHERE false")
    query = "SELECT row_id FROM {} WHERE table_name = {} AND changed_at > now() - interval '24 h'"
    return fragment(query, _COUNTED, table.name)


def _example(row: Any) -> str:
    changes = []
    if row.is_moved and row.metres:
        changes.append(f"moves {row.metres / 1000:,.1f} km")
    elif row.is_moved:
        changes.append("moves clear of its outline")
    if row.resized:
        changes.append(f"has {row.ratio:,.0%} of its {row.resized}")
    if row.lost:
        changes.append(f"loses {', '.join(row.lost)}")
    return f"{row.id} {' and '.join(changes)}"


def count_stored(geo: Connection, table: Table, among: Composable, at_most: int | None) -> int:
    """Counts the table's rows that meet a condition, but no further than `at_most`."""
    query = "SELECT count(*) FROM (SELECT FROM {} WHERE {} LIMIT {}) AS counted"
    return int(value(geo, fragment(query, table.target, among, at_most)))


class ChangeGuard:
    """The guard of one run. `among` is the condition on the stored rows that the run is about."""

    def __init__(self, limits: PipelineSettings, progress: Progress) -> None:
        self._guard = guards.on_changes(limits)
        self._progress = progress
        #: Each step sets it from its own options.
        self.is_confirmed = False

    def admit_staged(self, geo: Connection, table: Table, among: Composable) -> None:
        """Checks the rows in `staged`, and counts them. Call before they are written."""
        if self.is_confirmed:
            return
        changes = find_drastic_changes(geo, table, table.target)
        if changes.rows:
            # Two chunks that are copied at once must not both use up what the limit has left.
            run(geo, fragment("LOCK TABLE {} IN SHARE ROW EXCLUSIVE MODE", _COUNTED))
            self.check(geo, table, among, changes)
            parts = {"table_name": table.name, "ids": changes.ids}
            run(geo, statement("migration/journal/note_drastic_changes", **parts))

    def check(
        self, geo: Connection, table: Table, among: Composable, changes: DrasticChanges
    ) -> None:
        """Raises an error if these and the earlier changes are too many."""
        if not changes.rows:
            return
        details = f"For example, {'; '.join(changes.examples)}."
        counted = _counted_ids(geo, table)

        def check_share(tally: guards.Tally, condition: Composable, place: str) -> None:
            enough = self._guard.safe_total(tally.rows + tally.earlier)
            total = count_stored(geo, table, condition, enough)
            tally = replace(tally, rows=min(tally.rows, total), total=total)
            self._guard.check(tally, "run", place, details)

        earlier = count_stored(geo, table, fragment("id IN ({}) AND {}", counted, among), None)
        whole = guards.Tally(changes.rows, 0, earlier, is_estimate=changes.is_estimate)
        check_share(whole, among, f"of {table.name}")
        if table.is_territory or not table.link:
            return
        query = statement(
            "migration/journal/count_drastic_by_level_3",
            table=table.target,
            property=Identifier("id" if table.name == PROPERTIES else table.link.column),
            ids=changes.ids,
            counted=counted,
            few=guards.FEW_CHANGES,
        )
        for found in run(geo, query).fetchall():
            tally = guards.Tally(found.rows, 0, found.earlier)
            place = f"of {table.name} in {found.level_3}"
            check_share(tally, _is_in(table, found.level_3), place)

    def finish(self, geo: Connection, table: Table, among: Composable) -> None:
        """Forgets old changes, and all that this run confirms. Call once the rows are copied."""
        query = statement(
            "migration/journal/forget_drastic_changes",
            table=table.target,
            table_name=table.name,
            is_confirmed=self.is_confirmed,
            among=among,
        )
        if run(geo, query).rowcount and self.is_confirmed:
            self._progress.info(f"{table.name}: the earlier drastic changes no longer count.")


def _is_in(table: Table, level_3: str) -> Composable:
    within = fragment("territory_level_3_id = {}", level_3)
    if table.name == PROPERTIES:
        return within
    return fragment("area_of_interest_id IN (SELECT id FROM dsp.area_of_interest WHERE {})", within)
