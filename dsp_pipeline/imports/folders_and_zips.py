"""Lists the files in folders and zips. A zip's members are read in place, where GDAL can."""

import copy
import io
import lzma
import re
import shutil
import struct
import tempfile
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any

import inflate64

from dsp_pipeline.errors import ConfigError

ARCHIVES = (".zip", ".kmz")
#: A line or a value is held in memory whole, and a small zip can hold a huge one.
MAX_ROW_MB = 100
_MAX_ZIP_DEPTH = 3
#: Windows compresses large files with this method. GDAL reads it, and `zipfile` does not.
_DEFLATE64 = 9
_GDAL_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, _DEFLATE64)
_NO_STEPS = {"", ".", ".."}
_SYSTEM_LITTER = re.compile(r"(?i)(^|/)(__MACOSX/.*|\._[^/]*|\.ds_store|thumbs\.db|desktop\.ini)$")
_DAMAGE = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, ValueError, RuntimeError)
_UNICODE_PATH_FIELD = 0x7075


@dataclass(frozen=True, eq=False)
class File:
    #: This is the path as the user knows it, through any zips. Imported rows are stored with it.
    origin: str
    #: GDAL finds the file here. It is empty for a member that must first be taken out of its zip.
    address: str
    size: int
    open: Callable[[], AbstractContextManager[IO[bytes]]]

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.origin).suffix.lower()

    @property
    def without_suffix(self) -> str:
        return self.origin[: len(self.origin) - len(self.suffix)]

    @property
    def is_zipped(self) -> bool:
        return self.address.startswith("/vsizip/")

    def start(self, size: int) -> bytes:
        with self.open() as content:
            return content.read(size)

    def contains(self, pattern: re.Pattern[bytes]) -> bool:
        """Tells whether the file holds a match. A match of over 4,000 bytes may be missed."""
        with self.open() as content:
            text = b""
            while block := content.read(1 << 20):
                if pattern.search(text := text[-4000:] + block):
                    return True
        return False

    def verify_checksum(self) -> None:
        """Reads a zip's member to its end, and raises if it is damaged.

        GDAL may not notice that.
        """
        if self.is_zipped:
            with self.open() as content:
                while content.read(1 << 20):
                    pass


def on_disk(path: Path, origin: str) -> File:
    return File(origin, str(path.resolve()), path.stat().st_size, lambda: path.open("rb"))


def files_in(path: Path, origin: str, scratch: Path, skip: Callable[[str], None]) -> Iterator[File]:
    """Yields the files of a folder or a zip, and of the zips in it.

    `skip` is called with whatever cannot be listed.
    """
    if not path.is_dir():
        yield from _members(path, origin, scratch, skip)
        return
    for found in sorted(path.rglob("*")):
        inside = found.relative_to(path).as_posix()
        if _SYSTEM_LITTER.search(inside):
            continue
        if found.is_file() and found.suffix.lower() in ARCHIVES and not is_hidden(inside):
            yield from _members(found, f"{origin}/{inside}", scratch, skip)
        elif found.is_file():
            yield on_disk(found, f"{origin}/{inside}")
        elif found.is_symlink():
            skip(inside)


def is_hidden(inside: str) -> bool:
    return any(part.startswith(".") for part in inside.split("/"))


@contextmanager
def _opening(path: Path, origin: str) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(path) as archive:
            yield archive
    except (*_DAMAGE, OSError) as error:
        raise ConfigError(
            f"{origin} cannot be unzipped ({error}). Download it again, or unpack it yourself."
        ) from None


def unpacked_size(file: File) -> int:
    with _opening(Path(file.address), file.origin) as archive:
        return sum(member.file_size for member in archive.infolist())


