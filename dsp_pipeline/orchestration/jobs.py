"""The jobs. Their tag lets a bare `dagster job launch` run partition `all`."""

from typing import Any

import dagster as dg

from dsp_pipeline.orchestration.partitions import TAG
from dsp_pipeline.portal.partition_keys import ALL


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
statistics = _job(
    "statistics",
    dg.AssetSelection.groups("statistics"),
    "Computes net areas and overlaps around what has changed, or checks one whole state.",
)
#: It exists only if pipeline.imports has entries.
imports = dg.define_asset_job(
    "imports",
    dg.AssetSelection.groups("imports"),
    description="Loads each source of pipeline.imports into its table.",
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
ASSET_JOBS = [migration, reconciliation, downloads, statistics, geoserver_publish, inference_export]

#: A migration that nobody launched by hand gets this config.
UNATTENDED_MIGRATION = {"ops": {"delete_sweep": {"config": {"only_pending": True}}}}
#: A run with these tags goes before the others in Dagster's queue.
URGENT = {"dagster/priority": "1"}
#: These tags mark a run that may take long. `dagster.yaml` limits how many of those go at once.
LONG = {"dsp/long": "true"}
