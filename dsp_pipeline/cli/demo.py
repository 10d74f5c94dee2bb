"""`dsp demo`."""

from pathlib import Path
from typing import Annotated

import typer

from dsp_pipeline.cli.run import Port


def demo(
    ui: Annotated[bool, typer.Option("--ui", help="Then serve Dagster, sensors on.")] = False,
    port: Port = 3000,
    output: Annotated[Path, typer.Option(help="Where to leave the files.")] = Path("dsp-demo"),
) -> None:
    """Run the whole job on an invented registry, with local PostGIS and S3 servers."""
    from dsp_pipeline.cli.tour import give_tour

    give_tour(output, port if ui else None)
