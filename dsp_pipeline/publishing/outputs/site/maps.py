"""Writes the catalogue's objects that hold rows, from the snapshot of the downloads."""

import json
from collections.abc import Iterator, Mapping
from concurrent.futures import Executor, Future
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from psycopg.sql import SQL, Composable

from dsp_pipeline.db.postgres import Connection, run
from dsp_pipeline.db.snapshot import Snapshot
from dsp_pipeline.db.sql import fragment, statement, value_rows
from dsp_pipeline.publishing.catalogue import dataset, keys, map_scripts, objects
from dsp_pipeline.publishing.catalogue.objects import CatalogueObject, NewObject, Owner, Tally
from dsp_pipeline.publishing.places import Holding
from dsp_pipeline.publishing.contents import ContentsCache
from dsp_pipeline.publishing.session import Session
from dsp_pipeline.publishing.themes import ThemeTable, follows_links
from dsp_pipeline.portal.signatures import signature
from dsp_pipeline.portal.tables import PROPERTIES

#: Raise it when what is written here changes, so that every territory is exported again.
LAYOUT_VERSION = 1
_DAYS_OF_CHANGES = 30

#: The level 3 ids whose rows are each territory's.
Members = Mapping[Owner, list[str]]


@dataclass(frozen=True)
class Outline:
    path: str | None
    box: list[float] | None
    #: Of the border itself.
    digest: str | None


@dataclass(frozen=True)
class Uploading:
    owner: Owner
    uploads: list[Future[CatalogueObject]]
    unwanted: objects.Recorded


def read_outlines(geo: Connection, members: Members) -> dict[Owner, Outline]:
    query = statement("publishing/outputs/site/select_borders", among=objects.owned_by(members))
    return {(level, id): Outline(*rest) for level, id, *rest in run(geo, query)}


def map_digest(table: ThemeTable, contents_digest: str, border: Outline | None) -> str:
    return signature(LAYOUT_VERSION, table.signature, contents_digest, border and border.digest)


class CatalogueExport:
    def __init__(
        self,
        session: Session,
        snapshot: Snapshot,
        members: Members,
        contents: ContentsCache,
        pool: Executor,
        folder: Path,
    ) -> None:
        self._session, self._snapshot, self._geo = session, snapshot, snapshot.connection
        self._members, self._contents, self._pool = members, contents, pool
        self._paths = (folder / f"catalogue-{number}" for number in count())
        exported = fragment("is_exported AND {}", objects.owned_by(members))
        self._recorded: dict[Owner, objects.Recorded] = {owner: {} for owner in members}
        for key, record in objects.read(session.dsp, exported).items():
            self._recorded[record.owner][key] = record
        self._outlines = read_outlines(self._geo, members)
        self._changes = self._read_changes()

    def start(self, owner: Owner) -> Uploading:
        """A municipality's map, or a state's part of the national dataset."""
        wanted = dict(self._map(owner) if owner[0] == 3 else self._dataset(owner))
        new, recorded = list(filter(None, wanted.values())), self._recorded[owner]
        # A theme with a mistake in it keeps what it has, as it keeps its downloads.
        themes = self._session.themes
        wanted |= dict.fromkeys(keys.dataset_file(it.code, owner[1]) for it in themes.broken)
        if owner[0] == 3 and themes.broken and not themes.properties:
            wanted |= dict.fromkeys(recorded)
        uploads = objects.start_uploads(self._session, self._pool, new, recorded)
        return Uploading(owner, uploads, {k: it for k, it in recorded.items() if k not in wanted})

    def finish(self, work: Uploading, tally: Tally) -> None:
        dsp, recorded = self._session.dsp, self._recorded[work.owner]
        stored = [upload.result() for upload in work.uploads]
        saving = [objects.saving(stored)] if stored else []
        if outline := self._outlines.get(work.owner):
            changes = self._changes.get(work.owner, [])
            row = (
                *(*work.owner, LAYOUT_VERSION, outline.path, outline.box, json.dumps(changes)),
                max((str(day) for day, *_ in changes), default=None),
                json.dumps([it._asdict() for it in self._holdings(work.owner)]),
            )
            saving.append(statement("publishing/outputs/site/save_territory", row=value_rows([row])))
        # Sent together, they are one transaction and one round trip.
        run(dsp, SQL(";\n").join(saving))
        tally.add(stored, recorded)
        tally.removed += objects.delete(self._session, work.unwanted)

    def _holdings(self, owner: Owner) -> Iterator[Holding]:
        for table in self._session.themes.tables if owner[0] == 3 else ():
            if (held := self._contents.read(self._geo, table, [owner[1]])).rows:
                day = held.data_date.date().isoformat() if held.data_date else None
                yield Holding(
                    table.theme.code, held.rows, day, table.layer.crs.definition, held.extent
                )

    def _map(self, owner: Owner) -> Iterator[tuple[str, NewObject | None]]:
        """Each key that it should have, with its new object unless the stored one is right."""
        table, id, recorded = self._session.themes.properties, owner[1], self._recorded[owner]
        if not table or not (contents := self._contents.read(self._geo, table, [id])).rows:
            return
        digest = map_digest(table, table.file_digest(contents), self._outlines.get(owner))
        if {record.source_digest for record in recorded.values()} == {digest}:
            yield from dict.fromkeys(recorded).items()
            return
        # A savepoint, so that a failed query leaves the snapshot usable.
        with self._geo.transaction():
            for part, script in map_scripts.property_scripts(self._geo, table, id, contents.rows):
                key, path = keys.map_script(id, part), next(self._paths)
                path.write_bytes(script)
                yield key, NewObject(key, owner, True, digest, path, contents.rows)

    def _dataset(self, owner: Owner) -> Iterator[tuple[str, NewObject | None]]:
        geo, ids, cache = self._geo, self._members[owner], self._contents
        for table in self._session.themes.tables:
            key = keys.dataset_file(table.theme.code, owner[1])
            cache.presume(geo, table, ids)
            presumed = dataset.digest(table, {id: cache.latest(geo, table, id) for id in ids})
            if (before := self._recorded[owner].get(key)) and before.source_digest == presumed:
                yield key, None
            elif cache.presume(geo, table, ids).rows and cache.read(geo, table, ids).rows:
                held, path = {id: cache.latest(geo, table, id) for id in ids}, next(self._paths)
                with geo.transaction():
                    rows = dataset.write_dataset(self._snapshot, table, held, path)
                yield key, NewObject(key, owner, True, dataset.digest(table, held), path, rows)

    def _read_changes(self) -> dict[Owner, list[list[object]]]:
        """For each day and theme: the rows added, edited, removed, moved in and moved out."""
        pairs = [(*owner, id) for owner, ids in self._members.items() for id in ids]
        changes: dict[Owner, list[list[object]]] = {}
        for table in self._session.themes.tables:
            if pairs and follows_links(table.theme):
                query = statement(
                    "publishing/outputs/site/count_changes",
                    members=value_rows(pairs),
                    level_3=_level_3_of_parent(table),
                    table_name=table.theme.table,
                    days=_DAYS_OF_CHANGES,
                )
                for level, id, day, *counts in run(self._geo, query):
                    changes.setdefault((level, id), []).append([day, table.theme.code, *counts])
        return changes


def _level_3_of_parent(table: ThemeTable) -> Composable:
    if table.theme.table == PROPERTIES:
        return SQL("parent")
    return statement("publishing/outputs/site/level_3_of_property")
