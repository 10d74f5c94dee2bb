"""Applies a plan. Every upload and delete of an output's objects begins here."""

from collections.abc import Collection, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from itertools import count
from pathlib import Path, PurePosixPath

import psycopg

from dsp_pipeline.db.postgres import Connection, first_line
from dsp_pipeline.errors import PipelineError
from dsp_pipeline.publishing import ownership
from dsp_pipeline.publishing.ledger import Entry
from dsp_pipeline.publishing.plan import Kind, PlanStep, Wanted
from dsp_pipeline.publishing.report import Exported
from dsp_pipeline.publishing.session import Session
from dsp_pipeline.publishing.uploads import Upload, UploadQueue, set_headers
from dsp_pipeline.runtime.scratch import scratch
from dsp_pipeline.storage.bucket import STORAGE_ERRORS, UPLOADS_AT_ONCE

_OBJECT_ERRORS = (PipelineError, psycopg.Error, OSError, *STORAGE_ERRORS)


class Publisher:
    """Makes all of one run's changes to the bucket, and records them in the ledger."""

    def __init__(self, session: Session, folder: Path, pool: ThreadPoolExecutor) -> None:
        self.session, self.pool = session, pool
        self.report = Exported(formats=sorted({format for format, _ in session.themes.files}))
        #: Files wait here for their upload.
        self.folder = folder
        self._numbers = count()
        self.has_written = False

    def begin_writing(self) -> None:
        """From here on, a backup from before this run is noticed if it is restored."""
        if not self.has_written:
            self.session.announce()
            self.has_written = True

    def new_path(self, key: str) -> Path:
        return self.folder / f"{next(self._numbers)}{PurePosixPath(key).suffix}"

    def apply(self, steps: Iterable[PlanStep], geo: Connection | None = None) -> "UploadBatch":
        """Carries out the steps, and waits for them."""
        queue = self.new_queue()
        batch = UploadBatch(self, geo or self.session.geo, queue)
        batch.add(steps)
        queue.send()
        self.finish([batch])
        return batch

    def new_queue(self) -> UploadQueue:
        return UploadQueue(self.session, self.pool, self.begin_writing)

    def finish(self, batches: Collection["UploadBatch"]) -> None:
        """Waits for uploads that have been sent, records them, and deletes the extra objects."""
        for batch in batches:
            batch.wait()
        self.session.ledger.save([entry for batch in batches for entry in batch.saved])
        for batch in batches:
            batch.delete_extra()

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

    def __init__(self, publisher: Publisher, geo: Connection, queue: UploadQueue) -> None:
        """`geo` is the connection from which the objects are written. Batches may share a queue."""
        self._publisher, self._geo, self._queue = publisher, geo, queue
        self._session, self._report = publisher.session, publisher.report
        self._uploads: list[Upload] = []
        self._getting_headers: list[tuple[PlanStep, Future[Entry]]] = []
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
            path = self._publisher.new_path(entry.key)
            setting = self._publisher.pool.submit(set_headers, self._session.bucket, labelled, path)
            self._getting_headers.append((step, setting))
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
        self._uploads.append(Upload(path, entry, step.entry))
        self._queue.add(self._uploads[-1])

    def wait(self) -> None:
        for upload in self._uploads:
            with self.failing_alone(upload.entry.output, upload.entry.key):
                self.saved.append(upload.stored())
                self._count(self.saved[-1], upload.before)
        for step, setting in self._getting_headers:
            with self.failing_alone(step.output, step.key):
                self.saved.append(setting.result())

    def delete_extra(self) -> None:
        """An output whose upload has failed keeps its extra objects, as it may link to them."""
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
