"""The exporter's steps as assets, partitioned by inference id."""

import re
from collections.abc import Callable, Iterator
from typing import Any

import dagster as dg

from dsp_pipeline.errors import ConfigError
from dsp_pipeline.inference.export import Export, read_report
from dsp_pipeline.inference.folder import REPORT
from dsp_pipeline.inference.results import Request
from dsp_pipeline.orchestration import metadata
from dsp_pipeline.orchestration.partitions import INFERENCE
from dsp_pipeline.orchestration.resources import reported

Result = dg.MaterializeResult[None]
_FILES = {
    "inference_merged_files": "One shapefile, its zip and one GeoJSON of the whole inference.",
    "inference_map_files": "A shapefile and a GeoJSON for each map.",
}


class InferenceOptions(dg.Config):
    batch_ids: list[int] = []  # noqa: RUF012


def _batch_ids(export: Export, given: list[int]) -> list[int]:
    """Without run config: those that the id stands for, never another inference's."""
    id, converter = export.folder.name, export.settings.converter
    if given:
        return given
    if id == converter.inference_id and converter.batch_ids:
        return converter.batch_ids
    if (export.folder / REPORT).exists():
        return list(read_report(export.folder)["batch_ids"])
    if match := re.fullmatch(r"batch-(-?[0-9]{1,18})", id):
        return [int(match[1])]
    raise ConfigError(
        f"Inference {id} has no batch ids. Give them as the run config of step inference_files, "
        "`batch_ids: [252]`, or with `dsp run --batch-id`."
    )


@dg.multi_asset(
    specs=[
        dg.AssetSpec(name, description=text, group_name="inference", kinds={"file"})
        for name, text in _FILES.items()
    ],
    partitions_def=INFERENCE,
)
def inference_files(config: InferenceOptions, export: dg.ResourceParam[Export]) -> Iterator[Result]:
    with reported():
        batch_ids = tuple(sorted(set(_batch_ids(export, config.batch_ids))))
        report = export.write_files(Request(export.folder.name, batch_ids))
    check, files = report["steps"]["check"], report["steps"]["files"]
    shown = {
        "folder": dg.MetadataValue.path(export.folder),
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
    yield dg.MaterializeResult(asset_key="inference_merged_files", metadata=shown)
    yield dg.MaterializeResult(asset_key="inference_map_files", metadata={"maps": files["maps"]})


def _after(deps: list[str], kind: str, **more: Any) -> Callable[[Any], dg.AssetsDefinition]:
    decorator: Callable[[Any], dg.AssetsDefinition] = dg.asset(
        deps=deps, group_name="inference", partitions_def=INFERENCE, kinds={kind}, **more
    )
    return decorator


@_after(list(_FILES), "s3")
def inference_upload(export: dg.ResourceParam[Export]) -> Result:
    """The inference's folder in the bucket, when storage is set."""
    with reported():
        return dg.MaterializeResult(metadata=export.upload())


@_after(
    ["inference_upload"],
    "geoserver",
    check_specs=[dg.AssetCheckSpec("layer_is_registered", asset="inference_layer")],
)
def inference_layer(export: dg.ResourceParam[Export]) -> Iterator[Result]:
    """The merged shapefile as a GeoServer layer. A failure fails its check and blocks nothing."""
    with reported():
        step = export.register()
    if "error" in step:
        export.progress.warn(f"GeoServer FAILED; the files are complete. {step['error']}")
    check = dg.AssetCheckResult(
        passed="error" not in step, description=step.get("error") or step.get("reason")
    )
    yield dg.MaterializeResult(metadata=step, check_results=[check])


@_after(["inference_layer"], "postgres")
def inference_hook(export: dg.ResourceParam[Export]) -> Result:
    """`converter.post-export-sql`, run on exactly the exported rows."""
    with reported():
        return dg.MaterializeResult(metadata=export.run_hook())


INFERENCE_ASSETS = [inference_files, inference_upload, inference_layer, inference_hook]
