"""The statistics. One step makes all assets, as the totals follow from the properties' figures."""

from collections.abc import Iterator
from decimal import Decimal
from typing import Any

import dagster as dg

from dsp_pipeline.orchestration.partition_status import partitions_to_mark
from dsp_pipeline.orchestration.partitions import LEVEL_2
from dsp_pipeline.orchestration.resources import RunContext
from dsp_pipeline.portal.partition_keys import state_of
from dsp_pipeline.statistics.update import Computed, update_statistics

PROPERTIES = dg.AssetKey("statistics_properties")
TERRITORIES = dg.AssetKey("statistics_territories")
SCREENING = dg.AssetKey("statistics_screening")
_DESCRIPTIONS: dict[dg.AssetKey, tuple[list[dg.AssetKey], str]] = {
    PROPERTIES: (
        [dg.AssetKey("territory_flags")],
        "Each property's net area, overlaps and quality marks.",
    ),
    TERRITORIES: ([PROPERTIES], "Totals that count no hectare twice, also as CSV in the bucket."),
    SCREENING: ([PROPERTIES], "How many properties touch each reference, and meet each rule."),
}


def _plotted(totals: dict[str, Any]) -> dict[str, Any]:
    """Turns totals into metadata. Numbers stay numbers, so that they plot over time."""
    figures = {name: it for name, it in totals.items() if name != "level"}
    numbers = {name: float(it) for name, it in figures.items() if isinstance(it, int | Decimal)}
    return {"territory": totals["name"], **numbers}


def _screened(totals: dict[str, Any]) -> dict[str, float]:
    return {
        f"{name}_{figure}": float(value)
        for name, figures in totals.items()
        for figure, value in figures.items()
        if value is not None
    }


def _metadata(done: Computed, asset: dg.AssetKey, state: str | None) -> dict[str, Any]:
    if asset == SCREENING:
        return _screened(done.screening.get(state, {}))
    return _plotted(done.totals.get(state) or done.totals[None])


def statistics_assets(screens: bool) -> dg.AssetsDefinition:
    """Defines the assets. That of the screening exists only with a reference or a rule."""
    keys = [key for key in _DESCRIPTIONS if screens or key != SCREENING]
    specs = [
        dg.AssetSpec(
            key,
            deps=_DESCRIPTIONS[key][0],
            description=_DESCRIPTIONS[key][1],
            group_name="statistics",
            kinds={"postgres", "geo-target"},
            metadata={"database": "geo-target"},
        )
        for key in keys
    ]

    @dg.multi_asset(specs=specs, partitions_def=LEVEL_2)
    def statistics_figures(
        context: dg.AssetExecutionContext, pipeline: dg.ResourceParam[RunContext]
    ) -> Iterator[dg.MaterializeResult[None]]:
        with pipeline.step():
            done = update_statistics(pipeline.settings, pipeline.progress, pipeline.state)
        pipeline.results["statistics_figures"] = done
        if pipeline.state is None:
            states = [id for id in done.totals if id is not None]
            changed = [id for id in done.changed_states if id in states]
            for asset, key in partitions_to_mark(context.instance, keys, changed, states):
                shown = _metadata(done, asset, state_of(key))
                context.log_event(dg.AssetMaterialization(asset, metadata=shown, partition=key))
        counts = {"properties_computed": done.properties, "rows_repaired": done.rows_repaired}
        yield dg.MaterializeResult(asset_key=PROPERTIES, metadata=counts)
        for asset in keys[1:]:
            yield dg.MaterializeResult(
                asset_key=asset, metadata=_metadata(done, asset, pipeline.state)
            )

    return statistics_figures
