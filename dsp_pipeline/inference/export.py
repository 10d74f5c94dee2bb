"""The steps of one export. After the first, each works from the folder and its report alone."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from dsp_pipeline.config.exporter import ExporterSettings
from dsp_pipeline.errors import GuardError, PipelineError
from dsp_pipeline.inference import hook
from dsp_pipeline.inference.files import Files
from dsp_pipeline.inference.folder import EXPORTED_IDS, MERGE, REPORT, claimed, map_name, replacing
from dsp_pipeline.inference.results import Request, describe_results, results_server
from dsp_pipeline.inference.survey import check_survey, survey_rows
from dsp_pipeline.services.failures import explained
from dsp_pipeline.services.progress import Progress
from dsp_pipeline.services.snapshot import open_snapshot

Step = dict[str, Any]
Report = dict[str, Any]


@contextmanager
def _timed(report: Report, name: str) -> Iterator[Step]:
    step: Step = {"status": "done"}
    report["steps"][name], started = step, time.monotonic()
    try:
        with explained():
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
        self.settings, self.folder, self.progress = settings, folder, progress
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
        with open_snapshot(results_server(self.settings)) as snapshot:
            results = describe_results(snapshot.connection, converter)
            try:
                with _timed(report, "check") as step:
                    survey = survey_rows(snapshot.connection, results, request)
                    report["left_out"] = {
                        reason: {
                            "count": count,
                            "ids": sorted(survey.left_out_ids[reason], key=str),
                        }
                        for reason, count in sorted(survey.left_out.items())
                    }
                    step |= {
                        "rows": survey.rows,
                        "rows_left_out": survey.left_out.total(),
                        "geometry_types": survey.types,
                    }
                    check_survey(survey, results)
            except GuardError as error:
                _save(report, self._failure_report)
                raise GuardError(
                    f"{error} No file was changed; see {self._failure_report}."
                ) from None
            with replacing(self.folder) as draft:
                with _timed(report, "files") as step:
                    notes = Files(snapshot, results, request, survey, draft, self.progress).write()
                    sizes = [file.stat().st_size for file in draft.glob("*/*")]
                    step |= {
                        "features": survey.maps.total(),
                        "maps": len(survey.maps) * request.per_map,
                        "files": len(sizes),
                        "bytes": sum(sizes),
                    }
                report["notes"] = survey.notes + notes
                report["maps"] = [
                    {"map_id": id, "folder": map_name(id), "features": count}
                    for id, count in survey.maps.items()
                    if request.per_map
                ]
                _save(report, draft / REPORT)
        self._failure_report.unlink(missing_ok=True)
        if survey.left_out:
            self.progress.warn(f"Rows left out: {survey.reasons}. {REPORT} lists their ids.")
        for note in report["notes"]:
            self.progress.warn(note)
        return report

    @contextmanager
    def _step(self, name: str) -> Iterator[tuple[Report, Step]]:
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
        from dsp_pipeline.inference.upload import upload

        return upload(self.settings, self.folder, files, prune)

    def upload(self) -> Step:
        with self._step("upload") as (_, step):
            if self.settings.dsp.object_storage:
                files = [*self.folder.glob("*/*"), self.folder / EXPORTED_IDS]
                step |= {"address": self._upload(files, prune=True), "files": len(files)}
            else:
                step |= {"status": "skipped", "reason": "no object storage is set"}
        return step

    def register(self) -> Step:
        """A failure is in the result: the files stand without their layer."""
        from dsp_pipeline.inference.layer import register_shapefile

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
                    with explained():
                        step["layer"] = register_shapefile(self.settings, shp, id)
                except PipelineError as failure:
                    step |= {"status": "failed", "error": str(failure)}
        return step

    def run_hook(self) -> Step:
        with self._step("post_export_sql") as (report, step):
            if self.settings.converter.post_export_sql:
                step["rows"] = hook.run_hook(
                    self.settings, self.folder.name, report["batch_ids"], self.folder / EXPORTED_IDS
                )
            else:
                step |= {"status": "skipped", "reason": "converter.post-export-sql is not set"}
        return step


@contextmanager
def open_export(settings: ExporterSettings, id: str, progress: Progress) -> Iterator[Export]:
    folder = settings.converter.output_base_dir.expanduser().absolute() / id
    with claimed(folder):
        yield Export(settings, folder, progress)
