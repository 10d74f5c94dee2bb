"""Exports the territories of one state from one snapshot."""

import hashlib
from collections import Counter, defaultdict, deque
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import partial
from itertools import count
from pathlib import Path

import psycopg

from dsp_pipeline.downloads import records
from dsp_pipeline.downloads.keys import Territory
from dsp_pipeline.downloads.offers import Contents, Offer, combined, known_formats
from dsp_pipeline.downloads.records import Published
from dsp_pipeline.downloads.site import Site
from dsp_pipeline.errors import GuardError, PipelineError
from dsp_pipeline.formats import FORMATS
from dsp_pipeline.formats.cut import Cut
from dsp_pipeline.services.catalogue import dsp_table, has_rows
from dsp_pipeline.services.postgres import Connection, first_line, one, run, value
from dsp_pipeline.services.snapshot import Snapshot
from dsp_pipeline.services.sql import fragment, statement
from dsp_pipeline.services.storage import STORAGE_ERRORS, UPLOADS_AT_ONCE, Stored

_FILE_ERRORS = (PipelineError, psycopg.Error, OSError, *STORAGE_ERRORS)
#: The portal's API holds a whole file in memory, which Java cannot beyond this.
_PORTAL_LIMIT_BYTES = 2**31


@dataclass
class Tally:
    territories: int = 0
    #: Files by format.
    uploaded: Counter[str] = field(default_factory=Counter)
    unchanged: Counter[str] = field(default_factory=Counter)
    removed: Counter[str] = field(default_factory=Counter)
    bytes_uploaded: Counter[str] = field(default_factory=Counter)
    states: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def members(geo: Connection, among: Sequence[Territory]) -> dict[Territory, list[str]]:
    """The level 3 ids whose rows go into each territory's files."""
    children = defaultdict(list)
    query = "SELECT parent_id, id FROM dsp.territory_level_3 WHERE parent_id = ANY ({}::text[])"
    for parent, id in run(geo, fragment(query, [t.id for t in among if t.level == 2])):
        children[parent].append(id)
    return {t: children[t.id] if t.level == 2 else [t.id] for t in among}


def contents_by_territory(
    geo: Connection, offer: Offer, level_3_ids: dict[Territory, list[str]]
) -> dict[Territory, Contents]:
    parts = offer.contents(geo, sorted({id for ids in level_3_ids.values() for id in ids}))
    return {t: combined([parts[i] for i in ids if i in parts]) for t, ids in level_3_ids.items()}


@dataclass
class _Underway:
    """A territory whose files are written, but perhaps not yet stored."""

    territory: Territory
    failed: bool
    uploads: dict[str, Future[Published]] = field(default_factory=dict)
    kept: list[Published] = field(default_factory=list)
    emptied: list[str] = field(default_factory=list)


