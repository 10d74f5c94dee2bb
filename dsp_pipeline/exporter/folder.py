"""An inference's folder: the names in it, and how it is replaced whole."""

import fcntl
import hashlib
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dsp_pipeline.errors import GuardError, ServiceError

MERGE = "merge"
REPORT = "report.json"
EXPORTED_IDS = "exported_ids.csv"
_MAX_NAME_BYTES = 200
# What an export writes, and what GIS programs and file managers leave beside it.
_EXPECTED = re.compile(
    r"(?i).*\.(shp|shx|dbf|prj|cpg|geojson|zip|fix|qix|sbn|sbx|qmd|xml|lock|ds_store)|thumbs\.db"
)


def map_name(map_id: str | None) -> str:
    """Returns the name of a map's folder and files.

    Different ids give different names, and none is a path.
    """
    if not map_id:
        return "%NULL" if map_id is None else "%EMPTY"

    def escaped(match: re.Match[str]) -> str:
        return "".join(f"%{byte:02X}" for byte in match[0].encode())

    name = re.sub(r"[^\w.-]|^\.|\.$", escaped, map_id)
    if name.lower() in (MERGE, REPORT, EXPORTED_IDS):
        name = re.sub(r"^.", escaped, name)
    if len(name.encode()) > _MAX_NAME_BYTES:
        start = name.encode()[:100].decode(errors="ignore")
        name = f"{start}~{hashlib.sha256(map_id.encode()).hexdigest()[:16]}"
    return name


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Keeps other exports of this inference out, and mends what a killed one left."""
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        lock = _beside(folder, "lock").open("a")
    except OSError as error:
        raise ServiceError(
            f"Cannot write in {folder.parent}: {error.strerror}. Set converter.output-base-dir."
        ) from None
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise GuardError(
                f"Another export of {folder.name} is running. Start again when it has ended."
            ) from None
        _tidy(folder)
        yield


@contextmanager
def replacing(folder: Path) -> Iterator[Path]:
    """Gives an empty folder that takes the place of `folder` if all goes well."""
    for path in folder.rglob("*"):
        ours = path.name in (REPORT, EXPORTED_IDS) or _EXPECTED.fullmatch(path.name)
        if path.is_file() and not ours:
            raise GuardError(
                f"An export replaces {folder} whole, and did not write {path}. Move that file "
                "away, or choose another converter.inference-id."
            )
    draft = _beside(folder, "new")
    draft.mkdir()
    try:
        yield draft
        if folder.exists():
            folder.rename(_beside(folder, "old"))
        draft.rename(folder)
    finally:
        _tidy(folder)


def _beside(folder: Path, role: str) -> Path:
    return folder.with_name(f".{folder.name}.{role}")


def _tidy(folder: Path) -> None:
    old = _beside(folder, "old")
    if old.exists() and not folder.exists():
        old.rename(folder)
    for leftover in old, _beside(folder, "new"):
        shutil.rmtree(leftover, ignore_errors=True)
