"""Whether a migration would have anything to do."""

from psycopg.sql import SQL

from dsp_pipeline.migration import flags, journal, kpis, marks
from dsp_pipeline.migration.cycle import Cycle, is_set_up


def reason_to_migrate(cycle: Cycle) -> str | None:
    if not is_set_up(cycle):
        return "the targets have not been set up for these settings"
    if not journal.targets_agree(cycle.geo, cycle.dsp):
        return "one of the targets was restored"
    if flags.incomplete_loads(cycle) or journal.is_waiting(cycle.geo, SQL("true")):
        return "an earlier run left work unfinished"
    if kpis.settings_changed(cycle):
        return "the KPI settings have changed"
    for table in cycle.tables.values():
        if reason := marks.survey(cycle.source, cycle.dsp, table, cycle.lookback).reason:
            return f"{table.name}: {reason}"
    return None
