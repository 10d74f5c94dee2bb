"""A folder for files on their way elsewhere."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from dsp_pipeline.errors import GuardError
from dsp_pipeline.runtime.file_locks import holding
from dsp_pipeline.runtime.progress import Progress


@contextmanager
def scratch(parent: Path | None, progress: Progress) -> Iterator[Path]:
    """Yields a scratch folder, and removes it afterwards.

    Its lock ends with the process, so the next run clears the folder of a killed one.
    """
    parent = parent or Path(tempfile.gettempdir())
    parent.mkdir(parents=True, exist_ok=True)
    prefix = "dsp-scratch-"
    with ExitStack() as stack:
        with holding(parent, 600, progress.info):
            for other in parent.glob(f"{prefix}*"):
                with suppress(OSError, GuardError), holding(other, 0, progress.info):
                    shutil.rmtree(other)
            folder = Path(tempfile.mkdtemp(prefix=prefix, dir=parent))
            stack.enter_context(holding(folder, 0, progress.info))
            stack.callback(shutil.rmtree, folder, ignore_errors=True)
        yield folder
