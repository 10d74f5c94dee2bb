"""File handling that holds up against other processes and other users."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from dsp_pipeline.runtime.file_locks import holding

#: The other process may be downloading the servers.
_LOCK_WAIT_SECONDS = 1800


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Hold an exclusive lock, which the system releases if this process dies."""
    path.touch()
    with holding(path, _LOCK_WAIT_SECONDS, partial(print, file=sys.stderr)):
        yield


def write_private(path: Path, text: str) -> None:
    """Replace a file in one step with one that only its owner could ever read."""
    draft = path.with_name(f"{path.name}.new")
    draft.unlink(missing_ok=True)
    descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    with os.fdopen(descriptor, "w", encoding="utf-8") as file:
        file.write(text)
    draft.replace(path)


@contextmanager
def readable_by_all() -> Iterator[None]:
    """Set a strict umask aside, for what PostgreSQL's unprivileged user has to reach."""
    previous = os.umask(0o022)
    try:
        yield
    finally:
        os.umask(previous)
