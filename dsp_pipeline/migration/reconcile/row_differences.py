"""Compares the source, geo-target and dsp-db, and writes nothing."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

from dsp_pipeline.db.batches import each_batch
from dsp_pipeline.db.introspection import has_rows, table_exists
from dsp_pipeline.db.postgres import ROW_ERRORS, first_line, stream_ids, value
from dsp_pipeline.db.sql import TRUE, fragment
from dsp_pipeline.errors import ServiceError
from dsp_pipeline.migration.derive import kpis
from dsp_pipeline.migration.journal import rejects
from dsp_pipeline.migration.load.dsp_db import LightCopy
from dsp_pipeline.migration.load.placement import Placement
from dsp_pipeline.migration.reconcile import compare
from dsp_pipeline.migration.reconcile.scope import Scope
from dsp_pipeline.migration.source import changed_rows, row_security
from dsp_pipeline.migration.targets import leftover_columns
from dsp_pipeline.migration.targets.cycle import Cycle
from dsp_pipeline.portal.differences import Differences
from dsp_pipeline.portal.tables import LEVELS, ON_BOTH_TARGETS, PROPERTIES, dsp_table, link_of

EXTRA_COLUMN = "extra column"


@dataclass(frozen=True)
class Verified:
    table: str
    rows: int
    rejects: int


def verify_rows(cycle: Cycle, found: Differences, measure: bool = True) -> list[Verified]:
    """Adds the differences to `found`, and returns the size of what was compared.

    With `measure`, it compares the KPIs too.
    """
    if not cycle.is_set_up():
        raise ServiceError("The targets have not been loaded with these settings. Run `dsp run`.")
    geo = cycle.geo
    dsp = cycle.dsp
    everything = Scope()
    checked = []

    def note(where: str, name: str, differing: Iterable[tuple[str, str]]) -> None:
        for batch in each_batch(differing, 10_000):
            states = _states(cycle, name, [id for id, _ in batch])
            for id, kind in batch:
                found.add(where, name, states.get(id), kind, id)

    for done, (name, table) in enumerate(cycle.tables.items()):
        cycle.progress.advance("verify", done, len(cycle.tables) + 1)
        if hidden := row_security.warning(cycle.source, table):
            cycle.progress.warn(hidden)
        try:
            note("geo-target", name, changed_rows.by_contents(cycle.source, geo, table))
        except ROW_ERRORS as error:
            found.add("geo-target", name, None, "unreadable at the source", first_line(error))
        others = {
            "orphaned": compare.orphans(geo, table),
            "outdated": compare.outdated(geo, table, everything),
        }
        if name == PROPERTIES:
            others["misplaced"] = stream_ids(geo, Placement(geo, cycle.tables).misplaced(TRUE))
        note("geo-target", name, ((id, kind) for kind, ids in others.items() for id in ids))
        former = leftover_columns.former(geo, table)
        for column, sides in leftover_columns.find(geo, dsp, table, with_defaults=True).items():
            if column in former:
                for side in sides:
                    found.add(side, name, None, EXTRA_COLUMN, column)
        rows = value(geo, fragment("SELECT count(*) FROM {}", table.target))
        checked.append(Verified(name, rows, rejects.counts(geo, name).rejects))
    for name in cycle.stored_tables():
        if name not in cycle.tables and has_rows(geo, dsp_table(name)):
            cycle.progress.warn(f"{name} is not compared with the source, as its job is off.")
        if name in ON_BOTH_TARGETS and table_exists(dsp, dsp_table(name)):
            refused = set(rejects.refused_ids(geo, name, "dsp_db"))
            differing = compare.geo_rows_against_dsp(geo, dsp, LightCopy(cycle, name), everything)
            note(
                "dsp-db",
                name,
                ((id, "refused" if id in refused else kind) for id, kind in differing),
            )
    if cycle.measuring and measure:
        differing_measures = partial(
            compare.measures_against_dsp, geo, dsp, cycle.settings.kpis, everything
        )
        kpis.carefully(lambda careful: note("dsp-db KPIs", PROPERTIES, differing_measures(careful)))
    return checked


def _states(cycle: Cycle, name: str, ids: list[str]) -> dict[str, str | None]:
    """Returns each row's state, according to the first database that knows its parent."""
    link = link_of(name)
    if name in LEVELS[:2] or link is None:
        return {id: id for id in ids if name == LEVELS[1]}
    parents = compare.parents(cycle.dsp, name, ids) if name in ON_BOTH_TARGETS else {}
    parents |= compare.parents(cycle.geo, name, ids)
    if table := cycle.tables.get(name):
        parents |= compare.parents_at_source(
            cycle.source, table, [id for id in ids if id not in parents]
        )
    states = _states(cycle, link.parent, sorted(set(parents.values())))
    return {id: states.get(parent) for id, parent in parents.items()}
