"""One asset for each step of `migration/steps.py` that is in use."""

import re
from collections.abc import Collection, Iterator
from datetime import timedelta
from functools import partial
from urllib.parse import quote

import dagster as dg

from dsp_pipeline.errors import ChangeGuardError, ServiceError
from dsp_pipeline.health.conditions import NO_DELETES_HELD
from dsp_pipeline.migration import steps
from dsp_pipeline.migration.reconcile.delete_guard import report_hold
from dsp_pipeline.migration.reconcile.scan import Swept
from dsp_pipeline.migration.targets.cycle import Cycle
from dsp_pipeline.orchestration import checks
from dsp_pipeline.orchestration.assets.listings import show_rejects
from dsp_pipeline.orchestration.assets.servers import source_key
from dsp_pipeline.orchestration.assets.step_reports import StepReport
from dsp_pipeline.orchestration.failures import with_run_config
from dsp_pipeline.orchestration.partitions import LEVEL_2, sync_partitions
from dsp_pipeline.orchestration.resources import RunContext
from dsp_pipeline.orchestration.sensors.upkeep import post_about
from dsp_pipeline.portal.tables import LEVELS, ON_BOTH_TARGETS, PROPERTIES, is_reference

_DESCRIPTIONS = {
    LEVELS[0]: "The largest territories, such as regions.",
    LEVELS[1]: "States. Their ids are the partition keys.",
    LEVELS[2]: "Municipalities.",
    PROPERTIES: "Properties: outlines on geo-target; attributes, box and centroid on dsp-db.",
}
_TAKEN = (
    "migration|reconciliation|reconciled_rows|downloads?(_.*)?|.*_checks|(inference|geoserver)_.*"
    "|purge_history|delete_old_runs|settings_needed|withdraw(al)?|(accept|confirm)_restore"
    "|statistics(_properties|_territories|_figures|_screening)?"
)
_DAILY = dg.FreshnessPolicy.time_window(timedelta(hours=50), warn_window=timedelta(hours=26))


def asset_name(step: steps.Step) -> str:
    return table_asset_name(step.name) if step.copies_table else step.name


def table_asset_name(table: str) -> str:
    """Returns the table's own name, unless Dagster does not allow it or it is taken."""
    if is_reference(table):
        return table.replace(":", "_")
    if not re.fullmatch(_TAKEN, table):
        try:
            return dg.op(name=table)(lambda: None).name
        except dg.DagsterInvalidDefinitionError:
            pass
    return "layer_" + quote(table).replace("%", "_")


def migration_assets(
    layers: list[str], unused: Collection[str], is_reconciled_daily: bool
) -> list[dg.AssetsDefinition]:
    """Returns an asset for each step, but for those that `unused` names."""
    wanted = [step for step in steps.all_steps(layers) if asset_name(step) not in unused]
    names = {s.name: asset_name(s) for s in wanted if not s.is_procedure}
    tables = {s.name: names[s.name] for s in wanted if s.copies_table}
    return [_asset(step, names, tables, is_reconciled_daily) for step in wanted]


def _databases(step: steps.Step) -> list[str]:
    if step.is_procedure or step.name in ON_BOTH_TARGETS:
        return ["geo-target", "dsp-db"]
    return ["dsp-db" if step.reads_journal else "geo-target"]


def _upstream(step: steps.Step, names: dict[str, str], tables: dict[str, str]) -> list[dg.AssetKey]:
    if step.name == "reconciled_rows":
        # It needs the source alone. As a root with partitions, it also keeps "Materialize all"
        # from offering the exporter's partitions for every asset.
        return list(map(source_key, tables.values()))
    before = [dg.AssetKey(names[name]) for name in step.after if name in names]
    if step.copies_table:
        return [*before, source_key(tables[step.name])]
    return before or list(map(dg.AssetKey, tables.values()))


def _group(step: steps.Step) -> str:
    if step.name in LEVELS:
        return "territories"
    return "portal" if step.reads_journal else "registry"


def _description(step: steps.Step) -> str | None:
    if is_reference(step.name):
        return "A reference, against which the properties are screened."
    if step.copies_table:
        return _DESCRIPTIONS.get(step.name, "A theme layer.")
    return step.run.__doc__


def _asset(
    step: steps.Step, names: dict[str, str], tables: dict[str, str], is_reconciled_daily: bool
) -> dg.AssetsDefinition:
    name = asset_name(step)
    is_sweep = dg.AssetKey(name) == checks.SWEEP
    held = dg.AssetCheckSpec(NO_DELETES_HELD.name, asset=name, description=NO_DELETES_HELD.meaning)

    @dg.asset(
        name=name,
        deps=_upstream(step, names, tables),
        config_schema={switch: dg.Field(bool, False) for switch in step.switches} or None,
        partitions_def=None if step.name in LEVELS else LEVEL_2,
        group_name=_group(step),
        description=_description(step),
        metadata={"database": " and ".join(_databases(step))},
        kinds={"postgres", *_databases(step)},
        pool="migration",
        # Nothing is downstream of a procedure, so that it may end with no materialization.
        output_required=not step.is_procedure,
        op_tags={"dagster/priority": step.priority},
        freshness_policy=_DAILY if name == "reconciled_rows" and is_reconciled_daily else None,
        check_specs=[held] if is_sweep else None,
    )
    def run(
        context: dg.AssetExecutionContext, pipeline: dg.ResourceParam[RunContext]
    ) -> Iterator[dg.MaterializeResult[None] | dg.AssetCheckResult]:
        with pipeline.step(name if step.switches else ""):
            config = context.op_execution_context.op_config or {}
            options = steps.RunOptions(pipeline.state, **config)
            if step.reads_journal:
                pipeline.stop_after_failure()
                # The journal's entries pass through a reader even when it is off and has no asset.
                for reader in steps.readers_before(step):
                    if reader.name not in names:
                        reader.run(pipeline.cycle, options)
            cycle = pipeline.cycle
            try:
                pipeline.results[step.name] = result = step.run(cycle, options)
            except ChangeGuardError:
                # The operator needs the list most when the guard on rejects has stopped the run.
                show_rejects(context.op_execution_context, cycle.geo)
                raise
            if step.name == LEVELS[1] or step.is_procedure:
                sync_partitions(context.instance, pipeline.settings)
            if isinstance(result, Swept):
                _report_held_deletes(context, cycle)
            made = StepReport(context, cycle, options, tables).of(step, result)
            checked = checks.of_sweep(cycle) if is_sweep else None
        if made:
            yield made
        if checked:
            yield checks.as_result(checked)

    return run


def _report_held_deletes(context: dg.AssetExecutionContext, cycle: Cycle) -> None:
    """Posts held deletes to the webhook. The run goes on, so no sensor will report a failure."""
    if url := cycle.limits.failure_webhook_url:
        post = partial(post_about, context.run, url, "is holding back deletes")
        try:
            report_hold(
                cycle.dsp,
                lambda why: post(with_run_config(why, "reconciliation", "reconciled_rows")),
            )
        except ServiceError as error:
            cycle.progress.warn(str(error))
