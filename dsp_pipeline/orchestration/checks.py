"""The post-migration checks as asset checks."""

from collections.abc import Callable, Iterator

import dagster as dg

from dsp_pipeline.migration import checks
from dsp_pipeline.migration.cycle import Cycle
from dsp_pipeline.orchestration.resources import Pipeline

Check = Callable[[Cycle], list[str]]
_ERROR, _WARN = dg.AssetCheckSeverity.ERROR, dg.AssetCheckSeverity.WARN


def _checks_on(asset: str, severities: dict[Check, dg.AssetCheckSeverity]) -> dg.AssetsDefinition:
    specs = [dg.AssetCheckSpec(c.__name__, asset=asset, description=c.__doc__) for c in severities]

    @dg.multi_asset_check(name=f"{asset}_checks", specs=specs)
    def evaluate(pipeline: dg.ResourceParam[Pipeline]) -> Iterator[dg.AssetCheckResult]:
        for check, severity in severities.items():
            with pipeline.step():
                problems = check(pipeline.cycle)
            if problems and severity == _ERROR:
                pipeline.progress.warn(f"Check {check.__name__} failed: {'; '.join(problems)}.")
            yield dg.AssetCheckResult(
                check_name=check.__name__,
                passed=not problems,
                severity=severity,
                description="; ".join(problems) or None,
            )

    return evaluate


def asset_checks() -> list[dg.AssetsDefinition]:
    after_every_cycle: dict[Check, dg.AssetCheckSeverity] = {
        checks.keys_are_unique: _ERROR,
        checks.geometries_are_sound: _ERROR,
        checks.parents_exist: _ERROR,
        checks.watermarks_exist: _WARN,
        checks.sweep_is_recent: _WARN,
        checks.no_rows_set_aside: _WARN,
    }
    return [
        _checks_on("territory_flags", after_every_cycle),
        # Counting reads every row, and a source that is being written may be ahead by now.
        _checks_on("reconciled_rows", {checks.row_counts_match: _WARN}),
    ]
