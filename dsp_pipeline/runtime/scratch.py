"""A folder for files on their way elsewhere."""

import errno
import os
import shutil
import sqlite3
import stat
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from dsp_pipeline.errors import GuardError, ServiceError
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
            try:
                folder = Path(tempfile.mkdtemp(prefix=prefix, dir=parent))
            except OSError as error:
                raise ServiceError(
                    f"No scratch folder can be made in {parent}: {error.strerror}. Make room on "
                    "its disk, and check that this user may write there."
                ) from None
            stack.enter_context(holding(folder, 0, progress.info))
            stack.callback(shutil.rmtree, folder, ignore_errors=True)
        yield folder


@contextmanager
def explaining_full_disk(folder: Path) -> Iterator[None]:
    """Names a lack of room as the cause of a failure, and empties the scratch folder's files."""
    try:
        yield
    except Exception as error:
        if not _is_lack_of_room(error):
            raise
        # A file that the failed work has left open would keep its room even once it is deleted.
        for file in folder.rglob("*"):
            status = file.lstat()
            if stat.S_ISREG(status.st_mode) and status.st_nlink == 1:
                os.truncate(file, 0)
        raise ServiceError(
            f"The scratch folder {folder.parent} has no room left. Nothing was changed. "
            "Make room on its disk, or set TMPDIR to a folder on a larger one."
        ) from None


def _is_lack_of_room(error: BaseException | None) -> bool:
    """Also looks at the earlier errors, since a reader may have blamed its file."""
    match error:
        case None:
            return False
        case OSError(errno=errno.ENOSPC | errno.EDQUOT | errno.EFBIG):
            return True
        # SQLite gives the second code for a quota or a limit on the size of files.
        case sqlite3.Error(sqlite_errorcode=sqlite3.SQLITE_FULL | sqlite3.SQLITE_IOERR_WRITE):
            return True
    return _is_lack_of_room(error.__context__)
