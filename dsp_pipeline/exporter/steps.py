"""The steps of one export. After the first, each works from the folder and its report alone.

`write_files` comes first, and then `LATER_STEPS`. Dagster makes an asset of each.
"""

import json
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from dsp_pipeline.config.exporter import ExporterSettings
from dsp_pipeline.db.failures import explained
from dsp_pipeline.db.introspection import can_lock, hiding_policies
from dsp_pipeline.db.snapshot import open_snapshot
from dsp_pipeline.db.sql import fragment
from dsp_pipeline.errors import GuardError, PipelineError
from dsp_pipeline.exporter import hook
from dsp_pipeline.exporter.folder import EXPORTED_IDS, MERGE, REPORT, claimed, map_name, replacing
from dsp_pipeline.exporter.results import Request, describe_results, results_server
from dsp_pipeline.exporter.validation import require_exportable, validate_rows
from dsp_pipeline.exporter.writers import ExportFiles
from dsp_pipeline.runtime.progress import Progress

StepReport = dict[str, Any]
Report = dict[str, Any]


@contextmanager
def _timed(report: Report, name: str) -> Iterator[StepReport]:
    step: StepReport = {"status": "done"}
    report["steps"][name], started = step, time.monotonic()
    try:
        with explained(Progress()):
            yield step
    except PipelineError as error:
        step |= {"status": "failed", "error": str(error)}
        raise
    finally:
        step["seconds"] = round(time.monotonic() - started, 3)


def read_report(folder: Path) -> Report:
    if not (folder / REPORT).exists():
        raise PipelineError(f"{folder} holds no export. Write its files first.")
    return dict(json.loads((folder / REPORT).read_text(encoding="utf-8")))


