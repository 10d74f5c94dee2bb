"""The post-migration checks as asset checks."""

import re
from collections.abc import Callable, Iterator

import dagster as dg

from dsp_pipeline.health import integrity
from dsp_pipeline.health.conditions import NO_DELETES_HELD
from dsp_pipeline.migration.reconcile.delete_guard import why_held
from dsp_pipeline.migration.targets.cycle import Cycle
from dsp_pipeline.orchestration.failures import with_run_config
from dsp_pipeline.orchestration.resources import RunContext

SWEEP = dg.AssetKey("delete_sweep")
Check = Callable[[Cycle], Iterator[str]]
_ERROR, _WARN = dg.AssetCheckSeverity.ERROR, dg.AssetCheckSeverity.WARN
_CHECKS: dict[str, dict[Check, dg.AssetCheckSeverity]] = {
    "territory_flags": {
        integrity.keys_are_unique: _ERROR,
        integrity.geometries_are_sound: _ERROR,
        integrity.parents_exist: _ERROR,
        integrity.no_deletes_held: _ERROR,
        integrity.watermarks_exist: _WARN,
        integrity.sweep_is_recent: _WARN,
        integrity.no_rows_set_aside: _WARN,
    },
    # Counting reads every row, and a source that is being written may be ahead by now.
    "reconciled_rows": {integrity.row_counts_match: _WARN},
}


def _as_text(message: str) -> str:
    """Keeps an id or a file's name from becoming a link or a picture in Dagster's Markdown."""
    return re.sub(r"[\\*<]|(?<=\])[(:\[]", r"\\\g<0>", message)


def evaluation(
    asset: dg.AssetKey, name: str, problem: str | None, severity: dg.AssetCheckSeverity = _ERROR
) -> dg.AssetCheckEvaluation:
    said = None
    if problem:
        said = with_run_config(_as_text(problem), "reconciliation", "reconciled_rows")
    return dg.AssetCheckEvaluation(asset, name, not problem, severity=severity, description=said)


def evaluations(cycle: Cycle, asset: str) -> Iterator[dg.AssetCheckEvaluation]:
    for check, severity in _CHECKS[asset].items():
        problems = "; ".join(check(cycle))
        yield evaluation(dg.AssetKey(asset), check.__name__, problems and f"{problems}.", severity)


def of_sweep(cycle: Cycle) -> dg.AssetCheckEvaluation:
    """Evaluates the check that shows the sweep as failed while its deletes are held back."""
    return evaluation(SWEEP, NO_DELETES_HELD.name, why_held(cycle.dsp))


def as_result(found: dg.AssetCheckEvaluation) -> dg.AssetCheckResult:
    return dg.AssetCheckResult(
        asset_key=found.asset_key,
        check_name=found.check_name,
        passed=found.passed,
        severity=found.severity,
        description=found.description,
    )


def _checks_on(asset: str) -> dg.AssetsDefinition:
    specs = [
        dg.AssetCheckSpec(check.__name__, asset=asset, description=check.__doc__)
        for check in _CHECKS[asset]
    ]

    @dg.multi_asset_check(name=f"{asset}_checks", specs=specs)
    def evaluate(pipeline: dg.ResourceParam[RunContext]) -> Iterator[dg.AssetCheckResult]:
        with pipeline.step():
            results = list(evaluations(pipeline.cycle, asset))
        for found in results:
            if not found.passed and found.severity == _ERROR:
                pipeline.progress.warn(f"Check {found.check_name} failed: {found.description}")
            yield as_result(found)

    return evaluate


def asset_checks() -> list[dg.AssetsDefinition]:
    return [_checks_on(asset) for asset in _CHECKS]
