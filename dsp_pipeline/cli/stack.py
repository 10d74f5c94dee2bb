"""`dsp stack`: the embedded servers, kept running between commands."""

import shlex
from typing import Annotated

import typer

from dsp_pipeline.embedded.folders import stack_folder
from dsp_pipeline.errors import ServiceError

app = typer.Typer(
    help="A local PostGIS and S3 server. DSP_STACK_DIR sets where their data is kept.",
    no_args_is_help=True,
)


@app.command()
def up() -> None:
    """Start the servers and leave them running. The first use downloads them."""
    from dsp_pipeline.embedded.stack import BUCKET, DATABASES, Stack

    stack = Stack(stack_folder())
    stack.start()
    typer.echo(f"PostGIS  port {stack.postgres.port}, databases {', '.join(DATABASES.values())}")
    typer.echo(f"S3       {stack.seaweedfs.endpoint}, bucket {BUCKET}")
    typer.echo(f"Data     {stack_folder()}")
    typer.echo('Point this shell at them with: eval "$(dsp stack env)"')


@app.command()
def down() -> None:
    """Stop the servers. Their data is kept."""
    from dsp_pipeline.embedded.stack import Stack

    folder = stack_folder()
    if not Stack.exists(folder):
        typer.echo(f"There is no stack in {folder}.")
        return
    Stack(folder).stop()
    typer.echo(f"Stopped. The data stays in {folder}.")


@app.command(short_help="Print the export lines that point a shell at the servers.")
def env(
    postgres: Annotated[
        bool,
        typer.Option("--postgres", help="Also set up psql, pg_dump and pg_restore for them."),
    ] = False,
) -> None:
    """Print the export lines, passwords included, that point a shell at the servers."""
    from dsp_pipeline.embedded.stack import Stack

    folder = stack_folder()
    if not (Stack.exists(folder) and Stack(folder).running):
        raise ServiceError(f"The stack in {folder} is not running. Start it with `dsp stack up`.")
    stack = Stack(folder)
    variables = stack.environment()
    if postgres:
        variables |= stack.postgres.client_environment()
    for name, value in variables.items():
        typer.echo(f"export {name}={shlex.quote(value)}")
