"""Locks on files and folders, which the system frees when their process dies."""

import fcntl
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from dsp_pipeline.errors import GuardError

#: A shorter wait is not worth a message.
_QUIET_SECONDS = 2


@contextmanager
def holding(path: Path, wait_seconds: float, say: Callable[[str], None]) -> Iterator[None]:
    """Holds an exclusive lock on a file or folder that exists."""
    descriptor = os.open(path, os.O_RDONLY)
    began = time.monotonic()
    said = False
    try:
        while not _try_lock(descriptor):
            waited = time.monotonic() - began
            if waited >= wait_seconds:
                raise GuardError(
                    f"Another process holds the lock on {path}. Start again when it has ended."
                )
            if waited >= _QUIET_SECONDS and not said:
                say(f"Another process holds the lock on {path}; waiting up to {wait_seconds} s.")
                said = True
            time.sleep(0.02)
        yield
    finally:
        os.close(descriptor)


def _try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
