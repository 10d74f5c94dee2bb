"""The statistics. One step makes both assets, as the totals follow from the properties' figures."""

from collections.abc import Iterator
from decimal import Decimal
from typing import Any

import dagster as dg

from dsp_pipeline.orchestration.partition_status import partitions_to_mark
from dsp_pipeline.orchestration.partitions import LEVEL_2
from dsp_pipeline.orchestration.resources import RunContext
from dsp_pipeline.portal.partition_keys import state_of
from dsp_pipeline.statistics.update import update_statistics

PROPERTIES = dg.AssetKey("statistics_properties")
TERRITORIES = dg.AssetKey("statistics_territories")
_DESCRIPTIONS: dict[dg.AssetKey, tuple[list[dg.AssetKey], str]] = {
    PROPERTIES: (
        [dg.AssetKey("territory_flags")],
        "Each property's net area, overlaps and quality marks.",
    ),
    TERRITORIES: ([PROPERTIES], "Totals that count no hectare twice, also as CSV in the bucket."),
}


def _plotted(totals: dict[str, Any]) -> dict[str, Any]:
    """Turns totals into metadata. Numbers stay numbers, so that they plot over time."""
    figures = {name: it for name, it in totals.items() if name != "level"}
    numbers = {name: float(it) for name, it in figures.items() if isinstance(it, int | Decimal)}
    return {"territory": totals["name"], **numbers}


@dg.multi_asset(
    specs=[
        dg.AssetSpec(
            key,
            deps=deps,
            description=text,
            group_name="statistics",
            kinds={"postgres", "geo-target"},
            metadata={"database": "geo-target"},
        )
        for key, (deps, text) in _DESCRIPTIONS.items()
    ],
    partitions_def=LEVEL_2,
)
def statistics_figures(
    context: dg.AssetExecutionContext, pipeline: dg.ResourceParam[RunContext]
) -> Iterator[dg.MaterializeResult[None]]:
    with pipeline.step():
        done = update_statistics(pipeline.settings, pipeline.progress, pipeline.state)
    pipeline.results["statistics_figures"] = done
    if pipeline.state is None:
        states = [id for id in done.totals if id is not None]
        changed = [id for id in done.changed_states if id in states]
        for asset, key in partitions_to_mark(context.instance, _DESCRIPTIONS, changed, states):
            shown = _plotted(done.totals[state_of(key)])
            context.log_event(dg.AssetMaterialization(asset, metadata=shown, partition=key))
    counts = {"properties_computed": done.properties, "rows_repaired": done.rows_repaired}
    yield dg.MaterializeResult(asset_key=PROPERTIES, metadata=counts)
    totals = _plotted(done.totals.get(pipeline.state) or done.totals[None])
    yield dg.MaterializeResult(asset_key=TERRITORIES, metadata=totals)
