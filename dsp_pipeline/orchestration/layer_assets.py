"""The portal's GeoServer layers."""

import dagster as dg

from dsp_pipeline.migration.map_layers import is_settled, publish_layers
from dsp_pipeline.migration.marker import mark_first_load
from dsp_pipeline.orchestration.resources import Pipeline


@dg.asset(deps=["territory_flags"], group_name="geoserver", kinds={"geoserver"})
def geoserver_layers(pipeline: dg.ResourceParam[Pipeline]) -> dg.MaterializeResult[None]:
    """A PostGIS store on geo-target, and a layer for each migrated table."""
    with pipeline.step():
        done = publish_layers(pipeline.settings)
        if is_settled(pipeline.settings):
            mark_first_load(pipeline.settings)
    counts = {f"layers_{outcome}": len(names) for outcome, names in done.items()}
    return dg.MaterializeResult(metadata={**counts, "layers": done})
