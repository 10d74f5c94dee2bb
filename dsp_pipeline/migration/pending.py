"""Whether a migration would have anything to do."""

from psycopg.sql import SQL

from dsp_pipeline.migration.derive import kpis
from dsp_pipeline.migration.journal import entries
from dsp_pipeline.migration.load.incremental import incomplete_loads
from dsp_pipeline.migration.reconcile.delete_guard import why_held
from dsp_pipeline.migration.source import checkpoints, data_dates
from dsp_pipeline.migration.source.scan_status import scan_status
from dsp_pipeline.migration.targets.cycle import Cycle
from dsp_pipeline.portal import gate, pairing, withdrawals
from dsp_pipeline.portal.tables import PROPERTIES


def reason_to_migrate(cycle: Cycle) -> str | None:
    if not cycle.is_set_up():
        return "the targets have not been set up for these settings"
    if not pairing.compare(cycle.geo, cycle.dsp, None).is_in_step:
        return "one of the targets was restored"
    if gate.awaits_migration(cycle.geo) and not why_held(cycle.dsp):
        return "one of the targets was restored"
    if incomplete_loads(cycle.geo) or entries.is_waiting(cycle.geo, SQL("true")):
        return "an earlier run left work unfinished"
    if withdrawals.unapplied(cycle.geo):
        return "a withdrawal is unfinished"
    if kpis.settings_changed(cycle.dsp, cycle.settings):
        return "the KPI settings have changed"
    takes_dates = PROPERTIES in cycle.tables and not why_held(cycle.dsp)
    if takes_dates and (new := data_dates.unrecorded(cycle.source, cycle.geo)):
        return f"the delivery {new[0].name} has been imported"
    for table in cycle.tables.values():
        if reason := checkpoints.source_status(
            cycle.source, cycle.dsp, table, cycle.lookback
        ).reason:
            return f"{table.name}: {reason}"
    if not cycle.settings.watches_undated_changes:
        return None
    for table in cycle.tables.values():
        if reason := scan_status(cycle.source, cycle.dsp, table, cycle.limits).reason:
            return f"{table.name}: {reason}"
    return None
