"""Writes the documents whose inputs have changed, and then deletes those that nothing has."""

from collections.abc import Collection, Iterable
from concurrent.futures import Executor
from pathlib import Path

from psycopg.sql import Identifier

from dsp_pipeline.db.postgres import run
from dsp_pipeline.db.sql import fragment, statement
from dsp_pipeline.publishing.catalogue import country, keys, objects, versions
from dsp_pipeline.publishing.catalogue.documents import Document, DocumentInputs, Groups
from dsp_pipeline.publishing.catalogue.objects import COUNTRY, NewObject, Owner, Tally
from dsp_pipeline.publishing.catalogue.state import StateDocuments
from dsp_pipeline.publishing.session import Session
from dsp_pipeline.portal import signatures

_BATCH = 200


class DocumentUpdate:
    def __init__(
        self, session: Session, pool: Executor, folder: Path, tally: Tally
    ) -> None:
        self._session, self._pool, self._folder, self._tally = session, pool, folder, tally
        # Versions are read before the records: a change after this leaves the catalogue due.
        self._versions = versions.of_states(session)
        self._version = versions.of_all(session, self._versions)
        self._inputs = DocumentInputs(session)
        self._unwanted: objects.Recorded = {}

    def run(self) -> None:
        session, inputs, dsp = self._session, self._inputs, self._session.dsp
        due = self._due_states()
        for subject in versions.SUBJECT, *map(_subject, due):
            signatures.save(dsp, subject, "being written")
        for group in country.documents(inputs) if country.is_incomplete(inputs) else ():
            self._write(group)
        for done, id in enumerate(due, 1):
            state = StateDocuments(inputs, id)
            self._update(state.groups(), state.owners)
            session.progress.advance("the catalogue", done, len(due))
        self._update(country.documents(inputs), {COUNTRY})
        ownerless = statement("publishing/is_ownerless", id=Identifier("territory_id"))
        self._tally.removed += objects.delete(
            session, self._unwanted | objects.read(dsp, ownerless)
        )
        ownerless = statement("publishing/is_ownerless", id=Identifier("id"))
        run(dsp, fragment("DELETE FROM dsp_pipeline.catalogue_territory WHERE {}", ownerless))
        for id, version in due.items():
            signatures.save(dsp, _subject(id), version)
        signatures.save(dsp, versions.SUBJECT, self._version)

    def _due_states(self) -> dict[str, str]:
        inputs, dsp = self._inputs, self._session.dsp
        figures: dict[str, list[object]] = {id: [] for id in inputs.states}
        for owner, territory in inputs.territories.items():
            figures.get(territory.state or keys.NO_STATE, []).append(inputs.statistics.get(owner))
        wanted = {
            id: signatures.signature(version, figures[id], inputs.themes)
            for id, version in self._versions.items()
            if id in figures
        }
        return {
            id: it for id, it in wanted.items() if not signatures.is_saved(dsp, _subject(id), it)
        }

    def _update(self, groups: Groups, owners: Collection[Owner]) -> None:
        """What these owners no longer have is deleted in the end, when nothing links to it."""
        wanted, recorded = set[str](), self._inputs.recorded
        for group in groups:
            self._write(group)
            wanted.update(document.key for document in group)
        # A theme with a mistake in it keeps what it has.
        kept = tuple(
            keys.beside(keys.collection(it.code), "") for it in self._session.themes.broken
        )
        for key, record in list(recorded.items()):
            is_kept = record.is_exported or key in wanted or key.startswith(kept)
            if record.owner in owners and not is_kept:
                self._unwanted[key] = recorded.pop(key)

    def _write(self, group: Iterable[Document]) -> None:
        session, recorded = self._session, self._inputs.recorded
        stale = [
            document
            for document in group
            if document.key not in recorded
            or recorded[document.key].source_digest != document.source_digest
        ]
        for start in range(0, len(stale), _BATCH):
            new = []
            for number, (key, owner, digest, render) in enumerate(stale[start : start + _BATCH]):
                path = self._folder / f"document-{number}"
                path.write_bytes(render())
                new.append(NewObject(key, owner, False, digest, path))
            uploads = objects.start_uploads(session, self._pool, new, recorded)
            stored = [upload.result() for upload in uploads]
            run(session.dsp, objects.saving(stored))
            self._tally.add(stored, recorded)
            recorded |= {it.key: it for it in stored}


def _subject(state: str) -> str:
    return f"{versions.SUBJECT} of {state}"
