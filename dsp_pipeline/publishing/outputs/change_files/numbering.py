"""Gives a state's publication its number, and writes the change files that lead up to it.

This comes before the full files, from the same snapshot, and `index.publish` comes after them. So
a crash leaves only files that nothing lists, or a number that the next run goes on from.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from psycopg.sql import Identifier

from dsp_pipeline.db.postgres import run, values
from dsp_pipeline.db.snapshot import Snapshot
from dsp_pipeline.db.sql import TRUE, fragment, statement
from dsp_pipeline.publishing.changes import index as indexes
from dsp_pipeline.publishing.changes.index import ChangeFile, ChangeIndex
from dsp_pipeline.publishing.changes.rows import ChangedRows, PublishedRows, as_layer
from dsp_pipeline.publishing.session import Session
from dsp_pipeline.publishing.themes import ThemeTable, known_formats
from dsp_pipeline.formats import FORMATS
from dsp_pipeline.formats.extract import Extract
from dsp_pipeline.portal.signatures import signature
from dsp_pipeline.storage.bucket import Stored, sha256_of

_Changes = list[tuple[ThemeTable, ChangedRows]]


def change_formats(table: ThemeTable) -> list[str]:
    """A shapefile cannot tell an empty value from NULL, nor hold a delete beside a polygon."""
    return [name for name in known_formats(table.theme) if FORMATS[name].extension != "zip"]


class NextSequence:
    def __init__(
        self, session: Session, snapshot: Snapshot, state: str, scratch: Path
    ) -> None:
        self._session, self._dsp, self._bucket = session, session.dsp, session.bucket
        self._snapshot, self._state, self._scratch = snapshot, state, scratch
        self._last = indexes.read_indexes(session.dsp).get(state, ChangeIndex(state))

    def advance(self, themes: Sequence[PublishedRows]) -> int:
        """Gives the number that the full files of this snapshot stand at."""
        last, dsp = self._last, self._dsp
        objects = dict(self._bucket.list(last.folder))
        codes = sorted(table.theme.code for table in self._session.themes.tables)
        described = signature(self._session.themes.signature, codes)
        announced = last.sequence
        if last.key in objects and objects[last.key].etag != last.etag:
            announced = max(announced, indexes.sequence_in_bucket(self._bucket, last))
        continues = described == last.signature and announced == last.sequence
        changes = self._changes(themes) if continues else None
        properties = self._properties(changes or [])
        files: list[ChangeFile] = []
        if changes is None or self._any_withdrawn(properties):
            changes, new = None, ChangeIndex(self._state, announced + 1, announced + 1, described)
        else:
            files = list(self._write(changes, last.sequence + 1))
            sequence = last.sequence + bool(changes)
            new = replace(last, sequence=sequence, oldest_sequence=self._oldest(sequence, objects))
        with dsp.transaction():
            if not continues:
                forget = "DELETE FROM dsp_pipeline.published_rows WHERE state = {}"
                run(dsp, fragment(forget, self._state))
            for rows in themes:
                rows.save(anew=not continues)
            if changes:
                parts = {"ids": properties, "state": self._state, "sequence": new.sequence}
                run(dsp, statement("publishing/outputs/change_files/save_properties", **parts))
            if new != last:
                indexes.save(dsp, replace(new, etag=None), files)
        return new.sequence

    def _changes(self, themes: Sequence[PublishedRows]) -> _Changes | None:
        """Of the themes that have any. None if they are too many."""
        found = []
        for rows in themes:
            if (changed := rows.changes()) is None:
                return None
            found += [(rows.table, changed)] if changed.before != changed.after else []
        return found

    def _properties(self, changes: _Changes) -> list[str]:
        """Those that the change files would hold something of, if only the key."""
        ids, query = set[str](), "SELECT DISTINCT {0}::text FROM {1} AS t WHERE {0} IS NOT NULL"
        for table, changed in changes:
            if column := table.property_column:
                rows = as_layer(table.layer, changed.kinds(needs_geometry=False)).table
                ids.update(
                    values(self._snapshot.connection, fragment(query, Identifier(column), rows))
                )
        return sorted(ids)

    def _any_withdrawn(self, ids: list[str]) -> bool:
        out = "SELECT name FROM dsp_pipeline.withdrawal WHERE kind = 'property' AND is_out"
        return not set(ids).isdisjoint(values(self._dsp, fragment(out)))

    def _oldest(self, sequence: int, objects: dict[str, Stored]) -> int:
        """Moves past each file that is old, damaged, or holds a withdrawn property."""
        limits = self._session.settings.pipeline
        expiry = datetime.now(UTC) - timedelta(days=limits.journal_retention_days)
        return max(
            self._last.oldest_sequence,
            sequence - limits.change_sequences_kept,
            indexes.withdrawn_until(self._dsp).get(self._state, 0),
            *(
                file.sequence
                for file in indexes.read_files(self._dsp, self._state)
                if file.generated_at < expiry or objects.get(file.key) != file.stored
            ),
        )

    def _write(self, changes: _Changes, sequence: int) -> Iterator[ChangeFile]:
        now = datetime.now(UTC).replace(microsecond=0)
        for table, changed in changes:
            for name in change_formats(table):
                format, code = FORMATS[name], table.theme.code
                if not (kinds := changed.kinds(format.needs_geometry)):
                    continue
                key = f"{self._last.folder}{sequence:09}/{code}.{format.extension}"
                path = self._scratch / f"changes.{format.extension}"
                layer = as_layer(table.layer, kinds)
                try:
                    format.write(Extract(self._snapshot, layer, TRUE, keeps_undrawn=True), path)
                    format.check(path, len(kinds))
                    stored = self._bucket.upload(path, key, format.content_type, {})
                    described = len(kinds), stored.bytes, sha256_of(path), now, stored.etag
                finally:
                    path.unlink(missing_ok=True)
                yield ChangeFile(self._state, sequence, code, name, key, *described)
