"""Brings the documents that describe the bucket in line with the ledger.

The country's missing documents come first, since the states' link to them. Then come the documents
of each state that has changed, and the country's. What nothing wants or links to is deleted last.
"""

from collections.abc import Collection, Iterable, Iterator
from functools import partial

from psycopg.sql import Composable, Identifier

from dsp_pipeline.db.postgres import run
from dsp_pipeline.db.sql import fragment, statement
from dsp_pipeline.portal import signatures
from dsp_pipeline.portal.signatures import signature
from dsp_pipeline.publishing import ledger, outputs, pending, places
from dsp_pipeline.publishing.apply import Publisher
from dsp_pipeline.publishing.keys import COUNTRY, NO_STATE, Owner
from dsp_pipeline.publishing.ledger import Entry
from dsp_pipeline.publishing.output import WITHDRAWALS, DocumentOutput, Groups
from dsp_pipeline.publishing.plan import Kind, step_for
from dsp_pipeline.publishing.published import Published
from dsp_pipeline.publishing.report import DOWNLOADS
from dsp_pipeline.publishing.session import Session

#: The subject of the signature of all documents. Each state's have one of their own too.
_SUBJECT = "documents"
_LOCK = "the manifest and the catalogue"
#: So many are written to the disk before their uploads are waited for.
_AT_ONCE = 200


def open_outputs(session: Session) -> tuple[Published, list[DocumentOutput]]:
    names = [output.name for output in outputs.turned_on(session.settings)]
    published = Published(session, names, partial(pending.is_pending, session))
    return published, [output(published) for output in outputs.of_documents(session.settings)]


def unwanted(session: Session) -> Composable:
    """Gives the condition that an entry's output is off, or its territory is gone.

    The downloads of a territory that is gone are left to the cleanup, which has a guard.
    """
    is_on = ledger.of_outputs(output.name for output in outputs.turned_on(session.settings))
    is_ownerless = statement("publishing/is_ownerless", id=Identifier("territory_id"))
    return fragment("(NOT {} OR (output <> {} AND {}))", is_on, DOWNLOADS, is_ownerless)


def _in_need_of_repair(session: Session) -> Composable:
    names = [output.name for output in outputs.of_documents(session.settings)]
    return fragment("({} AND ({} OR NOT has_headers))", ledger.of_outputs(names), ledger.NOT_INTACT)


def _versions(session: Session) -> dict[str, str]:
    """Gives for each state a digest of all that its documents are made from."""
    settings = session.settings
    shared = signature([(it.name, it.depends_on(session)) for it in outputs.of_documents(settings)])
    of_rows = [output.name for output in outputs.of_rows(settings)]
    rows = run(session.dsp, statement("publishing/select_versions", outputs=of_rows))
    return {state: signature(shared, version) for state, version in rows}


def are_due(session: Session) -> bool:
    version = signature(_versions(session), places.statistics_computed_at(session))
    if not signatures.is_saved(session.dsp, _SUBJECT, version):
        return True
    has_any = session.ledger.has_any
    return has_any(_in_need_of_repair(session)) or has_any(unwanted(session))


def force_rebuild(session: Session) -> None:
    """Has every document made again. Only those that then differ are uploaded."""
    names = [output.name for output in outputs.of_documents(session.settings)]
    update = "UPDATE {} SET digest = 'distrusted' WHERE digest <> '' AND {}"
    run(session.dsp, fragment(update, ledger.TABLE, ledger.of_outputs(names)))
    forget = "DELETE FROM dsp_pipeline.signature WHERE starts_with(subject, {})"
    run(session.dsp, fragment(forget, _SUBJECT))


def update(publisher: Publisher) -> None:
    session = publisher.session
    if are_due(session):
        with session.lock(_LOCK):
            _Update(publisher).run()


def take_down(publisher: Publisher) -> None:
    """Deletes the documents that name properties, and were made before the latest withdrawal."""
    session = publisher.session
    with session.lock(_LOCK):
        version = places.withdrawals_version(session)
        outdated = session.ledger.read(fragment("details ->> {} <> {}", WITHDRAWALS, version))
        publisher.take_down(outdated.values())