def _save(report: Report, path: Path) -> None:
    draft = path.with_name(f".{path.name}.lock")
    draft.write_text(json.dumps(report, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")
    draft.replace(path)


class Export:
    def __init__(self, settings: ExporterSettings, folder: Path, progress: Progress) -> None:
        self.settings = settings
        self.folder = folder
        self.progress = progress
        self._failure_report = folder.with_name(f"{folder.name}.failed.json")

    def write_files(self, request: Request) -> Report:
        converter = self.settings.converter
        report: Report = {
            "version": 1,
            "inference_id": request.inference_id,
            "batch_ids": request.batch_ids,
            "map_ids": request.map_ids,
            "mode": converter.mode.upper() if request.legacy else "BATCH",
            "crs": converter.crs,
            "started_at": f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}",
            "steps": {},
        }
        if converter.post_export_sql:
            hook.check_hook(self.settings)
        server = results_server(self.settings)
        with closing(server.session()) as connection:
            results = describe_results(connection, converter)
            tables = [results.table] if can_lock(connection, results.table) else []
            if hiding_policies(connection, fragment("TABLE {}", results.table)):
                raise GuardError(
                    f"Row security may hide rows of {converter.table} from this role, so the "
                    "export could be incomplete. No file was changed. Give the role BYPASSRLS, or "
                    "set converter.table to a view of the wanted rows, made by the table's owner."
                )
        with open_snapshot(server, tables) as snapshot:
            try:
                with _timed(report, "check") as step:
                    validation = validate_rows(snapshot.connection, results, request)
                    report["left_out"] = {
                        reason: {
                            "count": count,
                            "ids": sorted(validation.left_out_ids[reason], key=str),
                        }
                        for reason, count in sorted(validation.left_out.items())
                    }
                    step |= {
                        "rows": validation.rows,
                        "rows_left_out": validation.left_out.total(),
                        "geometry_types": validation.types,
                    }
                    require_exportable(validation, results)
            except GuardError as error:
                _save(report, self._failure_report)
                raise GuardError(
                    f"{error} No file was changed; see {self._failure_report}."
                ) from None
            with replacing(self.folder) as draft:
                with _timed(report, "files") as step:
                    notes = ExportFiles(
                        snapshot, results, request, validation, draft, self.progress
                    ).write()
                    sizes = [file.stat().st_size for file in draft.glob("*/*")]
                    step |= {
                        "features": validation.maps.total(),
                        "maps": len(validation.maps) * request.per_map,
                        "files": len(sizes),
                        "bytes": sum(sizes),
                    }
                report["notes"] = validation.notes + notes
                report["maps"] = [
                    {"map_id": id, "folder": map_name(id), "features": count}
                    for id, count in validation.maps.items()
                    if request.per_map
                ]
                _save(report, draft / REPORT)
        self._failure_report.unlink(missing_ok=True)
        if validation.left_out:
            self.progress.warn(f"Rows left out: {validation.reasons}. {REPORT} lists their ids.")
        for note in report["notes"]:
            self.progress.warn(note)
        return report

    @contextmanager
    def _step(self, name: str) -> Iterator[tuple[Report, StepReport]]:
        report = read_report(self.folder)
        try:
            with _timed(report, name) as step:
                yield report, step
        finally:
            _save(report, self.folder / REPORT)
            if report["steps"].get("upload", {}).get("status") == "done":
                self._upload([self.folder / REPORT], prune=False)

    def _upload(self, files: list[Path], prune: bool) -> str:
        # Imported here, like GeoServer's client, to spare the memory while the files are written.
        from dsp_pipeline.exporter.upload import upload

        return upload(self.settings, self.folder, files, prune)

    def upload(self) -> StepReport:
        """The inference's folder in the bucket, when storage is set."""
        with self._step("upload") as (_, step):
            if self.settings.dsp.object_storage:
                files = [*self.folder.glob("*/*"), self.folder / EXPORTED_IDS]
                step |= {"address": self._upload(files, prune=True), "files": len(files)}
            else:
                step |= {"status": "skipped", "reason": "no object storage is set"}
        return step

    def register(self) -> StepReport:
        """The merged shapefile as a GeoServer layer. A failure is reported and stops nothing."""
        from dsp_pipeline.exporter.layer import register_shapefile

        id = self.folder.name
        shp = self.folder / MERGE / f"{id}.shp"
        with self._step("geoserver") as (report, step):
            if not self.settings.geoserver.enabled:
                step |= {"status": "skipped", "reason": "geoserver.enabled is not true"}
            elif report["mode"] != "BATCH":
                step |= {"status": "skipped", "reason": "only --batch registers a layer"}
            elif not shp.exists():
                error = "The merged shapefile is in parts, and a layer holds one. Export less."
                step |= {"status": "failed", "error": error}
            else:
                try:
                    with explained(self.progress):
                        step["layer"] = register_shapefile(self.settings, shp, id, self.progress)
                except PipelineError as failure:
                    step |= {"status": "failed", "error": str(failure)}
        return step

    def run_hook(self) -> StepReport:
        """`converter.post-export-sql`, run on exactly the exported rows."""
        with self._step("post_export_sql") as (report, step):
            if self.settings.converter.post_export_sql:
                step["rows"] = hook.run_hook(
                    self.settings, self.folder.name, report["batch_ids"], self.folder / EXPORTED_IDS
                )
            else:
                step |= {"status": "skipped", "reason": "converter.post-export-sql is not set"}
        return step


LATER_STEPS = {"upload": Export.upload, "layer": Export.register, "hook": Export.run_hook}


def folder_of(settings: ExporterSettings, id: str) -> Path:
    return settings.converter.output_base_dir.expanduser().absolute() / id


def run_export(settings: ExporterSettings, request: Request, progress: Progress) -> None:
    with open_export(settings, request.inference_id, progress) as export:
        export.write_files(request)
        for step in LATER_STEPS.values():
            step(export)


@contextmanager
def open_export(settings: ExporterSettings, id: str, progress: Progress) -> Iterator[Export]:
    folder = folder_of(settings, id)
    with claimed(folder):
        yield Export(settings, folder, progress)
