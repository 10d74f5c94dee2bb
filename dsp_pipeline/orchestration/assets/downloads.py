"""One asset per download format. One step makes them all, as they share a snapshot and a flag."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import dagster as dg

from dsp_pipeline.orchestration.assets import metadata
from dsp_pipeline.orchestration.partition_status import mark_states
from dsp_pipeline.orchestration.partitions import LEVEL_2, sync_partitions
from dsp_pipeline.orchestration.resources import RunContext
from dsp_pipeline.publishing.steps import publish_downloads


class DownloadOptions(dg.Config):
    only_pending: bool = False
    municipalities_only: bool = False
    confirm_deletes: bool = False
    deep: bool = False


def download_assets(formats: list[str]) -> dg.AssetsDefinition:
    keys = {format: dg.AssetKey(f"download_{format}") for format in formats}
    specs = [
        dg.AssetSpec(
            key,
            deps=["territory_flags"],
            group_name="downloads",
            kinds={"s3"},
            metadata={"database": "none: the bucket holds the files, and dsp-db their record"},
            description=f"Each territory's themes as {format} files in the bucket.",
        )
        for format, key in keys.items()
    ]

    @dg.multi_asset(specs=specs, partitions_def=LEVEL_2)
    def download_files(
        context: dg.AssetExecutionContext,
        config: DownloadOptions,
        pipeline: dg.ResourceParam[RunContext],
    ) -> Iterator[dg.MaterializeResult[None]]:
        with pipeline.step("download_files"):
            pipeline.results["download_files"] = exported = publish_downloads(
                pipeline.settings,
                pipeline.progress,
                pipeline.state,
                only_pending=config.only_pending,
                municipalities_only=config.municipalities_only,
                confirm_deletes=config.confirm_deletes,
                deep=config.deep,
            )
            names = sync_partitions(context.instance, pipeline.settings)
        if pipeline.state is None and not config.municipalities_only:
            mark_states(context, keys.values(), names, exported.states)
        for format, key in keys.items():
            shown: dict[str, Any] = {
                "files_uploaded": exported.uploaded[format],
                "files_unchanged": exported.unchanged[format],
                "files_removed": exported.removed[format],
                "bytes_uploaded": exported.bytes_uploaded[format],
                "territories_completed": exported.territories,
                **(
                    {"catalogue": asdict(exported.catalogue)}
                    if pipeline.settings.pipeline.catalogue
                    else {}
                ),
                **metadata.states(names, pipeline.state, exported.states),
            }
            yield dg.MaterializeResult(asset_key=key, metadata=shown)

    return download_files