class StateExport:
    def __init__(
        self,
        site: Site,
        snapshot: Snapshot,
        objects: dict[str, Stored],
        folder: Path,
        tally: Tally,
        confirm_deletes: bool,
    ) -> None:
        self._site, self._snapshot, self._objects = site, snapshot, objects
        self._tally, self._confirm_deletes = tally, confirm_deletes
        self._paths = (folder / str(number) for number in count())
        self._pool = ThreadPoolExecutor(UPLOADS_AT_ONCE)
        self._recorded: dict[str, Published] = {}

    def run(self, due: list[Territory]) -> None:
        site, geo = self._site, self._snapshot.connection
        self._recorded = records.read_files(site.dsp, due)
        level_3_ids = members(geo, due)
        contents = [(o, contents_by_territory(geo, o, level_3_ids)) for o in site.catalogue.offers]
        underway: deque[_Underway] = deque()
        with self._pool:
            for done, territory in enumerate(due, 1):
                work = _Underway(territory, failed=bool(site.catalogue.problems))
                for offer, held in contents:
                    within = offer.within(level_3_ids[territory])
                    cut = Cut(
                        self._snapshot, offer.layer, within, expected_rows=held[territory].rows
                    )
                    for format in known_formats(offer.theme):
                        key = territory.key(format, offer.theme.code)
                        try:
                            self._publish(work, key, offer, format, cut, held[territory])
                        except _FILE_ERRORS as error:
                            if geo.closed:
                                raise
                            self._fail(work, key, error)
                underway.append(work)
                # Uploads go on behind the writing, but only so far, which bounds the disk used.
                if len(underway) > UPLOADS_AT_ONCE:
                    self._finish(underway.popleft())
                site.progress.advance(f"downloads of {territory.state}", done, len(due))
            while underway:
                self._finish(underway.popleft())

    def _fail(self, work: _Underway, key: str, error: BaseException) -> None:
        work.failed = True
        self._tally.failures.append(f"{key}: {first_line(error)}")

    def _publish(
        self, work: _Underway, key: str, offer: Offer, format: str, cut: Cut, contents: Contents
    ) -> None:
        territory, digest = work.territory, offer.file_digest(contents)
        if not contents.rows_in(FORMATS[format]):
            if contents.rows:
                self._tally.notes.append(f"{key}: not written, since no row has a geometry")
            self._empty(work, key, offer)
            return
        before = self._recorded.get(key)
        if before and before.stored != self._objects.get(key):
            before = None
        if before and before.source_digest == digest:
            work.kept.append(replace(before, territory_name=territory.name))
            return
        path = next(self._paths).with_suffix(f".{FORMATS[format].extension}")
        try:
            # A savepoint, so that a failed query leaves the snapshot usable for the next file.
            with self._snapshot.connection.transaction():
                written = FORMATS[format].write(cut, path)
                crs, extent = self._place(offer, format, contents)
        except BaseException:
            path.unlink(missing_ok=True)
            raise
        size = path.stat().st_size
        if size >= _PORTAL_LIMIT_BYTES:
            written.notes.append("over 2 GB, too large for the portal's API: link to the bucket")
        self._tally.notes += [f"{key}: {note}" for note in written.notes]
        file = partial(
            Published,
            key=key,
            level=territory.level,
            territory_id=territory.id,
            territory_name=territory.name,
            theme=offer.theme.code,
            format=format,
            rows=written.rows,
            bytes=size,
            crs=crs,
            extent=extent,
            data_date=contents.data_date,
            notes=written.notes,
            source_digest=digest,
        )
        work.uploads[key] = self._pool.submit(self._store, path, key, format, file, before)

    def _store(
        self, path: Path, key: str, format: str, file: partial[Published], before: Published | None
    ) -> Published:
        try:
            with path.open("rb") as content:
                sha256 = hashlib.file_digest(content, "sha256").hexdigest()
            if before and before.sha256 == sha256:
                return file(sha256=sha256, etag=before.etag, generated_at=before.generated_at)
            now = datetime.now(UTC).replace(microsecond=0)
            metadata = {"generated-at": f"{now:%Y-%m-%dT%H:%M:%SZ}"}
            stored = self._site.bucket.upload(path, key, FORMATS[format].content_type, metadata)
            return file(sha256=sha256, etag=stored.etag, generated_at=now)
        finally:
            path.unlink()

    def _place(
        self, offer: Offer, format: str, contents: Contents
    ) -> tuple[str | None, list[float] | None]:
        """The file's CRS, and its extent in that CRS."""
        crs, srid = offer.layer.crs, FORMATS[format].srid
        if srid is None or contents.extent is None:
            return (f"EPSG:{srid}" if srid else crs.definition), contents.extent
        query = statement(
            "downloads/transform_extent", extent=contents.extent, old=crs.srid, new=srid
        )
        return f"EPSG:{srid}", list(one(self._snapshot.connection, query))

    def _empty(self, work: _Underway, key: str, offer: Offer) -> None:
        """An empty cut has no object."""
        if key in self._objects:
            geo, table = self._snapshot.connection, offer.theme.table
            last = statement("downloads/select_last_change", table_name=table)
            if not (
                self._confirm_deletes
                or has_rows(geo, dsp_table(table))
                or value(geo, last) == "delete"
            ):
                raise GuardError(
                    f"dsp.{table} is empty, and not by the pipeline's doing, so its files are "
                    "kept. Run the migration, or `dsp run downloads --confirm-deletes`."
                )
            self._site.bucket.delete(key)
            self._tally.removed[key.partition("/")[0]] += 1
        if key in self._recorded:
            work.emptied.append(key)

    def _finish(self, work: _Underway) -> None:
        tally, dsp, files = self._tally, self._site.dsp, list(work.kept)
        for key, upload in work.uploads.items():
            try:
                files.append(upload.result())
            except _FILE_ERRORS as error:
                self._fail(work, key, error)
        for file in files:
            before = self._recorded.get(file.key)
            if (
                before
                and before.sha256 == file.sha256
                and self._objects.get(file.key) == before.stored
            ):
                tally.unchanged[file.format] += 1
            else:
                tally.uploaded[file.format] += 1
                tally.bytes_uploaded[file.format] += file.bytes
        with dsp.transaction():
            records.save_files(dsp, [f for f in files if f != self._recorded.get(f.key)])
            records.forget_files(dsp, work.emptied)
            if not work.failed:
                signature = self._site.signature(work.territory)
                tally.territories += records.complete(dsp, work.territory, signature)
