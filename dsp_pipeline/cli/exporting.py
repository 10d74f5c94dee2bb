"""What `shp-exporter` does and prints."""

from collections.abc import Sequence
from pathlib import Path

from dsp_pipeline.cli.terminal import say, showing_progress
from dsp_pipeline.config.exporter import ExporterSettings, load_exporter_settings
from dsp_pipeline.inference.export import open_export, read_report
from dsp_pipeline.inference.results import Request, request_from
from dsp_pipeline.services.failures import explained

Arguments = Sequence[tuple[str, str]]


def export(config: str | None, arguments: Arguments, batch_mode: bool) -> None:
    settings = load_exporter_settings(config, arguments=arguments)
    with showing_progress() as progress:
        for warning in settings.warnings:
            progress.warn(warning)
    run_export(settings, request_from(settings.converter, batch_mode))


def run_export(settings: ExporterSettings, request: Request) -> None:
    with (
        explained(),
        showing_progress() as progress,
        open_export(settings, request.inference_id, progress) as export,
    ):
        export.write_files(request)
        export.upload()
        export.register()
        export.run_hook()
    print_report(export.folder)


def print_report(folder: Path | str) -> None:
    check, files, uploaded, layer, hook = read_report(Path(folder))["steps"].values()
    say(
        f"Exported {check['rows'] - check['rows_left_out']:,} of {check['rows']:,} rows to "
        f"{folder}: {files['files']:,} files, {files['maps']:,} maps, in "
        f"{check['seconds'] + files['seconds']:.1f} s",
        "bold green",
    )
    if "address" in uploaded:
        say(f"Uploaded to {uploaded['address']}")
    if "rows" in hook:
        say(f"The post-export statement touched {hook['rows']:,} rows.")
    if "layer" in layer:
        say(f"Registered the layer {layer['layer']}.")
    if "error" in layer:
        say(f"GeoServer FAILED; the files are complete. {layer['error']}", "bold red")


def register(config: str | None, arguments: Arguments, shp: Path, layer: str | None) -> None:
    from dsp_pipeline.inference.layer import register_shapefile

    settings = load_exporter_settings(config, arguments=arguments, with_database=False)
    with explained(), showing_progress() as progress:
        for warning in settings.warnings:
            progress.warn(warning)
        name = register_shapefile(settings, shp, layer or shp.stem)
    say(f"Registered the layer {name}.", "bold green")
