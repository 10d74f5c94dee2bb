"""Sends written files to the bucket, after noting their keys in the ledger together."""

import mimetypes
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path, PurePosixPath

from dsp_pipeline.errors import PipelineError
from dsp_pipeline.formats import FORMATS
from dsp_pipeline.publishing import ownership
from dsp_pipeline.publishing.ledger import Entry
from dsp_pipeline.publishing.report import DOWNLOADS
from dsp_pipeline.publishing.session import Session
from dsp_pipeline.storage.bucket import UPLOADS_AT_ONCE, Bucket, sha256_of

#: Files are noted in the ledger together, but once they add up to this, they start on their way.
_MAX_WAITING_BYTES = 32 << 20
_CONTENT_TYPES = {f".{format.extension}": format.content_type for format in FORMATS.values()} | {
    ".css": "text/css;charset=UTF-8",
    ".html": "text/html;charset=UTF-8",
    ".js": "text/javascript;charset=UTF-8",
    ".json": "application/json",
    ".md": "text/markdown;charset=UTF-8",
}


def _content_type(key: str) -> str:
    known = _CONTENT_TYPES.get(PurePosixPath(key).suffix)
    return known or mimetypes.guess_type(key)[0] or "application/octet-stream"


def _metadata(key: str, generated_at: datetime) -> dict[str, str]:
    moment = f"{generated_at.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"
    return ownership.mark(key) | {"generated-at": moment}


@dataclass
class Upload:
    """An object that has been written to the disk."""

    path: Path
    #: It lacks what the upload adds.
    entry: Entry
    before: Entry | None
    #: It is None until the file is on its way.
    outcome: Future[Entry] | None = None

    def stored(self) -> Entry:
        """Waits for the upload, and returns the object's whole entry."""
        if self.outcome is None:
            raise PipelineError("it could not be noted in the ledger, and was not sent. Run again")
        return self.outcome.result()


class UploadQueue:
    def __init__(
        self, session: Session, pool: ThreadPoolExecutor, begin_writing: Callable[[], None]
    ) -> None:
        self._session, self._pool, self._begin_writing = session, pool, begin_writing
        self._waiting: list[Upload] = []
        #: This is the size of all the files that it has been given.
        self.bytes_added = 0

    def add(self, upload: Upload) -> None:
        self._waiting.append(upload)
        self.bytes_added += upload.entry.bytes
        if sum(it.entry.bytes for it in self._waiting) >= _MAX_WAITING_BYTES:
            self.send()

    def send(self) -> None:
        """Starts the uploads of the files that are waiting."""
        waiting, self._waiting = self._waiting, []
        self._fail_those_with_taken_keys(waiting)
        if free := [upload for upload in waiting if upload.outcome is None]:
            self._begin_writing()
            self._session.ledger.begin([upload.entry for upload in free])
        for upload in free:
            upload.outcome = self._pool.submit(_store, self._session.bucket, upload)

    def _fail_those_with_taken_keys(self, uploads: list[Upload]) -> None:
        """The keys of the downloads are the portal's, so whatever has one of them is replaced."""
        bucket = self._session.bucket
        others = [upload for upload in uploads if upload.entry.output != DOWNLOADS]
        known = self._session.ledger.look_up([upload.entry.key for upload in others])
        # In the uploads' own pool, these would wait for all earlier uploads to end.
        with ThreadPoolExecutor(UPLOADS_AT_ONCE) as pool:
            checks = [
                pool.submit(_require_free_key, bucket, it.entry, known.get(it.entry.key))
                for it in others
            ]
        for upload, check in zip(others, checks, strict=True):
            if check.exception():
                upload.outcome = check
                upload.path.unlink()


def _require_free_key(bucket: Bucket, entry: Entry, known: Entry | None) -> Entry:
    if ownership.is_someone_elses(bucket, entry.key, known):
        raise PipelineError(
            "the bucket has an object there that the pipeline did not write, and it is left as it "
            "is. Move it away, or publish to another bucket"
        )
    return entry


def _store(bucket: Bucket, upload: Upload) -> Entry:
    path, before = upload.path, upload.before
    try:
        entry = replace(upload.entry, sha256=sha256_of(path))
        if before and before.has_bytes_of(entry):
            same = replace(entry, etag=before.etag, generated_at=before.generated_at)
            return same if before.has_headers else set_headers(bucket, same, path)
        now = datetime.now(UTC).replace(microsecond=0)
        content_type, metadata = _content_type(entry.key), _metadata(entry.key, now)
        stored = bucket.upload(path, entry.key, content_type, metadata)
        return replace(entry, etag=stored.etag, generated_at=now)
    finally:
        path.unlink(missing_ok=True)


def set_headers(bucket: Bucket, entry: Entry, path: Path) -> Entry:
    """Uses a copy in place, or else fetches the object to `path` and sends the same bytes again."""
    key = entry.key
    headers = _content_type(key), _metadata(key, entry.generated_at)
    etag = bucket.set_headers(key, *headers)
    if etag is None:
        try:
            with path.open("wb") as copy:
                bucket.download(key, copy)
            if sha256_of(path) != entry.sha256:
                raise PipelineError("it is damaged. Run `dsp run downloads --deep`")
            etag = bucket.upload(path, key, *headers).etag
        finally:
            path.unlink(missing_ok=True)
    return replace(entry, etag=etag, has_headers=True)
