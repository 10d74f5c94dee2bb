"""One asset per download format. One step makes them all, as they share a snapshot and a flag."""

from collections.abc import Iterator

import dagster as dg

from dsp_pipeline.downloads.publish import publish_downloads
from dsp_pipeline.orchestration import metadata
from dsp_pipeline.orchestration.partitions import LEVEL_2
from dsp_pipeline.orchestration.resources import Pipeline


class DownloadOptions(dg.Config):
    only_pending: bool = False
    confirm_deletes: bool = False


def download_assets(formats: list[str]) -> dg.AssetsDefinition:
    keys = {format: dg.AssetKey(f"download_{format}") for format in formats}
    specs = [
        dg.AssetSpec(
            key,
            deps=["territory_flags"],
            group_name="downloads",
            kinds={"s3"},
            description=f"Each territory's themes as {format} files in the bucket.",
        )
        for format, key in keys.items()
    ]

    @dg.multi_asset(specs=specs, partitions_def=LEVEL_2)
    def download_files(
        context: dg.AssetExecutionContext,
        config: DownloadOptions,
        pipeline: dg.ResourceParam[Pipeline],
    ) -> Iterator[dg.MaterializeResult[None]]:
        with pipeline.step():
            tally = publish_downloads(
                pipeline.settings,
                pipeline.progress,
                pipeline.state,
                only_pending=config.only_pending,
                confirm_deletes=config.confirm_deletes,
            )
        metadata.mark_states(context, keys.values(), tally.states)
        for format, key in keys.items():
            shown = {
                "files_uploaded": tally.uploaded[format],
                "files_unchanged": tally.unchanged[format],
                "files_removed": tally.removed[format],
                "bytes_uploaded": tally.bytes_uploaded[format],
                "territories_completed": tally.territories,
            }
            yield dg.MaterializeResult(asset_key=key, metadata=shown)

    return download_files
