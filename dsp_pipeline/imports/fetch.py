"""Gets hold of a file, on the disk or at an address, unless it is as it was."""

import hashlib
import os
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from email.message import Message
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import unquote, urlsplit

from pydantic import ValidationError

from dsp_pipeline.config.base import describe
from dsp_pipeline.config.connections import ObjectStorage
from dsp_pipeline.errors import ConfigError, ServiceError
from dsp_pipeline.imports.address import Address, AddressKind
from dsp_pipeline.imports.datasets import PARTS, SUFFIXES
from dsp_pipeline.runtime.progress import Progress

#: If an address does not end in a file's name, the file's first bytes give its suffix.
_SUFFIX_BY_START = {b"PK\3\4": ".zip", b"SQLite": ".gpkg", b"PAR1": ".parquet", b"fgb": ".fgb"}
_SUFFIX_BY_START |= {b"{": ".geojson"}
Stamp = dict[str, Any]


@dataclass(frozen=True)
class LocalCopy:
    path: Path
    origin: str
    #: It shows whether the source is still the same, without reading it.
    stamp: Stamp


def files_of(path: Path) -> list[Path]:
    """Returns every file that an import of this path may read."""
    if path.is_dir():
        return sorted(file for file in path.rglob("*") if file.is_file())
    beside = path.resolve().parent.iterdir() if path.exists() else ()
    return sorted(file for file in beside if file.stem == path.resolve().stem and file.is_file())


def sha256_of_all(copies: Iterable[LocalCopy]) -> str:
    digest = hashlib.sha256()
    for copy in copies:
        for file in files_of(copy.path):
            with file.open("rb") as content:
                inside = os.path.relpath(file, copy.path.resolve())
                digest.update(os.fsencode(inside) + hashlib.file_digest(content, "sha256").digest())
    return digest.hexdigest()


def fetch(
    address: Address, before: Stamp | None, folder: Path, timeout: int, progress: Progress
) -> LocalCopy | None:
    """Returns a local copy of the source, or None if the source still has the stamp `before`."""
    if address.kind == AddressKind.PATH:
        path = Path(address.location)
        # The time of the last change of status cannot be set back, unlike that of the contents.
        status = {str(file): file.stat() for file in files_of(path)}
        stamp = {name: [it.st_size, it.st_ino, it.st_ctime_ns] for name, it in status.items()}
        return None if stamp and stamp == before else LocalCopy(path, address.origin, stamp)
    folder = Path(tempfile.mkdtemp(dir=folder))
    download = _from_s3 if address.location.startswith("s3:") else _from_web
    get = partial(download, address, folder, timeout, progress)
    stem, suffix = os.path.splitext(address.location)  # noqa: PTH122 (an address is no path)
    parts = PARTS.get(suffix.lower(), ()) if suffix.lower() != ".gpkg" else ()
    locations = [
        address.location,
        *(stem + (it.upper() if suffix.isupper() else it) for it in parts),
    ]
    known = list((before or {}).get("parts", [None] * len(locations)))
    got = [get(location, stamp) for location, stamp in zip(locations, known, strict=True)]
    if known[0] and got == [(None, stamp) for stamp in known]:
        return None
    got = [
        it if it[0] else get(location, None) for location, it in zip(locations, got, strict=True)
    ]
    if not (main := got[0][0]):
        raise ServiceError(f"There is no file at {address.origin}. Check the address.")
    return LocalCopy(main, address.origin, {"parts": [stamp for _, stamp in got]})


def _from_web(
    address: Address, folder: Path, timeout: int, progress: Progress, url: str, before: Any
) -> tuple[Path | None, Any]:
    """Downloads a file, and returns it with its stamp. The file is None if absent or unchanged."""
    from dsp_pipeline.imports.web import RefusedError, Web

    is_optional = url != address.location
    with Web(address, folder, timeout, progress) as web:
        try:
            body = web.ask(Path, f"{url}?{address.query_text}", headers=before)
        except RefusedError:
            # For a file that is not there, many servers give status 403, or a page of their own.
            status = web.answer.status_code
            if status in (304, 404) or (is_optional and status in (400, 401, 403)):
                return None, before if status == 304 else None
            raise
    if is_optional and _is_web_page(body):
        return None, None
    said = web.answer.headers
    stamp = {"If-None-Match": said["ETag"]} if "ETag" in said else None
    # A file may change again within the second that its date names.
    if not stamp and said.get("Last-Modified") not in (None, said.get("Date")):
        stamp = {"If-Modified-Since": said["Last-Modified"]}
    header = Message()
    header["Content-Disposition"] = said.get("Content-Disposition", "")
    asked, reached = (unquote(urlsplit(it).path) for it in (url, web.answer.url))
    name = _file_name(address, body, [asked, header.get_filename(""), reached])
    return body.rename(folder / name), stamp


def _start(body: Path) -> bytes:
    with body.open("rb") as file:
        return file.read(200).lstrip()


def _is_web_page(body: Path) -> bool:
    return _start(body).lower().startswith((b"<!doctype html", b"<html"))


def _file_name(address: Address, body: Path, offered: Iterable[str]) -> str:
    names = [PurePosixPath(address.scrubbed(name).replace("\\", "/")) for name in offered]
    known = {*SUFFIXES, ".zip", ".kmz", *(part for parts in PARTS.values() for part in parts)}
    if _is_web_page(body):
        raise ServiceError(
            f"{address.origin} gave a web page, not a file. It may need a login, or be down. "
            "Give the address that downloads the file itself."
        )
    if named := next((name for name in names if name.suffix.lower() in known), None):
        return named.name
    for first, suffix in _SUFFIX_BY_START.items():
        if _start(body).startswith(first):
            return (names[0].stem or "download") + suffix
    raise ConfigError(
        f"{address.origin} gave no file of a known kind. For a service, write WFS: or OAPIF: "
        "before the address."
    )


def _from_s3(
    address: Address, folder: Path, timeout: int, progress: Progress, url: str, before: Any
) -> tuple[Path | None, Any]:
    from dsp_pipeline.storage.bucket import STORAGE_ERRORS, Bucket

    name, _, key = url.removeprefix("s3://").partition("/")
    bucket = Bucket(_storage(address, name), timeout)
    try:
        if not (stored := bucket.head(key)) or stored.etag == before:
            return None, stored and stored.etag
        with (path := folder / "answer").open("wb") as file:
            bucket.download(key, file)
    except STORAGE_ERRORS as error:
        raise ServiceError(
            f"{address.origin} cannot be fetched: {address.scrubbed(error)}. Check the address, "
            "AWS_ENDPOINT_URL, AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
        ) from None
    return path.rename(folder / _file_name(address, path, [key])), stored.etag


def _storage(address: Address, bucket: str) -> ObjectStorage:
    """Returns the settings for an s3:// address.

    AWS's own variables and files decide, unless only the pipeline's are set.
    """
    keys: dict[str, Any] = {"bucket": bucket, "region": os.environ.get("AWS_REGION", "us-east-1")}
    if not {"AWS_ACCESS_KEY_ID", "AWS_PROFILE", "AWS_ENDPOINT_URL"} & os.environ.keys():
        for key in "endpoint", "region", "access-key", "secret-key":
            if given := os.environ.get(f"DSP_OBJECT_STORAGE_{key.upper().replace('-', '_')}"):
                keys[key] = given
    if address.username and address.password:
        keys |= {"access-key": address.username, "secret-key": address.password}
    try:
        return ObjectStorage.model_validate(keys)
    except ValidationError as error:
        raise ConfigError(*(f"dsp.object-storage: {line}" for line in describe(error))) from None
