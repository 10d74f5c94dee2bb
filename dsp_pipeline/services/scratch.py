"""A folder for files on their way elsewhere."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path


@contextmanager
def held(folder: Path, mode: int) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, mode)
        yield
    finally:
        os.close(descriptor)


@contextmanager
def scratch(parent: Path | None) -> Iterator[Path]:
    """Removed afterwards. Its lock ends with the process, so the next run clears a killed one's."""
    parent = parent or Path(tempfile.gettempdir())
    parent.mkdir(parents=True, exist_ok=True)
    prefix = "dsp-scratch-"
    with ExitStack() as stack:
        with held(parent, fcntl.LOCK_EX):
            for other in parent.glob(f"{prefix}*"):
                with suppress(OSError), held(other, fcntl.LOCK_EX | fcntl.LOCK_NB):
                    shutil.rmtree(other)
            folder = Path(tempfile.mkdtemp(prefix=prefix, dir=parent))
            stack.enter_context(held(folder, fcntl.LOCK_EX))
            stack.callback(shutil.rmtree, folder, ignore_errors=True)
        yield folder
