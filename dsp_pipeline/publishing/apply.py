"""Applies a plan. No other module uploads or deletes an output's objects."""

import mimetypes
from collections.abc import Collection, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from itertools import count
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import psycopg

from dsp_pipeline.db.postgres import Connection, first_line
from dsp_pipeline.errors import PipelineError
from dsp_pipeline.formats import FORMATS
from dsp_pipeline.publishing import ownership
from dsp_pipeline.publishing.ledger import Entry
from dsp_pipeline.publishing.plan import Kind, PlanStep, Wanted
from dsp_pipeline.publishing.report import DOWNLOADS, Exported
from dsp_pipeline.publishing.session import Session
from dsp_pipeline.runtime.scratch import scratch
from dsp_pipeline.storage.bucket import STORAGE_ERRORS, UPLOADS_AT_ONCE, sha256_of

_OBJECT_ERRORS = (PipelineError, psycopg.Error, OSError, *STORAGE_ERRORS)
#: Files are noted in the ledger together, but once they add up to this, they start on their way.
_MAX_WAITING_BYTES = 8 << 20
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


class _File(NamedTuple):
    """Describes an object that has been written to the disk."""

    path: Path
    #: It lacks what the upload adds.
    entry: Entry
    before: Entry | None


class Publisher:
    """Makes all of one run's changes to the bucket, and records them in the ledger."""

    def __init__(self, session: Session, folder: Path, pool: ThreadPoolExecutor) -> None:
        self.session, self.pool = session, pool
        self.report = Exported(formats=sorted({format for format, _ in session.themes.files}))
        self._folder, self._numbers = folder, count()
        self.has_written = False

    def begin_writing(self) -> None:
        """From here on, a backup from before this run is noticed if it is restored."""
        if not self.has_written:
            self.session.announce()
            self.has_written = True

    def new_path(self, key: str) -> Path:
        return self._folder / f"{next(self._numbers)}{PurePosixPath(key).suffix}"

    def apply(self, steps: Iterable[PlanStep], geo: Connection | None = None) -> "UploadBatch":
        """Carries out the steps, and waits for them."""
        batch = UploadBatch(self, geo or self.session.geo)
        batch.add(steps)
        batch.finish()
        return batch

    def delete(self, entries: Iterable[Entry]) -> bool:
        """Says whether all are gone. What may link to others goes first, from the top down."""
        session, deleted = self.session, []
        ordered = sorted(
            entries, key=lambda it: (not it.key.endswith((".html", ".json")), it.level, it.key)
        )
        if not ordered:
            return True
        self.begin_writing()
        session.ledger.mark_missing([entry.key for entry in ordered])
        for entry in ordered:
            try:
                is_ours = not ownership.is_someone_elses(session.bucket, entry.key, entry)
                if is_ours:
                    session.bucket.delete(entry.key)
            except STORAGE_ERRORS as error:
                self.report.failures.append(f"{entry.key} is not deleted: {first_line(error)}")
                continue
            deleted.append(entry.key)
            if is_ours and entry.is_stored:
                self.report.counts_for(entry).removed += 1
        session.ledger.forget(deleted)
        return len(deleted) == len(ordered)

    def take_down(self, entries: Collection[Entry]) -> bool:
        """Deletes objects that may hold something withdrawn, and says whether all are gone."""
        if not self.delete(entries):
            return False
        self.report.taken_down += sum(entry.is_stored for entry in entries)
        return True

    def delete_versions(self, versions: Iterable[tuple[str, str]]) -> None:
        """Takes pairs of a key and the id of an old version."""
        for key, version in versions:
            self.session.bucket.delete_version(key, version)


@contextmanager
def open_publisher(session: Session) -> Iterator[Publisher]:
    staging_dir = session.settings.geo_file_generation.staging_dir
    with (
        scratch(staging_dir, session.progress) as folder,
        ThreadPoolExecutor(UPLOADS_AT_ONCE) as pool,
    ):
        publisher = Publisher(session, folder, pool)
        yield publisher
        if publisher.has_written:
            session.announce()


