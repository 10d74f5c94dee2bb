"""Options that several commands share."""

from typing import Annotated

import typer

Config = Annotated[
    str | None,
    typer.Option(
        "--config",
        metavar="FILE",
        help="application.yaml; several, joined by commas, are merged. Default: $DSP_CONFIG, "
        "$SPRING_CONFIG_LOCATION or the working folder's.",
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
