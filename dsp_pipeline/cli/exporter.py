"""`shp-exporter`, which takes its arguments as a Spring program does and never loads Dagster."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from dsp_pipeline.cli.terminal import ending_cleanly, say, showing_progress, working
from dsp_pipeline.errors import ServiceError

if TYPE_CHECKING:
    from dsp_pipeline.config.exporter import ExporterSettings

_EXAMPLES = """Any setting works as --key=value, and beats the environment and the files:

  shp-exporter --batch --converter.inference-id=D5E46F60 --converter.batch-ids[0]=252
  shp-exporter --batch --spring.profiles.active=dev
  shp-exporter --converter.mode=MAP_IDS --converter.map-ids[0]=35813023
  shp-exporter --upload-shp results.shp --layer results

Settings come from application.yml in the working folder or in config/, overlaid by
application-PROFILE.yml (default profile: prod). The database is spring.datasource.url.
Exit codes: 0 done, 1 failed, 2 bad settings or usage."""


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "shp-exporter",
        description="Exports batches of model results as shapefiles and GeoJSON.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("--batch", action="store_true", help="write merged and per-map files of the valid rows")
    add("--upload-shp", type=Path, metavar="FILE", help="only register this .shp in GeoServer")
    add("--layer", metavar="NAME", help="the layer's name; default: the file's")
    add("--config", metavar="FILE", help="the settings file; default: $DSP_CONFIG")
    return parser


def main() -> None:
    parser = _parser()
    options, others = parser.parse_known_args()
    arguments = []
    for other in others:
        key, equals, value = other.removeprefix("--").partition("=")
        if not (other.startswith("--") and equals):
            # A stray word may be a password that has come apart from its key.
            shown = other if other.startswith("--") else "an argument"
            parser.error(f"{shown} is not an option. Write a setting as --key=value.")
        arguments.append((key, value))
    if (options.layer and not options.upload_shp) or (options.upload_shp and options.batch):
        parser.error("use either --batch, or --upload-shp FILE with --layer NAME.")
    with ending_cleanly():
        _run(options, arguments)


def _run(options: argparse.Namespace, arguments: list[tuple[str, str]]) -> None:
    from dsp_pipeline.config.exporter import load_exporter_settings
    from dsp_pipeline.exporter.results import request_from
    from dsp_pipeline.exporter.steps import run_export

    shp = options.upload_shp
    settings = load_exporter_settings(options.config, arguments=arguments, with_database=not shp)
    with showing_progress() as progress, working(progress):
        for warning in settings.warnings:
            progress.warn(warning)
        if shp:
            from dsp_pipeline.exporter.layer import register_shapefile

            name = register_shapefile(settings, shp, options.layer or shp.stem, progress)
        else:
            run_export(settings, request_from(settings.converter, options.batch), progress)
    if shp:
        say(f"Registered the layer {name}.", "bold green")
    else:
        print_report(settings, str(settings.converter.inference_id))


def print_report(settings: "ExporterSettings", id: str) -> None:
    """Prints what each step did, and then raises if the layer was not registered."""
    from dsp_pipeline.exporter.steps import folder_of, read_report

    folder = folder_of(settings, id)
    check, files, uploaded, layer, hook = read_report(folder)["steps"].values()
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
        raise ServiceError(
            "GeoServer does not show this export. Mend the cause that is named above, and export "
            "again."
        )
