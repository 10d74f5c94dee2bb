"""`shp-exporter`, which takes its arguments as a Spring program does and never loads Dagster."""

import argparse
from pathlib import Path

from dsp_pipeline.cli.ending import ending_cleanly
from dsp_pipeline.cli.lean import stay_lean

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
    stay_lean()
    with ending_cleanly():
        from dsp_pipeline.cli import exporting

        if options.upload_shp:
            exporting.register(options.config, arguments, options.upload_shp, options.layer)
        else:
            exporting.export(options.config, arguments, options.batch)
