"""The assets of the migration and reconciliation jobs. Each is named as its table."""

import re
from collections.abc import Callable
from dataclasses import asdict
from urllib.parse import quote

import dagster as dg
from dagster._core.definitions.utils import is_valid_name

from dsp_pipeline.migration import findings, flags, kpis, load, reconcile, sweep
from dsp_pipeline.migration.change_map import draw_changes
from dsp_pipeline.migration.marker import mark_first_load
from dsp_pipeline.migration.table import LEVELS, PROPERTIES, link_of
from dsp_pipeline.orchestration import metadata
from dsp_pipeline.orchestration.partitions import LEVEL_2, sync_partitions
from dsp_pipeline.orchestration.resources import Pipeline

Result = dg.MaterializeResult[None]
_DESCRIPTIONS = {
    LEVELS[0]: "The largest territories, such as regions.",
    LEVELS[1]: "States. Their ids are the partition keys.",
    LEVELS[2]: "Municipalities.",
    PROPERTIES: "Properties: outlines on geo-target; attributes, box and centroid on dsp-db.",
}


class SweepOptions(dg.Config):
    confirm_deletes: bool = False


def _asset_name(table: str) -> str:
    """The table's own, unless Dagster does not allow it or something else here has it."""
    taken = (
        "migration|reconciliation|reconciled_rows|downloads?(_.*)?|.*_checks|(inference|geoserver)_.*"
        "|purge_history|delete_old_runs|settings_needed"
    )
    if is_valid_name(table) and not re.fullmatch(taken, table):
        return table
    return "layer_" + quote(table).replace("%", "_")


def table_asset(name: str) -> dg.AssetsDefinition:
    link = link_of(name)

    @dg.asset(
        name=_asset_name(name),
        deps=[link.parent] if link else [],
        partitions_def=None if name in LEVELS else LEVEL_2,
        group_name="territories" if name in LEVELS else "registry",
        description=_DESCRIPTIONS.get(name, "A theme layer, on geo-target only."),
        pool="migration",
        kinds={"postgres"},
    )
    def copy(context: dg.AssetExecutionContext, pipeline: dg.ResourceParam[Pipeline]) -> Result:
        with pipeline.step():
            cycle, state = pipeline.cycle, pipeline.state
            table = cycle.tables.get(name)
            if table is None:
                return dg.MaterializeResult(metadata={"skipped": "off in execution-jobs"})
            if state:
                loaded = load.report(cycle, table, reconcile.repair_table(cycle, table, state))
            else:
                loaded = load.load_table(cycle, table)
            if name == LEVELS[1]:
                sync_partitions(context.instance, cycle.settings)
            if name not in LEVELS and loaded.rows_inserted + loaded.rows_updated:
                metadata.mark_states(
                    context, [context.asset_key], flags.changed_states(cycle, name)
                )
            shown = metadata.numbers(asdict(loaded)) | metadata.table_details(cycle.geo, name)
            if sample := list(findings.listing(cycle.geo, name, limit=20)):
                shown["findings"] = metadata.table(sample)
            return dg.MaterializeResult(metadata=shown)

    return copy


def _step(deps: list[str], group: str) -> Callable[[Callable[..., Result]], dg.AssetsDefinition]:
    return dg.asset(
        deps=deps, group_name=group, partitions_def=LEVEL_2, pool="migration", kinds={"postgres"}
    )


def derived_assets(tables: list[str]) -> list[dg.AssetsDefinition]:
    """`tables` are the properties and their layers."""
    tables = list(map(_asset_name, tables))

    @_step(tables, "registry")
    def delete_sweep(config: SweepOptions, pipeline: dg.ResourceParam[Pipeline]) -> Result:
        """Deletes what the source no longer has: for a state, or with `reconciliation-jobs`."""
        with pipeline.step():
            state = pipeline.state
            if not state and not pipeline.settings.execution_jobs.reconciliation_jobs:
                return dg.MaterializeResult(metadata={"skipped": "left to the reconciliation job"})
            deleted = sweep.sweep(pipeline.cycle, state, config.confirm_deletes)
            if state:
                reconcile.repair_measures(pipeline.cycle, state)
            return dg.MaterializeResult(metadata={"rows_deleted": sum(deleted.values())})

    @_step(tables, "registry")
    def reconciled_rows(config: SweepOptions, pipeline: dg.ResourceParam[Pipeline]) -> Result:
        """Finds and repairs deletes, edits with no new date, and damage to either target."""
        with pipeline.step():
            done = reconcile.reconcile(pipeline.cycle, pipeline.state, config.confirm_deletes)
        return dg.MaterializeResult(
            metadata={
                "rows_repaired": sum(done.repaired.values()),
                "rows_deleted": sum(done.deleted.values()),
                "measures_repaired": done.measures_repaired,
                "by_table": {"repaired": done.repaired, "deleted": done.deleted},
            }
        )

    @_step([*tables, "delete_sweep", "reconciled_rows"], "portal")
    def kpi_measure(pipeline: dg.ResourceParam[Pipeline]) -> Result:
        """Geodesic area of each changed property, and of each theme within it."""
        with pipeline.step():
            shown = asdict(kpis.update_kpis(pipeline.cycle))
            shown |= metadata.table_details(pipeline.cycle.dsp, "kpi_measure")
        return dg.MaterializeResult(metadata=shown)

    @_step(["kpi_measure"], "portal")
    def territory_flags(
        context: dg.AssetExecutionContext, pipeline: dg.ResourceParam[Pipeline]
    ) -> Result:
        """Marks the territories whose download files have changed."""
        with pipeline.step():
            flagged = flags.raise_flags(pipeline.cycle)
            drawn = draw_changes(pipeline.cycle.geo, flagged)
            if not (pipeline.state or pipeline.settings.geoserver.portal.enabled):
                mark_first_load(pipeline.settings)
        metadata.mark_states(context, [context.asset_key], flagged.states)
        shown = {
            "level_2_flagged": len(flagged.level_2),
            "level_3_flagged": len(flagged.level_3),
            "changed_territories": drawn and metadata.picture(drawn, "Changed territories"),
        }
        return dg.MaterializeResult(metadata=metadata.numbers(shown))

    return [delete_sweep, reconciled_rows, kpi_measure, territory_flags]