class _Update:
    def __init__(self, publisher: Publisher) -> None:
        self._publisher, session = publisher, publisher.session
        self._session = session
        self._unwanted = list(session.ledger.read(unwanted(session)).values())
        if self._unwanted:
            pending.distrust_those_with_other_settings(session)
        for output in outputs.ALL:
            output.forget_removed(session)
        # Versions are read before the records, so a change after this leaves the documents due.
        self._versions = _versions(session)
        self._published, self._outputs = open_outputs(session)
        self._version = signature(self._versions, self._published.statistics_computed_at)

    def run(self) -> None:
        session, dsp = self._session, self._session.dsp
        due = self._due_states()
        for subject in [_SUBJECT, *map(_subject_of, due)]:
            signatures.save(dsp, subject, "being written")
        written = self._write_states(due) if self._write_missing_of_country() else []
        of_country = ((output, output.of_country()) for output in self._outputs)
        is_linked = self._write_all(of_country, [COUNTRY]) and len(written) == len(due)
        if is_linked and self._publisher.delete(self._unwanted):
            for state in written:
                signatures.save(dsp, _subject_of(state), due[state])
            signatures.save(dsp, _SUBJECT, self._version)
        elif not is_linked:
            # A dead link does less harm than rows that should no longer be public.
            self._publisher.delete(session.ledger.read(unwanted(session)).values())

    def _due_states(self) -> dict[str, str]:
        """Gives the version of each state whose documents may differ from what is wanted."""
        session, published = self._session, self._published
        states = {t.id for t in published.territories.values() if t.level == 2} | {NO_STATE}
        damaged = {it.owner for it in session.ledger.read(_in_need_of_repair(session)).values()}
        due = {}
        for state in sorted(states.intersection(self._versions)):
            owners = published.owners_in(state)
            version = signature(
                self._versions[state],
                list(map(published.statistics.get, owners)),
                published.screening_version_of(state),
            )
            is_saved = signatures.is_saved(session.dsp, _subject_of(state), version)
            if not is_saved or damaged.intersection(owners):
                due[state] = version
        return due

    def _write_missing_of_country(self) -> bool:
        return all(
            self._write(output, output.of_country(), only_missing=True) is not None
            for output in self._outputs
        )

    def _write_states(self, due: Collection[str]) -> list[str]:
        """Gives the states whose documents have all been stored."""
        written = []
        for done, state in enumerate(due, 1):
            self._published.turn_to(state)
            of_state = ((output, output.of_state(state)) for output in self._outputs)
            if self._write_all(of_state, self._published.owners_in(state)):
                written.append(state)
            self._session.progress.advance("the documents", done, len(due))
        return written

    def _write_all(
        self, by_output: Iterable[tuple[DocumentOutput, Groups]], owners: list[Owner]
    ) -> bool:
        """Says whether all were stored. It sets aside what these owners no longer have."""
        for output, groups in by_output:
            wanted = self._write(output, groups)
            if wanted is None:
                return False
            for entry in list(left_over(self._published, output, owners, wanted)):
                self._unwanted.append(self._published.entries.pop(entry.key))
                self._published.leaving.add(entry.key)
        return True

    def _write(
        self, output: DocumentOutput, groups: Groups, only_missing: bool = False
    ) -> set[str] | None:
        """Gives the wanted keys, or None if a group has failed, since later ones may link to it."""
        entries, keys = self._published.entries, set[str]()
        for group in groups:
            keys.update(wanted.key for wanted in group)
            steps = [step_for(output.name, wanted, entries.get(wanted.key)) for wanted in group]
            if only_missing:
                steps = [step for step in steps if step.kind == Kind.MISSING]
            starts = range(0, len(steps), _AT_ONCE)
            batches = [self._publisher.apply(steps[start : start + _AT_ONCE]) for start in starts]
            entries.update({entry.key: entry for batch in batches for entry in batch.saved})
            if any(batch.has_failed for batch in batches):
                return None
        return keys


def left_over(
    published: Published, output: DocumentOutput, owners: list[Owner], wanted: Collection[str]
) -> Iterator[Entry]:
    """Yields the documents that these owners have, and should not."""
    among = set(owners)
    for entry in published.entries.values():
        is_theirs = entry.output == output.name and entry.owner in among
        if is_theirs and entry.key not in wanted and not output.keeps(entry):
            yield entry


def _subject_of(state: str) -> str:
    return f"{_SUBJECT} of {state}"
