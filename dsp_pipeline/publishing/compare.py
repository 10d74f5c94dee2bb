"""Compares the bucket with what the outputs want, and writes nothing.

It makes the plan that a run would apply, for `dsp verify` and `dsp run --dry-run` to print.
"""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from dsp_pipeline.portal import gate
from dsp_pipeline.publishing import audit, cleanup, documents, pending
from dsp_pipeline.publishing.contents import ContentsCache
from dsp_pipeline.publishing.keys import COUNTRY, NO_STATE, Owner, Territory, by_state
from dsp_pipeline.publishing.ledger import Entries, Ledger
from dsp_pipeline.publishing.output import DocumentOutput, Groups
from dsp_pipeline.publishing.plan import Kind, PlanStep, removal, step_for
from dsp_pipeline.publishing.published import Published
from dsp_pipeline.publishing.rows import StateRows
from dsp_pipeline.publishing.session import Session
from dsp_pipeline.publishing.state_plan import StatePlan
from dsp_pipeline.runtime.scratch import scratch
from dsp_pipeline.storage.bucket import sha256_of


class PlannedStep(NamedTuple):
    step: PlanStep
    #: The territory from whose rows its object is made. It is None for documents and orphans.
    territory: Territory | None = None


def audited(session: Session, deep: bool = False) -> Session:
    """Gives a session whose ledger takes in what the bucket really holds."""
    findings = audit.survey(session, [], of_country=True, deep=deep)
    for among in by_state(pending.all_territories(session)).values():
        findings |= audit.survey(session, among, deep=deep)
    return replace(session, ledger=Ledger(session.dsp, findings))


def whole_plan(session: Session, deep: bool) -> Iterator[PlannedStep]:
    """Yields a step for every object that is wanted or stored, whether or not it is right."""
    session = audited(session, deep)
    yield from plan_of_rows(session, pending.all_territories(session))
    yield from map(PlannedStep, plan_of_documents(session))
    yield from map(PlannedStep, plan_of_removals(session, deep))


def plan_of_rows(session: Session, territories: list[Territory]) -> Iterator[PlannedStep]:
    for among in by_state(territories).values():
        with session.snapshot() as snapshot:
            state_plan = StatePlan(StateRows(session, snapshot, among, ContentsCache()))
            for territory in among:
                for output in state_plan.outputs(territory):
                    for step in state_plan.steps(territory, output):
                        yield PlannedStep(step, territory)


def plan_of_documents(session: Session) -> Iterator[PlanStep]:
    # A run mends a damaged object before it makes the documents, so links to that object stay.
    findings = session.ledger.findings
    published, outputs = documents.open_outputs(replace(session, ledger=Ledger(session.dsp)))
    states = [t.id for t in published.territories.values() if t.level == 2]
    with scratch(session.settings.geo_file_generation.staging_dir, session.progress) as folder:
        path = folder / "document"
        for state in [*states, NO_STATE]:
            published.turn_to(state)
            owners = published.owners_in(state)
            for output in outputs:
                yield from _compare(
                    published, output, output.of_state(state), owners, findings, path
                )
        for output in outputs:
            yield from _compare(published, output, output.of_country(), [COUNTRY], findings, path)


def _compare(
    published: Published,
    output: DocumentOutput,
    groups: Groups,
    owners: list[Owner],
    findings: Entries,
    path: Path,
) -> Iterator[PlanStep]:
    """A document is made again and judged by its bytes, which proves more than its digest."""
    # A document that comes twice is right as it comes last.
    wanted = {document.key: document for group in groups for document in group}
    for key, document in wanted.items():
        step = step_for(output.name, document, findings.get(key) or published.entries.get(key))
        if step.entry and step.kind in (Kind.RIGHT, Kind.STALE):
            document.write(path)
            is_same = sha256_of(path) == step.entry.sha256
            step = step._replace(kind=Kind.RIGHT if is_same else Kind.STALE)
        yield step
    yield from map(removal, documents.left_over(published, output, owners, wanted))


def plan_of_removals(session: Session, deep: bool = False) -> Iterator[PlanStep]:
    """Yields the objects that belong to no output or territory."""
    extra = list(session.ledger.read(documents.unwanted(session)).values())
    if session.settings.geo_file_generation.orphan_cleanup_enabled:
        listed = cleanup.list_downloads(session.bucket)
        extra += cleanup.find_orphans(session, pending.all_territories(session), listed).entries
    if deep or gate.may_have_forgotten_objects(session.dsp):
        extra += audit.forgotten(session)
    return map(removal, sorted(extra, key=lambda entry: entry.key))
