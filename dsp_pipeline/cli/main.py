"""The `dsp` command."""

import gc

import typer

from dsp_pipeline.cli import stack
from dsp_pipeline.cli.browse import browse
from dsp_pipeline.cli.changes import changes
from dsp_pipeline.cli.check import check
from dsp_pipeline.cli.demo import demo
from dsp_pipeline.cli.export import export
from dsp_pipeline.cli.history import history
from dsp_pipeline.cli.import_ import import_
from dsp_pipeline.cli.init import init
from dsp_pipeline.cli.overlaps import overlaps
from dsp_pipeline.cli.rejects import rejects
from dsp_pipeline.cli.run import run
from dsp_pipeline.cli.screen import screen
from dsp_pipeline.cli.serve import serve
from dsp_pipeline.cli.stats import stats
from dsp_pipeline.cli.status import status
from dsp_pipeline.cli.terminal import ending_cleanly
from dsp_pipeline.cli.verify import verify
from dsp_pipeline.cli.withdraw import withdraw

app = typer.Typer(
    help="Keeps a land-registry portal in step with its source, and publishes its downloads.",
    no_args_is_help=True,
    add_completion=False,
    # Typer's boxed help shows each flag as if it took a value.
    rich_markup_mode=None,
    # Rich tracebacks can print local variables, and so passwords.
    pretty_exceptions_enable=False,
)
_COMMANDS = (
    demo,
    import_,
    init,
    check,
    run,
    serve,
    browse,
    status,
    verify,
    rejects,
    history,
    changes,
    export,
    stats,
    overlaps,
    screen,
    withdraw,
)
for command in _COMMANDS:
    # The list of commands would otherwise cut each summary off at the end of its line.
    summary = str(command.__doc__).splitlines()[0]
    app.command(command.__name__.removesuffix("_"), short_help=summary)(command)
app.add_typer(stack.app, name="stack")


def main() -> None:
    # Loading Dagster makes a million objects that stay, and the default would rescan them often.
    gc.set_threshold(50_000)
    with ending_cleanly():
        app(prog_name="dsp")