class UploadBatch:
    """Steps that are carried out together. Its uploads go on while the caller writes the next.

    One object's failure is reported, and the others go on.
    """

    def __init__(self, publisher: Publisher, geo: Connection) -> None:
        """`geo` is the connection from which the objects are written."""
        self._publisher, self._geo = publisher, geo
        self._session, self._report = publisher.session, publisher.report
        self._waiting: list[_File] = []
        self._uploads: list[tuple[PlanStep | _File, Future[Entry]]] = []
        self._extra: list[Entry] = []
        self._failed_outputs: set[str] = set()
        #: The entries that have been made or changed.
        self.saved: list[Entry] = []

    @property
    def has_failed(self) -> bool:
        return bool(self._failed_outputs)

    @contextmanager
    def failing_alone(self, output: str, subject: str) -> Iterator[None]:
        try:
            yield
        except _OBJECT_ERRORS as error:
            is_lost = self._geo.closed or self._session.dsp.closed
            if is_lost or isinstance(error, psycopg.errors.LockNotAvailable):
                raise
            self._fail(output, f"{subject}: {first_line(error)}")

    def _fail(self, output: str, message: str) -> None:
        self._failed_outputs.add(output)
        self._report.failures.append(message)

    def add(self, steps: Iterable[PlanStep]) -> None:
        for step in steps:
            wanted, entry = step.wanted, step.entry
            if wanted and step.kind.needs_upload:
                with self.failing_alone(step.output, step.key):
                    self._write(step, wanted)
            elif wanted and entry:
                self._keep(step, wanted, entry)
            elif entry:
                self._extra.append(entry)

    def _keep(self, step: PlanStep, wanted: Wanted, entry: Entry) -> None:
        self._report.counts_for(entry).unchanged += 1
        labelled = replace(entry, details={**entry.details, **wanted.labels})
        if step.kind == Kind.WITHOUT_HEADERS:
            self._uploads.append((step, self._publisher.pool.submit(self._set_headers, labelled)))
        elif step.kind == Kind.MISLABELLED:
            self.saved.append(labelled)

    def _write(self, step: PlanStep, wanted: Wanted) -> None:
        path = self._publisher.new_path(wanted.key)
        try:
            written = wanted.write(path)
        except BaseException:
            path.unlink(missing_ok=True)
            raise
        self._report.notes += [f"{wanted.key}: {note}" for note in written.notes]
        entry = Entry(
            wanted.key,
            step.output,
            *wanted.owner,
            digest=wanted.digest,
            bytes=path.stat().st_size,
            rows=written.rows,
            theme=wanted.theme,
            details={**written.details, **wanted.labels},
        )
        self._waiting.append(_File(path, entry, step.entry))
        if sum(file.entry.bytes for file in self._waiting) >= _MAX_WAITING_BYTES:
            self.send()

    def send(self) -> None:
        """Starts the uploads of the files that have been written."""
        files, self._waiting = self._with_free_keys(self._waiting), []
        if files:
            self._publisher.begin_writing()
        self._session.ledger.begin([file.entry for file in files])
        self._uploads += [(it, self._publisher.pool.submit(self._upload, it)) for it in files]

    def _with_free_keys(self, files: list[_File]) -> list[_File]:
        """Leaves out those whose key has someone else's object.

        The keys of the downloads are the portal's, so whatever has one of them is replaced.
        """
        session, pool = self._session, self._publisher.pool
        keys = [file.entry.key for file in files if file.entry.output != DOWNLOADS]
        known = session.ledger.look_up(keys)
        is_taken = {
            key: pool.submit(ownership.is_someone_elses, session.bucket, key, known.get(key))
            for key in keys
        }
        free = []
        for file in files:
            key = file.entry.key
            with self.failing_alone(file.entry.output, key):
                if key in is_taken and is_taken[key].result():
                    raise PipelineError(
                        "the bucket has an object there that the pipeline did not write, and it "
                        "is left as it is. Move it away, or publish to another bucket"
                    )
                free.append(file)
                continue
            file.path.unlink()
        return free

    def _upload(self, file: _File) -> Entry:
        path, entry, before = file
        try:
            entry = replace(entry, sha256=sha256_of(path))
            if before and before.has_bytes_of(entry):
                same = replace(entry, etag=before.etag, generated_at=before.generated_at)
                return same if before.has_headers else self._set_headers(same)
            now = datetime.now(UTC).replace(microsecond=0)
            content_type, metadata = _content_type(entry.key), _metadata(entry.key, now)
            stored = self._session.bucket.upload(path, entry.key, content_type, metadata)
            return replace(entry, etag=stored.etag, generated_at=now)
        finally:
            path.unlink()

    def _set_headers(self, entry: Entry) -> Entry:
        """Uses a copy in place, or else fetches the object and sends the same bytes again."""
        bucket, key = self._session.bucket, entry.key
        headers = _content_type(key), _metadata(key, entry.generated_at)
        etag = bucket.set_headers(key, *headers)
        if etag is None:
            path = self._publisher.new_path(key)
            with path.open("wb") as copy:
                bucket.download(key, copy)
            try:
                if sha256_of(path) != entry.sha256:
                    raise PipelineError("it is damaged. Run `dsp run downloads --deep`")
                etag = bucket.upload(path, key, *headers).etag
            finally:
                path.unlink()
        return replace(entry, etag=etag, has_headers=True)

    def finish(self) -> None:
        """Waits for the uploads, records them, and then deletes the extra objects.

        An output whose upload has failed keeps its extra objects, since it may still link to them.
        """
        self.send()
        for work, upload in self._uploads:
            subject = work.entry if isinstance(work, _File) else work
            with self.failing_alone(subject.output, subject.key):
                self.saved.append(upload.result())
                if isinstance(work, _File):
                    self._count(self.saved[-1], work.before)
        self._session.ledger.save(self.saved)
        extra = [entry for entry in self._extra if entry.output not in self._failed_outputs]
        if not self._publisher.delete(extra):
            self._failed_outputs.update(entry.output for entry in extra)

    def _count(self, entry: Entry, before: Entry | None) -> None:
        counts = self._report.counts_for(entry)
        if before and before.has_bytes_of(entry):
            counts.unchanged += 1
        else:
            counts.uploaded += 1
            counts.bytes_uploaded += entry.bytes
