"""A state's change files and their index."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from dsp_pipeline.config.settings import Settings
from dsp_pipeline.portal.signatures import signature
from dsp_pipeline.publishing import territories
from dsp_pipeline.publishing.apply import Publisher
from dsp_pipeline.publishing.keys import Territory
from dsp_pipeline.publishing.ledger import Entries
from dsp_pipeline.publishing.output import RowOutput
from dsp_pipeline.publishing.outputs.change_files import index as indexes
from dsp_pipeline.publishing.outputs.change_files.changed_rows import PublishedRows
from dsp_pipeline.publishing.outputs.change_files.numbering import NextSequence
from dsp_pipeline.publishing.plan import Wanted, as_stored, from_bytes
from dsp_pipeline.publishing.session import Session


class ChangeFiles(RowOutput):
    """Publishes the change files, with which a consumer keeps a copy of a state up to date."""

    name = indexes.CHANGES
    prefixes = ("changes/",)

    @classmethod
    def is_on(cls, settings: Settings) -> bool:
        return settings.pipeline.change_files

    @classmethod
    def covers(cls, territory: Territory) -> bool:
        return territory.level == 2 and territory.is_real

    @classmethod
    def forget_removed(cls, session: Session) -> None:
        closing = set(indexes.open_states(session.dsp))
        if closing and cls.is_on(session.settings):
            closing -= {t.id for t in territories.read_territories(session.dsp) if t.level == 2}
        for state in closing:
            indexes.close(session.dsp, state)

    def prepare(self, territory: Territory, publisher: Publisher) -> None:
        themes = []
        for table in self.session.themes.tables:
            held = self.rows.by_level_3(territory, table)
            digests = {id: contents.digest for id, contents in held.items() if contents.rows}
            themes.append(
                PublishedRows(self.rows.geo, self.session.dsp, territory.id, table, digests)
            )
        NextSequence(publisher, self.rows.snapshot, territory.id).advance(themes)

    def wanted(self, territory: Territory, entries: Entries) -> Iterator[Wanted]:
        dsp, state = self.session.dsp, territory.id
        index = indexes.read(dsp, state)
        # A withdrawal may have come since `prepare`.
        oldest = max(index.oldest_sequence, indexes.withdrawn_until(dsp).get(state, 0))
        index = replace(index, oldest_sequence=oldest)
        files = [
            file
            for file in indexes.change_files(entries.values())
            if oldest < indexes.sequence_of(file) <= index.sequence
        ]
        yield from map(as_stored, files)
        rows = {
            table.theme.code: self.rows.contents(territory, table).rows
            for table in self.session.themes.tables
        }
        digest = signature(index, rows, [(file.key, file.sha256) for file in files])
        write = from_bytes(partial(indexes.as_json, index, rows, files))
        yield Wanted(indexes.index_key(state), territory.owner, digest, write)
