"""The statistics job, and what other commands need of it."""

from contextlib import closing
from dataclasses import dataclass
from typing import Any

from psycopg.sql import SQL

from dsp_pipeline.config.settings import Settings
from dsp_pipeline.db.batches import each_batch
from dsp_pipeline.db.postgres import Connection, run, values
from dsp_pipeline.db.sql import fragment
from dsp_pipeline.migration.journal import statistics_due
from dsp_pipeline.portal import gate
from dsp_pipeline.portal.databases import Databases
from dsp_pipeline.portal.differences import Differences
from dsp_pipeline.portal.screening import has_current_views
from dsp_pipeline.publishing.steps import publish_documents
from dsp_pipeline.runtime.progress import Progress
from dsp_pipeline.statistics import check, reports, setup
from dsp_pipeline.statistics.queries import table_names
from dsp_pipeline.statistics.stages import MAX_CHUNK_ROWS, Stages, chunk_transaction, make_due

WHERE, NOT_OVERLAID = "statistics", "not overlaid"


@dataclass(frozen=True)
class Computed:
    properties: int
    rows_repaired: int
    files_uploaded: int
    #: It holds the totals of the country under None, and those of each state under its id.
    totals: dict[str | None, dict[str, Any]]
    changed_states: list[str]
    #: It holds the same territories' totals for each reference and rule.
    screening: dict[str | None, dict[str, Any]]


def update_statistics(settings: Settings, progress: Progress, state: str | None = None) -> Computed:
    """Does all that is due. With a state, it also checks that state's figures and repairs them."""
    databases = Databases(settings, progress)
    with databases.targets() as (geo, dsp):
        setup.require_tables(settings, geo)
        gate.enter(databases, geo, dsp, gate.reachable_bucket(settings))
        gate.require_mended(geo)
        databases.locks(geo).acquire("the statistics")
        setup.prepare(settings, databases.locks(geo))
        geo.execute("UPDATE dsp_pipeline.statistics_state SET is_published = false")
        if state is not None:
            statistics_due.ask_for_check(geo, state)
        stages = Stages(databases, geo)
        properties = stages.work_off()
        repaired = _repair(databases, geo)
        if setup.has_work(geo):
            properties += stages.work_off()
        geo.execute("UPDATE dsp_pipeline.statistics_state SET computed_at = now()")
        if (lag := reports.lag(geo)).is_current and lag.warning:
            progress.warn(lag.warning)
        uploaded = 0
        if settings.publishes_downloads:
            counts = publish_documents(settings, progress).counts
            uploaded = sum(count.uploaded for count in counts.values())
            geo.execute("UPDATE dsp_pipeline.statistics_state SET is_published = true")
        states = "SELECT DISTINCT parent_id FROM dsp.territory_level_3 WHERE id = ANY ({}::text[])"
        changed = sorted(filter(None, values(geo, fragment(states, list(stages.summed)))))
        totals = {row["id"] or None: row for row in reports.totals(geo, SQL("level IN (0, 2)"))}
        screening = {
            id or None: its
            for (level, id), its in reports.screening_totals(settings, geo).items()
            if level in (0, 2)
        }
    # A run reports the sum of what it has, even if that is no property at all.
    totals[None] |= {name: totals[None][name] or 0 for name in ("summed_area", "net_area")}
    return Computed(properties, repaired, uploaded, totals, changed, screening)


def _repair(databases: Databases, geo: Connection) -> int:
    """Does the checks that were asked for, and makes due what they find wrong."""
    asked = "SELECT DISTINCT row_id FROM dsp_pipeline.statistics_due WHERE stage = 'check'"
    states = values(geo, SQL(asked))
    if None in states:
        # A check of the whole country covers those of its states.
        states = [None]
    repaired = 0
    for state in states:
        for name in table_names(databases.settings):
            for ids in each_batch(check.wrong_rows(databases, geo, name, state), MAX_CHUNK_ROWS):
                _read_again(geo, name, ids)
                repaired += len(ids)
    if states:
        # What made an overlay fail may be gone, such as a neighbour or an old PostGIS.
        for name, ids in check.failed_rows(geo).items():
            _read_again(geo, name, ids)
        totals = check.wrong_totals(databases.settings, geo)
        with geo.transaction():
            make_due(geo, "total", "", totals)
            done = "DELETE FROM dsp_pipeline.statistics_due WHERE stage = 'check' AND {}"
            checked = fragment("({} OR row_id = ANY ({}::text[]))", None in states, states)
            run(geo, fragment(done, checked))
        repaired += len(totals)
    return repaired


def _read_again(geo: Connection, name: str, ids: list[str]) -> None:
    with chunk_transaction(geo):
        statistics_due.forget_rows(geo, name, ids)
        make_due(geo, "read", name, ids)


def verify_statistics(settings: Settings, progress: Progress, found: Differences) -> None:
    databases = Databases(settings, progress)
    with closing(databases.geo()) as geo:
        geo.execute("SET default_transaction_read_only = on")
        setup.require_tables(settings, geo)
        is_set_up = setup.is_readable(settings, geo) and has_current_views(settings, geo)
        if not (is_set_up and reports.lag(geo).is_current):
            found.add(WHERE, "", None, "pending", "changes that are not yet computed")
            return
        for name in table_names(settings):
            for id in check.wrong_rows(databases, geo, name, None):
                found.add(WHERE, name, None, "different", id)
        for name, ids in check.failed_rows(geo).items():
            for id in ids:
                found.add(WHERE, name, None, NOT_OVERLAID, id)
        for id in check.wrong_totals(settings, geo):
            found.add(WHERE, "totals", None, "different", id)
