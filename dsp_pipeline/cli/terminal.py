"""What the commands print, and how they end. Only results go to standard output."""

import json
import re
import signal
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import date, datetime
from decimal import Decimal
from typing import TYPE_CHECKING, Any

from rich import box, progress
from rich.console import Console
from rich.table import Column, Table

from dsp_pipeline.errors import PipelineError, counted, shorten
from dsp_pipeline.runtime.progress import Progress
from dsp_pipeline.runtime.spreadsheets import write_rows

if TYPE_CHECKING:
    from dsp_pipeline.history.output import OutputFiles

#: A longer list is cut short, unless it is printed as CSV or JSON.
ROWS_ON_SCREEN = 200
# Users' names and ids are text, not rich's markup.
_PLAIN: dict[str, Any] = {"markup": False, "highlight": False, "emoji": False}
out = Console(**_PLAIN)
err = Console(stderr=True, **_PLAIN)


def say(message: str, style: str | None = None, console: Console = out) -> None:
    console.print(message, style=style, soft_wrap=True)


class Messages(Progress):
    def __init__(self) -> None:
        self._said = set[str]()

    def info(self, message: str) -> None:
        say(message, console=err)

    def warn(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            say(f"Warning: {message}", "yellow", err)


def say_written(files: "OutputFiles", noun: str, console: Console = out) -> None:
    for note in files.notes:
        Messages().warn(note)
    say(f"Wrote {counted(files.rows, noun)} to {', '.join(map(str, files.paths))}.", None, console)


class _Bars(Messages):
    def __init__(self, bars: progress.Progress) -> None:
        super().__init__()
        self._bars = bars
        self._task = bars.add_task("working", total=None)

    def advance(self, task: str, done: int, total: int) -> None:
        self._bars.update(self._task, description=task, completed=done, total=total)


@contextmanager
def showing_progress() -> Iterator[Progress]:
    with progress.Progress(
        progress.SpinnerColumn(),
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TimeElapsedColumn(),
        console=err,
        transient=True,
        disable=not err.is_terminal,
    ) as bars:
        yield _Bars(bars)


@contextmanager
def working(messages: Progress | None = None) -> Iterator[None]:
    """Names each wait for a lock, and turns the failures of servers into messages."""
    from dsp_pipeline.db.failures import explained

    with explained(messages or Messages()):
        yield


def _cell(value: object) -> str:
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%d %H:%M:%S}"
    if isinstance(value, int | Decimal):
        return f"{value:,}"
    text = ", ".join(value) if isinstance(value, list) else str("" if value is None else value)
    # An escape sequence in an id must not reach the terminal.
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", shorten(text, 2000))


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    rows = list(rows)
    numeric = [any(isinstance(row[i], int | Decimal) for row in rows) for i in range(len(headers))]
    columns = [
        Column(header, justify="right" if is_number else "left", overflow="fold")
        for header, is_number in zip(headers, numeric, strict=True)
    ]
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in rows:
        table.add_row(*map(_cell, row))
    # In a pipe there is no width to respect, and a folded id could not be searched for.
    (out if out.is_terminal else Console(width=1000, **_PLAIN)).print(table)


def as_json(value: object) -> str:
    def spell(item: date | Decimal) -> object:
        return item.isoformat() if isinstance(item, date) else float(item)

    return json.dumps(value, default=spell, ensure_ascii=False)


def print_csv(headers: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    write_rows(sys.stdout, headers, rows)


def print_json_list(rows: Iterable[object], before: str = "", after: str = "") -> None:
    """Prints a JSON list one row at a time, since a country has millions of rows."""
    print(f"{before}[", end="")
    for index, row in enumerate(rows):
        separator = "," if index else ""
        print(separator, as_json(row), sep="\n", end="")
    print(f"]{after}")


@contextmanager
def ending_cleanly() -> Iterator[None]:
    # As an exit, so that servers are stopped and scratch files removed.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    # A shell's background job ignores SIGINT, and Dagster would then ignore SIGTERM too.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        yield
    except PipelineError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(error.exit_code)
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
