"""The exporter's steps as assets, partitioned by inference id."""

from collections.abc import Collection, Iterator

import dagster as dg

from dsp_pipeline.config.exporter import ExporterSettings
from dsp_pipeline.exporter.inferences import batch_ids_of
from dsp_pipeline.exporter.results import Request
from dsp_pipeline.exporter.steps import LATER_STEPS
from dsp_pipeline.orchestration.assets import metadata
from dsp_pipeline.orchestration.partitions import INFERENCE
from dsp_pipeline.orchestration.resources import ExportRun

Result = dg.MaterializeResult[None]
_KINDS = {"upload": "s3", "layer": "geoserver", "hook": "postgres"}
_FILES = {
    "inference_merged_files": "One shapefile, its zip and one GeoJSON of the whole inference.",
    "inference_map_files": "A shapefile and a GeoJSON for each map.",
}


class InferenceOptions(dg.Config):
    batch_ids: list[int] = []  # noqa: RUF012


def unused_steps(settings: ExporterSettings) -> dict[str, str]:
    """Returns the later steps that these settings leave out, and what turns each on."""
    missing = {
        "upload": None if settings.dsp.object_storage else "Set dsp.object-storage",
        "layer": None if settings.geoserver.enabled else "Set geoserver.enabled",
        "hook": None if settings.converter.post_export_sql else "Set converter.post-export-sql",
    }
    return {name: remedy for name, remedy in missing.items() if remedy}


def _files_asset(unused: Collection[str]) -> dg.AssetsDefinition:
    specs = [
        dg.AssetSpec(name, description=text, group_name="inference", kinds={"file"})
        for name, text in _FILES.items()
    ]

    @dg.multi_asset(specs=specs, partitions_def=INFERENCE)
    def inference_files(
        config: InferenceOptions, export: dg.ResourceParam[ExportRun]
    ) -> Iterator[Result]:
        with export.step():
            opened = export.export
            batch_ids = batch_ids_of(opened.settings, opened.folder.name, config.batch_ids)
            report = opened.write_files(Request(opened.folder.name, batch_ids))
            for name in unused:
                # It only notes in the report that it was skipped.
                LATER_STEPS[name](opened)
        check = report["steps"]["check"]
        files = report["steps"]["files"]
        shown = {
            "folder": dg.MetadataValue.path(opened.folder),
            "batch_ids": dg.MetadataValue.json(list(batch_ids)),
            "rows": check["rows"],
            "rows_left_out": check["rows_left_out"],
            "features": files["features"],
        }
        if left_out := report["left_out"]:
            shown["left_out"] = metadata.table(
                {"reason": reason, "rows": rows["count"], "first ids": rows["ids"][:10]}
                for reason, rows in left_out.items()
            )
        maps = {"maps": files["maps"]}
        yield dg.MaterializeResult(asset_key="inference_merged_files", metadata=shown)
        yield dg.MaterializeResult(asset_key="inference_map_files", metadata=maps)

    return inference_files


def _later_asset(name: str, deps: list[str]) -> dg.AssetsDefinition:
    step = LATER_STEPS[name]
    asset = f"inference_{name}"
    checks = [dg.AssetCheckSpec("layer_is_registered", asset=asset)] if name == "layer" else []

    @dg.asset(
        name=asset,
        deps=deps,
        description=step.__doc__,
        group_name="inference",
        partitions_def=INFERENCE,
        kinds={_KINDS[name]},
        check_specs=checks,
    )
    def run(export: dg.ResourceParam[ExportRun]) -> Iterator[Result]:
        with export.step():
            report = step(export.export)
        if error := report.get("error"):
            export.progress.warn(f"GeoServer FAILED; the files are complete. {error}")
        is_done = report["status"] == "done"
        check = dg.AssetCheckResult(passed=is_done, description=error or report.get("reason"))
        yield dg.MaterializeResult(metadata=report, check_results=[check] if checks else [])

    return run


def inference_assets(unused: Collection[str]) -> list[dg.AssetsDefinition]:
    """Returns the exporter's assets. `unused` names the later steps to leave out."""
    assets = [_files_asset(unused)]
    upstream = list(_FILES)
    for name in LATER_STEPS:
        if name not in unused:
            assets.append(_later_asset(name, upstream))
            upstream = [f"inference_{name}"]
    return assets
