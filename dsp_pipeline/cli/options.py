"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from dsp_pipeline.errors import ConfigError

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
Port = Annotated[int, typer.Option(help="The UI's port, on 127.0.0.1.")]
URL_HELP = "postgresql://user@host/name; PGPASSWORD gives the password."
Territory = Annotated[
    str | None,
    typer.Option(metavar="ID", help="A territory of any level, by id or name. Default: all."),
]
Level = Annotated[
    int | None, typer.Option(min=1, max=3, help="The territory's level, if that is not clear.")
]
Ids = Annotated[list[str] | None, typer.Argument(metavar="ID", help="Ids of properties.")]
IdsFile = Annotated[
    Path | None, typer.Option("--ids", metavar="FILE", help="A text file with one id on each line.")
]
_MAX_IDS_MB = 50


def given_ids(ids: list[str] | None, file: Path | None) -> list[str]:
    """Returns the ids of the command line, and then those of the file."""
    lines = []
    try:
        if file and file.stat().st_size > _MAX_IDS_MB * 1_000_000:
            raise ConfigError(
                f"--ids: {file} is over {_MAX_IDS_MB} MB. Split it, or use --territory."
            )
        if file:
            lines = file.read_text(encoding="utf-8-sig").splitlines()
    except OSError as error:
        raise ConfigError(f"--ids: {file} cannot be read: {error.strerror}.") from None
    except UnicodeError:
        raise ConfigError(f"--ids: {file} is not UTF-8 text. Save it as CSV UTF-8.") from None
    # A spreadsheet may put quotes round a cell, and a separator after it.
    listed = [id for line in lines if (id := line.strip().rstrip(",;").strip('" '))]
    if file and (not listed or "\0" in listed[0]):
        raise ConfigError(f"--ids: {file} has no ids in UTF-8. Put one on each line.")
    return [*(id.strip() for id in ids or []), *listed]


def require_one_format(as_csv: bool, as_json: bool) -> None:
    if as_csv and as_json:
        raise typer.BadParameter("use --csv or --json, not both")
