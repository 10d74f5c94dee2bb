"""The jobs. Their tag lets a bare `dagster job launch` run partition `all`."""

from typing import Any

import dagster as dg

from dsp_pipeline.orchestration.partitions import ALL, TAG


def _job(name: str, selection: dg.AssetSelection, description: str) -> Any:
    return dg.define_asset_job(name, selection, description=description, tags={TAG: ALL})


migration = _job(
    "migration",
    dg.AssetSelection.groups("territories", "registry", "portal")
    - dg.AssetSelection.assets("reconciled_rows"),
    "Copies what has changed at the source, measures it and flags its territories.",
)
reconciliation = _job(
    "reconciliation",
    dg.AssetSelection.assets("reconciled_rows") | dg.AssetSelection.groups("portal"),
    "Compares every row with the source, and repairs what differs.",
)
downloads = _job(
    "downloads",
    dg.AssetSelection.groups("downloads"),
    "Publishes the files of pending territories, or of one whole state.",
)
geoserver_publish = dg.define_asset_job(
    "geoserver_publish",
    dg.AssetSelection.groups("geoserver"),
    description="Creates or refreshes a GeoServer layer for each migrated table.",
)
inference_export = dg.define_asset_job(
    "inference_export",
    dg.AssetSelection.groups("inference"),
    description="Exports batches of model results. The partition is the inference id.",
)
