"""The `dsp` command."""

import gc

import typer

from dsp_pipeline.cli import demo, reports, run, stack, start
from dsp_pipeline.cli.ending import ending_cleanly
from dsp_pipeline.cli.lean import stay_lean

app = typer.Typer(
    help="Keeps a land-registry portal in step with its source, and publishes its downloads.",
    no_args_is_help=True,
    add_completion=False,
    # Rich tracebacks can print local variables, and so passwords.
    pretty_exceptions_enable=False,
)
app.command()(demo.demo)
app.command("import")(start.import_)
app.command()(start.init)
app.command()(reports.check)
app.command()(run.run)
app.command()(run.serve)
app.command()(reports.status)
app.command()(reports.verify)
app.command()(reports.rejects)
app.command()(reports.history)
app.add_typer(stack.app, name="stack")


def main() -> None:
    # Loading Dagster makes a million objects that stay, and the default would rescan them often.
    gc.set_threshold(50_000)
    stay_lean()
    with ending_cleanly():
        app(prog_name="dsp")