def _members(
    path: Path, origin: str, scratch: Path, skip: Callable[[str], None], depth: int = 1
) -> Iterator[File]:
    if depth > _MAX_ZIP_DEPTH:
        raise ConfigError(f"{origin} lies in more than {_MAX_ZIP_DEPTH} zips. Unpack it first.")
    with _opening(path, origin) as archive:
        members = defaultdict(list)
        for member in archive.infolist():
            steps = [step for step in member.filename.split("/") if step not in _NO_STEPS]
            members["/".join(steps)].append(member)
    # GDAL reads meaning into an archive's name.
    link = Path(tempfile.mkdtemp(dir=scratch), "archive.zip")
    link.symlink_to(path.resolve())
    for inside, (*earlier, member) in sorted(members.items()):
        if member.is_dir() or _SYSTEM_LITTER.search(inside):
            continue
        if earlier:
            skip(f"all but the last of {len(earlier) + 1} members named {inside}")
        gdal_name = (_unicode_path(member) or member.filename).replace("\\", "/").removeprefix("./")
        is_plain = member.compress_type in _GDAL_METHODS and not _NO_STEPS & {*gdal_name.split("/")}
        file = File(
            f"{origin}/{inside}",
            f"/vsizip/{link}/{gdal_name}" if is_plain and not earlier else "",
            member.file_size,
            partial(_open_member, path, member, f"{origin}/{inside}"),
        )
        if file.suffix in ARCHIVES and not is_hidden(inside):
            # A zip is read from its end, which a compressed stream does not allow.
            inner = take_out(file, Path(tempfile.mkdtemp(dir=scratch)))
            yield from _members(Path(inner.address), file.origin, scratch, skip, depth + 1)
        else:
            yield file


def _unicode_path(member: zipfile.ZipInfo) -> str | None:
    """Returns the Unicode name that some archivers store as well, which GDAL goes by."""
    extra = member.extra
    while len(extra) >= 4:
        kind, size = struct.unpack_from("<HH", extra)
        if kind == _UNICODE_PATH_FIELD:
            return extra[9 : 4 + size].decode(errors="replace")
        extra = extra[4 + size :]
    return None


def take_out(member: File, folder: Path) -> File:
    if member.size > shutil.disk_usage(folder).free:
        raise ConfigError(
            f"{member.origin} is {member.size / 1e9:,.1f} GB, more than {folder.parents[1]} has "
            "free. Set TMPDIR to a larger disk."
        )
    path = folder / PurePosixPath(member.origin).name
    with member.open() as content, path.open("wb") as taken:
        if member.suffix in ARCHIVES and member.start(2) != b"PK":
            raise zipfile.BadZipFile("File is not a zip file")
        shutil.copyfileobj(content, taken)
    return replace(member, address=str(path), open=lambda: path.open("rb"))


@contextmanager
def _open_member(path: Path, member: zipfile.ZipInfo, origin: str) -> Iterator[IO[bytes]]:
    with _opening(path, origin) as archive:
        if member.compress_type != _DEFLATE64:
            with archive.open(member) as content:
                yield content
            return
        stored: Any = copy.copy(member)
        stored.compress_type, stored.file_size = zipfile.ZIP_STORED, member.compress_size
        stored.CRC = None
        with archive.open(stored) as compressed:
            yield io.BufferedReader(_Inflating(compressed, member.CRC))


class _Inflating(io.RawIOBase):
    def __init__(self, compressed: IO[bytes], crc: int) -> None:
        self._compressed = compressed
        self._inflater = inflate64.Inflater()
        self._ready = memoryview(b"")
        self._crc = 0
        self._expected_crc = crc

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not self._ready and (block := self._compressed.read(4096)):
            self._ready = memoryview(self._inflater.inflate(block))
            self._crc = zlib.crc32(self._ready, self._crc)
        if not self._ready and self._crc != self._expected_crc:
            raise zipfile.BadZipFile("Bad CRC-32")
        size = min(len(buffer), len(self._ready))
        buffer[:size], self._ready = self._ready[:size], self._ready[size:]
        return size
