"""Gives a state's publication its number, and stores the change files that lead up to it.

This comes before the full files and the index, from the same snapshot. So a crash leaves only files
that nothing lists, or a number that the next run goes on from.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from uuid import uuid4

from psycopg.sql import SQL, Identifier

from dsp_pipeline.db.postgres import run, value, values
from dsp_pipeline.db.snapshot import Snapshot
from dsp_pipeline.db.sql import TRUE, fragment, statement
from dsp_pipeline.errors import ServiceError
from dsp_pipeline.formats import FORMATS
from dsp_pipeline.formats.extract import Extract
from dsp_pipeline.portal.signatures import signature
from dsp_pipeline.publishing import ledger
from dsp_pipeline.publishing.apply import Publisher
from dsp_pipeline.publishing.outputs.change_files import index as indexes
from dsp_pipeline.publishing.outputs.change_files.changed_rows import (
    ChangedRows,
    PublishedRows,
    as_layer,
)
from dsp_pipeline.publishing.outputs.change_files.index import CHANGES, ChangeIndex
from dsp_pipeline.publishing.plan import Wanted, WrittenObject, step_for
from dsp_pipeline.publishing.themes import ThemeTable, known_formats

_Changes = list[tuple[ThemeTable, ChangedRows]]


def change_formats(table: ThemeTable) -> list[str]:
    """A shapefile cannot tell an empty value from NULL, nor hold a delete beside a polygon."""
    return [name for name in known_formats(table.theme) if FORMATS[name].extension != "zip"]


class NextSequence:
    def __init__(self, publisher: Publisher, snapshot: Snapshot, state: str) -> None:
        self._publisher, self._session = publisher, publisher.session
        self._dsp, self._snapshot, self._state = publisher.session.dsp, snapshot, state
        self._last = indexes.read(self._dsp, state)
        own = ledger.owned_by([(2, state)]), ledger.of_outputs([CHANGES])
        self._files = indexes.change_files(self._session.ledger.read(*own).values())

    def advance(self, themes: Sequence[PublishedRows]) -> None:
        last, dsp = self._last, self._dsp
        codes = sorted(table.theme.code for table in self._session.themes.tables)
        described = signature(self._session.themes.signature, codes)
        continues = described == last.signature
        changes = self._changes(themes) if continues else None
        properties = self._properties(changes or [])
        if changes is None or self._any_withdrawn(properties):
            changes, new = None, self._without_change_files(described)
        else:
            sequence = last.sequence
            if changes:
                sequence += 1
                self._store(changes, sequence)
            new = replace(last, sequence=sequence, oldest_sequence=self._oldest(sequence))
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
                indexes.save(dsp, new)
        if new != last:
            # A backup that lacks this number must be noticed before any consumer has seen it.
            self._session.announce()

    def _without_change_files(self, described: str) -> ChangeIndex:
        """Gives a number that consumers can reach only by fetching the full files."""
        floor = value(self._dsp, SQL("SELECT sequence_floor FROM dsp_pipeline.pairing"))
        sequence = max(self._last.sequence, floor) + 1
        series = self._last.series or uuid4().hex
        return ChangeIndex(self._state, sequence, sequence, described, series)

    def _changes(self, themes: Sequence[PublishedRows]) -> _Changes | None:
        """Gives the changes of each theme that has any, or None if they are too many."""
        found = []
        for rows in themes:
            changed = rows.changes()
            if changed is None:
                return None
            if changed.before != changed.after:
                found.append((rows.table, changed))
        return found

    def _properties(self, changes: _Changes) -> list[str]:
        """Finds the properties that the change files would hold something of, if only the key."""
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

    def _oldest(self, sequence: int) -> int:
        """Moves past each file that is old, damaged, or holds a withdrawn property."""
        limits = self._session.settings.pipeline
        expiry = datetime.now(UTC) - timedelta(days=limits.journal_retention_days)
        unusable = [
            indexes.sequence_of(file)
            for file in self._files
            if indexes.sequence_of(file) <= self._last.sequence
            and (file.generated_at < expiry or not file.is_intact)
        ]
        return max(
            self._last.oldest_sequence,
            sequence - limits.change_sequences_kept,
            indexes.withdrawn_until(self._dsp).get(self._state, 0),
            *unusable,
        )

    def _store(self, changes: _Changes, sequence: int) -> None:
        # A run that was killed may have left other files under this number.
        left = [file for file in self._files if indexes.sequence_of(file) >= sequence]
        steps = (step_for(CHANGES, file, None) for file in self._wanted(changes, sequence))
        publisher, geo = self._publisher, self._snapshot.connection
        if not publisher.delete(left) or publisher.apply(steps, geo).has_failed:
            raise ServiceError("its files stay as they are until its change files are stored")

    def _wanted(self, changes: _Changes, sequence: int) -> Iterator[Wanted]:
        for table, changed in changes:
            code = table.theme.code
            for format in change_formats(table):
                if kinds := changed.kinds(FORMATS[format].needs_geometry):
                    name = f"{code}.{FORMATS[format].extension}"
                    key = indexes.file_key(self._state, sequence, name)
                    write = partial(self._write, table, format, kinds)
                    yield Wanted(key, (2, self._state), signature(sequence), write, code)

    def _write(
        self, table: ThemeTable, format: str, kinds: dict[str, str], path: Path
    ) -> WrittenObject:
        extract = Extract(self._snapshot, as_layer(table.layer, kinds), TRUE, keeps_undrawn=True)
        # A savepoint, so that a failed query leaves the snapshot usable.
        with self._snapshot.connection.transaction():
            FORMATS[format].write(extract, path)
        FORMATS[format].check(path, len(kinds))
        return WrittenObject(len(kinds), {"format": format})
