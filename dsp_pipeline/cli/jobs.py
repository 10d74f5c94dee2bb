"""Runs jobs and prints what they did."""

import time
from datetime import UTC, datetime
from typing import Any

from dsp_pipeline.cli.exporting import print_report
from dsp_pipeline.cli.terminal import print_table, say, showing_progress
from dsp_pipeline.config.exporter import load_exporter_settings
from dsp_pipeline.config.settings import Settings
from dsp_pipeline.config.themes import load_themes
from dsp_pipeline.errors import ConfigError
from dsp_pipeline.orchestration.runner import Results, run_inference, run_job
from dsp_pipeline.services.failures import explained


def run_jobs(
    settings: Settings,
    job: str | None = None,
    partition: str = "all",
    confirm_deletes: bool = False,
) -> None:
    names = [job] if job else ["migration", *["downloads"] * settings.publishes_downloads]
    if "downloads" in names:
        if not settings.execution_jobs.geo_file_generation_job:
            raise ConfigError("execution-jobs.geo-file-generation-job: is false. Set it to true.")
        if settings.publishes_downloads:
            # A broken themes file should not wait for the end of a long migration to be named.
            load_themes(settings.themes_file)
    for name in names:
        started = time.monotonic()
        with explained(), showing_progress() as progress:
            results = run_job(name, settings, progress, partition, confirm_deletes)
        say(
            f"{name.capitalize().replace('_', ' ')}: done in {time.monotonic() - started:.1f} s",
            "bold green",
        )
        _summarise(results)


def run_inference_job(config: str | None, id: str | None, batch_ids: list[int]) -> None:
    settings = load_exporter_settings(config)
    if not (id := id or settings.converter.inference_id):
        raise ConfigError("--partition: is required. Give the inference id, as --partition NAME.")
    with explained(), showing_progress() as progress:
        results = run_inference(settings, progress, id, batch_ids)
    print_report(results["inference_merged_files"]["folder"])


def _summarise(results: Results) -> None:
    tables = {name: shown for name, shown in results.items() if "rows_read" in shown}
    if tables:
        counts = ("rows_read", "rows_inserted", "rows_updated", "rejects", "suspects")
        print_table(
            ("table", "read", "new", "edited", "set aside", "suspect", "watermark (UTC)"),
            ([name, *map(shown.get, counts), _watermark(shown)] for name, shown in tables.items()),
        )
        if any(shown["rejects"] or shown["suspects"] for shown in tables.values()):
            say("`dsp rejects` lists the rows set aside and the suspect ones.")
    files = {
        name.removeprefix("download_"): s for name, s in results.items() if "files_uploaded" in s
    }
    if files:
        totals = ("files_uploaded", "files_unchanged", "files_removed", "bytes_uploaded")
        print_table(
            ("format", "uploaded", "unchanged", "removed", "bytes"),
            ([name, *map(shown.get, totals)] for name, shown in files.items()),
        )
    lines = {
        "reconciled_rows": "Repaired {rows_repaired:,} rows and the KPIs of {measures_repaired:,} "
        "properties; deleted {rows_deleted:,} rows.",
        "delete_sweep": "Deleted {rows_deleted:,} rows.",
        "geoserver_layers": "Layers: {layers_created} created, {layers_refreshed} refreshed, "
        "{layers_unchanged} unchanged.",
        "kpi_measure": "Measured {properties:,} properties.",
        "territory_flags": "Flagged {level_2_flagged:,} level 2 and {level_3_flagged:,} level 3 "
        "territories.",
    }
    for name, line in lines.items():
        if name in results and "skipped" not in results[name]:
            say(line.format(**results[name]))
    say("")


def _watermark(shown: dict[str, Any]) -> datetime | None:
    return datetime.fromtimestamp(shown["watermark"], UTC) if "watermark" in shown else None
