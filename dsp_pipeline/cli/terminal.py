"""What the commands print. Results go to standard output, all else to standard error."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from decimal import Decimal
from typing import Any

from rich import box, progress
from rich.console import Console
from rich.table import Column, Table

from dsp_pipeline.services.progress import Progress

# Users' names and ids are text, not rich's markup.
_PLAIN: dict[str, Any] = {"markup": False, "highlight": False, "emoji": False}
out = Console(**_PLAIN)
err = Console(stderr=True, **_PLAIN)


def say(message: str, style: str | None = None, console: Console = out) -> None:
    console.print(message, style=style, soft_wrap=True)


class _Bars(Progress):
    def __init__(self, bars: progress.Progress) -> None:
        self._bars, self._said = bars, set[str]()
        self._task = bars.add_task("working", total=None)

    def info(self, message: str) -> None:
        say(message, console=err)

    def warn(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            say(f"Warning: {message}", "yellow", err)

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


def _cell(value: object) -> str:
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%d %H:%M:%S}"
    if isinstance(value, int | Decimal):
        return f"{value:,}"
    text = ", ".join(value) if isinstance(value, list) else str("" if value is None else value)
    # An escape sequence in an id must not reach the terminal.
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text)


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
    def spell(item: object) -> object:
        return item.isoformat() if isinstance(item, datetime) else float(item)  # type: ignore[arg-type]

    return json.dumps(value, default=spell, ensure_ascii=False)
