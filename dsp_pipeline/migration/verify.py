"""Compares the source, geo-target and dsp-db, and writes nothing."""

from collections.abc import Iterable
from dataclasses import dataclass

from psycopg.sql import SQL

from dsp_pipeline.errors import ServiceError
from dsp_pipeline.migration import comparisons, findings, kpis, placement, source_rows
from dsp_pipeline.migration.cycle import Cycle, is_set_up
from dsp_pipeline.migration.scope import Scope
from dsp_pipeline.migration.table import LEVELS, MIRRORED, PROPERTIES, link_of
from dsp_pipeline.services.batches import spooled
from dsp_pipeline.services.catalogue import dsp_table
from dsp_pipeline.services.differences import Differences
from dsp_pipeline.services.postgres import ROW_ERRORS, first_line, run, stream_ids, value
from dsp_pipeline.services.sql import fragment, statement


@dataclass(frozen=True)
class Verified:
    table: str
    rows: int
    rejects: int


def verify_rows(cycle: Cycle, found: Differences, measure: bool = True) -> list[Verified]:
    """Adds to `found`, and gives the size of what was compared. `measure` takes in the KPIs."""
    if not is_set_up(cycle):
        raise ServiceError("The targets have not been loaded with these settings. Run `dsp run`.")

    def note(where: str, name: str, differing: Iterable[tuple[str, str]]) -> None:
        with spooled(differing, 10_000) as batches:
            for batch in batches:
                states = _states(cycle, name, [id for id, _ in batch])
                for id, kind in batch:
                    found.add(where, name, states.get(id), kind, id)

    everything, checked = Scope(), []
    for done, (name, table) in enumerate(cycle.tables.items()):
        cycle.progress.advance("verify", done, len(cycle.tables) + 1)
        try:
            note("geo-target", name, comparisons.source_rows_against_geo(cycle, table, everything))
        except ROW_ERRORS as error:
            found.add("geo-target", name, None, "unreadable at the source", first_line(error))
        note("geo-target", name, ((id, "orphaned") for id in comparisons.orphans(cycle, table)))
        if name == PROPERTIES:
            misplaced = stream_ids(cycle.geo, placement.misplaced(cycle, SQL("true")))
            note("geo-target", name, ((id, "misplaced") for id in misplaced))
        if name in MIRRORED:
            note("dsp-db", name, comparisons.geo_rows_against_dsp(cycle, table, everything))
        rows = value(cycle.geo, fragment("SELECT count(*) FROM {}", table.target))
        checked.append(Verified(name, rows, findings.counts(cycle.geo, name).rejects))
    if cycle.measuring and measure:
        kpis.carefully(
            lambda careful: note(
                "dsp-db KPIs",
                PROPERTIES,
                comparisons.measures_against_dsp(cycle, everything, careful),
            )
        )
    return checked


def _states(cycle: Cycle, name: str, ids: list[str]) -> dict[str, str | None]:
    """Each row's state, by the first database that knows its parent."""
    link = link_of(name)
    if name in LEVELS[:2] or link is None:
        return {id: id for id in ids if name == LEVELS[1]}
    parents: dict[str, str] = {}
    query = statement(
        "reconciliation/select_parents", table=dsp_table(name), link=SQL(link.column), ids=ids
    )
    for target in (cycle.dsp, cycle.geo) if name in MIRRORED else (cycle.geo,):
        parents |= dict(run(target, query).fetchall())
    table = cycle.tables.get(name)
    unknown = [id for id in ids if id not in parents]
    if unknown and table and table.link_field:
        origin = table.origin
        pairs = fragment(
            "{}, {}", source_rows.key_text(origin), source_rows.value_of(table, table.link_field)
        )
        with cycle.source.snapshot() as source:
            rows = run(
                source, source_rows.select(origin, pairs, source_rows.with_ids(origin, unknown))
            )
            parents |= {id: parent for id, parent in rows if parent}
    states = _states(cycle, link.parent, sorted(set(parents.values())))
    return {id: states.get(parent) for id, parent in parents.items()}
