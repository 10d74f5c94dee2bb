"""The conditions of health as checks: all on one asset, and each again where it belongs."""

from collections.abc import Iterator, Mapping

import dagster as dg

from dsp_pipeline.config.settings import Settings
from dsp_pipeline.health.conditions import DAEMON, NO_DELETES_HELD, Observed, conditions, observe
from dsp_pipeline.health.servers import SOURCE
from dsp_pipeline.orchestration.assets.servers import server_key, source_key
from dsp_pipeline.orchestration.checks import SWEEP, as_result, evaluation
from dsp_pipeline.orchestration.resources import RunContext

HEALTH = dg.AssetKey(["pipeline", "health"])
_CHECK_NAMES = {"source": "is_readable", "servers": "is_reachable"}
_DESCRIPTION = (
    "Its checks are the conditions that `dsp status` judges. The daemon keeps them current, so "
    "they stand still if the page Deployment shows that it has stopped."
)


def health_address(port: int) -> str:
    return f"http://127.0.0.1:{port}/assets/{HEALTH.to_user_string()}?view=checks"


def health_asset(external: list[dg.AssetSpec]) -> dg.AssetSpec:
    servers = [spec.key for spec in external if spec.group_name == "servers"]
    return dg.AssetSpec(HEALTH, deps=servers, description=_DESCRIPTION, group_name="health")


def evaluations(observed: Observed, tables: Mapping[str, str]) -> Iterator[dg.AssetCheckEvaluation]:
    """Turns the verdicts into results of checks. `tables` gives the name of each table's asset."""
    for verdict in observed.verdicts:
        condition = verdict.condition
        if condition == DAEMON:
            continue
        if verdict.holds is None:
            why = "It cannot be told until the checks that have failed pass again."
            yield evaluation(HEALTH, condition.name, why, dg.AssetCheckSeverity.WARN)
            continue
        yield evaluation(HEALTH, condition.name, verdict.problem)
        if condition.server and condition.server != SOURCE:
            yield evaluation(server_key(condition.server), _CHECK_NAMES["servers"], verdict.problem)
        if condition == NO_DELETES_HELD:
            yield evaluation(SWEEP, condition.name, verdict.problem)
    for table, problem in observed.tables.items():
        if table in tables:
            yield evaluation(source_key(tables[table]), _CHECK_NAMES["source"], problem)


def health_checks(
    settings: Settings | None, external: list[dg.AssetSpec], tables: Mapping[str, str]
) -> dg.AssetsDefinition:
    """Defines the external assets' checks. The sensor `servers_answer` evaluates them with no run.

    The daemon has no check, since only the daemon could turn it red.
    """
    specs = [dg.AssetCheckSpec(_CHECK_NAMES[spec.key.path[0]], asset=spec.key) for spec in external]
    specs += [
        dg.AssetCheckSpec(condition.name, asset=HEALTH, description=condition.meaning)
        for condition in (conditions(settings) if settings else [])
        if condition != DAEMON
    ]

    @dg.multi_asset_check(name="server_checks", specs=specs, can_subset=True)
    def evaluate(
        context: dg.AssetCheckExecutionContext, pipeline: dg.ResourceParam[RunContext]
    ) -> Iterator[dg.AssetCheckResult]:
        with pipeline.step():
            observed = observe(pipeline.settings)
        for found in evaluations(observed, tables):
            if found.asset_check_key in context.selected_asset_check_keys:
                yield as_result(found)

    return evaluate
