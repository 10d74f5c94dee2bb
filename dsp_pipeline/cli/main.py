"""The entry point, and how failures end it."""

import gc
import signal
import sys

import typer

from dsp_pipeline.cli import demo, reports, run, stack
from dsp_pipeline.errors import PipelineError

app = typer.Typer(
    help="Keeps a land-registry portal in step with its source, and publishes its downloads.",
    no_args_is_help=True,
    add_completion=False,
    # Rich tracebacks can print local variables, and so passwords.
    pretty_exceptions_enable=False,
)
app.command()(demo.demo)
app.command()(run.run)
app.command()(run.serve)
app.command()(reports.verify)
app.command()(reports.rejects)
app.command()(reports.history)
app.add_typer(stack.app, name="stack")


def main() -> None:
    # Loading Dagster makes a million objects that stay, and the default would rescan them often.
    gc.set_threshold(50_000)
    # As an exit, so that servers are stopped and scratch files removed.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        app(prog_name="dsp")
    except PipelineError as error:
        typer.secho(f"Error: {error}", fg="red", err=True)
        sys.exit(error.exit_code)
