"""One asset for each format of the downloads, and one for each other output of the bucket.

One step makes them all, as they share a snapshot and a flag.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import dagster as dg

from dsp_pipeline.config.settings import Settings
from dsp_pipeline.orchestration.assets import metadata
from dsp_pipeline.orchestration.partition_status import mark_states
from dsp_pipeline.orchestration.partitions import LEVEL_2, sync_partitions
from dsp_pipeline.orchestration.resources import RunContext
from dsp_pipeline.publishing import outputs
from dsp_pipeline.publishing.report import DOWNLOADS, ObjectCounts
from dsp_pipeline.publishing.steps import publish_downloads


class DownloadOptions(dg.Config):
    only_pending: bool = False
    municipalities_only: bool = False
    confirm_deletes: bool = False
    deep: bool = False


def describe_outputs(settings: Settings | None, formats: list[str]) -> dict[str, str]:
    """Gives the description of each format and of each other output that is on, by its name."""
    described = {it: f"Each territory's themes as {it} files in the bucket." for it in formats}
    if settings:
        others = [output for output in outputs.turned_on(settings) if output.name != DOWNLOADS]
        described |= {output.name: output.__doc__ or "" for output in others}
    return described


def download_assets(described: Mapping[str, str]) -> dg.AssetsDefinition:
    keys = {name: dg.AssetKey(f"download_{name}") for name in described}
    specs = [
        dg.AssetSpec(
            key,
            deps=["territory_flags"],
            group_name="downloads",
            kinds={"s3"},
            metadata={"database": "none: the bucket holds the files, and dsp-db their record"},
            description=described[name],
        )
        for name, key in keys.items()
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
            checked = [state for state in names if state not in exported.skipped]
            mark_states(context, keys.values(), names, exported.states, checked)
        for name, key in keys.items():
            counts = exported.counts.get(name, ObjectCounts())
            shown: dict[str, Any] = {
                "files_uploaded": counts.uploaded,
                "files_unchanged": counts.unchanged,
                "files_removed": counts.removed,
                "bytes_uploaded": counts.bytes_uploaded,
                "territories_completed": exported.territories,
                **metadata.states(names, pipeline.state, exported.states),
            }
            yield dg.MaterializeResult(asset_key=key, metadata=shown)

    return download_files
