"""What Dagster is told of a step of the migration."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import dagster as dg

from dsp_pipeline.migration import steps
from dsp_pipeline.migration.derive.change_map import draw_changes
from dsp_pipeline.migration.derive.flags import Flagged, changed_states
from dsp_pipeline.migration.derive.kpis import Measured
from dsp_pipeline.migration.reconcile.delete_guard import why_held
from dsp_pipeline.migration.reconcile.scan import Swept
from dsp_pipeline.migration.targets.cycle import Cycle
from dsp_pipeline.orchestration import checks, partition_status
from dsp_pipeline.orchestration.assets import metadata
from dsp_pipeline.orchestration.assets.listings import show_rejects
from dsp_pipeline.orchestration.checks import SWEEP
from dsp_pipeline.portal.partition_keys import ALL, key_of
from dsp_pipeline.portal.states import state_names
from dsp_pipeline.portal.tables import LEVELS

RECONCILED = dg.AssetKey("reconciled_rows")
READ_WHOLE = "A load has gone over every row, which leaves nothing to repair."
_SWEPT_TOO = "A reconciliation has swept every table."
#: A procedure may change these entries of a table's metadata.
_CONTENTS = ("rejects", "suspects", "rejects_and_suspects", "every_row", "look_up", "states")


@dataclass
class StepReport:
    context: dg.AssetExecutionContext
    cycle: Cycle
    options: steps.RunOptions
    #: It maps each table to the name of its asset.
    tables: dict[str, str]

    @cached_property
    def _names(self) -> dict[str, str]:
        return state_names(self.cycle.geo)

    def of(self, step: steps.Step, result: steps.StepResult) -> dg.MaterializeResult[None] | None:
        """Returns a step's materialization, or None for a procedure that did nothing."""
        # A backfill would take a partition that is not materialized for a failure.
        is_backfill = "dagster/backfill" in self.context.run.tags
        if step.is_procedure and self._did_nothing(result) and not is_backfill:
            return None
        if self.context.instance.is_ephemeral:
            # A run that Dagster does not record has no page to show anything on.
            return dg.MaterializeResult()
        shown, changed = self._describe(step.name, result)
        if step.name not in LEVELS:
            shown |= metadata.states(self._names, self.options.state, changed)
            if not shown.get("held_back"):
                self._mark([self.context.asset_key], changed)
        return dg.MaterializeResult(metadata=metadata.numbers(shown))

    def _did_nothing(self, result: steps.StepResult) -> bool:
        is_thorough = self.options.state or self.cycle.settings.sweeps_in_every_cycle
        return isinstance(result, steps.Skipped) or (result == Swept() and not is_thorough)

    def _mark(self, assets: list[dg.AssetKey], changed: list[str]) -> None:
        if self.options.state is None:
            partition_status.mark_states(self.context, assets, self._names, changed, self._names)

    def _describe(self, name: str, result: steps.StepResult) -> tuple[dict[str, Any], list[str]]:
        """Returns the metadata, and the states that the step has changed."""
        geo = self.cycle.geo
        shown = asdict(result)
        changed = list[str]()
        match result:
            case steps.Loaded():
                shown |= self._contents(name) | metadata.table_details(geo, name)
                if name not in LEVELS and result.rows_inserted + result.rows_updated:
                    changed = changed_states(geo, name)
            case Measured():
                shown |= metadata.table_details(self.cycle.dsp, name)
            case Swept():
                if self.options.state is None:
                    shown["held_back"] = why_held(self.cycle.dsp)
                self._recount_tables()
            case steps.Reconciled(repaired, deleted, measures):
                shown = {
                    "rows_repaired": sum(repaired.values()),
                    "rows_deleted": sum(deleted.values()),
                    "measures_repaired": measures,
                    "by_table": {"repaired": repaired, "deleted": deleted},
                }
                self._recount_tables()
                self._end_hold(shown["rows_deleted"])
                self._mark_missing(SWEEP, _SWEPT_TOO)
                # Dagster shows a check only if it is later than the asset's materializations.
                self.context.instance.report_runless_asset_event(checks.of_sweep(self.cycle))
            case Flagged():
                drawn = draw_changes(geo, result)
                changed = result.states
                shown = {
                    "level_2_flagged": len(result.level_2),
                    "level_3_flagged": len(result.level_3),
                    "changed_territories": drawn and metadata.picture(drawn, "Changed territories"),
                }
                self._mark_first_load()
                show_rejects(self.context.op_execution_context, geo)
        return shown, changed

    def _contents(self, table: str) -> dict[str, Any]:
        """Returns a table's rejects, and the states' names if it is their table."""
        shown = metadata.rejects_by_reason(self.cycle.geo, table)
        if table == LEVELS[1] and self._names:
            rows = ({"partition": key_of(id), "name": it} for id, it in self._names.items())
            shown["states"] = metadata.table(rows)
        return shown

    def _last_shown(self, asset: dg.AssetKey, partition: str | None) -> dict[str, Any]:
        latest = dg.AssetRecordsFilter(asset, asset_partitions=[partition] if partition else None)
        last = self.context.instance.fetch_materializations(latest, limit=1).records
        event = last[0].asset_materialization if last else None
        return dict(event.metadata) if event else {}

    def _recount_tables(self) -> None:
        """Reports a table again if a procedure has changed its rejects or its states.

        The figures of its last load are repeated, since Dagster shows only the latest report.
        """
        for table, asset in self.tables.items():
            if table not in self.cycle.tables:
                continue
            key, partition = dg.AssetKey(asset), None if table in LEVELS else ALL
            was = self._last_shown(key, partition)
            kept = {name: it for name, it in was.items() if name not in _CONTENTS}
            shown = kept | self._contents(table) | metadata.table_details(self.cycle.geo, table)
            why = "A sweep or a reconciliation has changed it since its last load."
            event = dg.AssetMaterialization(key, why, shown, partition)
            if any(was.get(name) != event.metadata.get(name) for name in _CONTENTS):
                self.context.log_event(event)

    def _end_hold(self, deleted: int) -> None:
        """Has the sweep stop showing deletes as held once a reconciliation has settled them."""
        if "held_back" in self._last_shown(SWEEP, ALL) and not why_held(self.cycle.dsp):
            shown = {"rows_deleted": deleted}
            self.context.log_event(dg.AssetMaterialization(SWEEP, _SWEPT_TOO, shown, ALL))

    def _mark_missing(self, asset: dg.AssetKey, why: str) -> None:
        state = self.options.state
        keys = [key_of(state)] if state else [ALL, *map(key_of, self._names)]
        # A step of this run that had nothing to do still counts as in progress.
        for key, status in partition_status.statuses(self.context.instance, asset, keys).items():
            if status != "MATERIALIZED":
                event = partition_status.materialization(asset, key, self._names, why)
                self.context.log_event(event)

    def _mark_first_load(self) -> None:
        instance = self.context.instance
        is_first = not instance.get_latest_materialization_event(RECONCILED)
        if is_first and self.options.state is None and steps.was_read_whole(self.cycle):
            for asset in SWEEP, RECONCILED:
                self._mark_missing(asset, READ_WHOLE)
            for evaluation in checks.evaluations(self.cycle, "reconciled_rows"):
                instance.report_runless_asset_event(evaluation)
