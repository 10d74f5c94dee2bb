"""Puts the bucket's plan into the words of `dsp verify`."""

from dsp_pipeline.errors import ConfigError
from dsp_pipeline.portal import gate, pairing, takedowns
from dsp_pipeline.portal.differences import Differences
from dsp_pipeline.publishing import compare, pending
from dsp_pipeline.publishing.audit import FORGOTTEN
from dsp_pipeline.publishing.outputs.change_files.index import CHANGES
from dsp_pipeline.publishing.plan import Kind, PlanStep
from dsp_pipeline.publishing.report import DOWNLOADS
from dsp_pipeline.publishing.session import Session

BUCKET = "bucket"
#: Where a difference is that concerns the targets and the bucket together.
INSTALLATION = "installation"
RESTORED, LOST_WITHDRAWALS = "restored", "lost withdrawals"


def verify_bucket(session: Session, found: Differences, deep: bool) -> int:
    """Adds to `found`, and counts the objects. `deep` downloads each of them."""
    if session.themes.problems:
        raise ConfigError(*session.themes.problems)
    standing = pairing.compare(session.geo, session.dsp, session.bucket)
    if standing.has_lost_withdrawals:
        found.add(INSTALLATION, "", None, LOST_WITHDRAWALS, "the bucket has seen more")
    elif standing.is_restored or gate.awaits_migration(session.geo):
        found.add(INSTALLATION, "", None, RESTORED, "its parts are from different moments")
    if takedowns.read(session.dsp):
        found.add(BUCKET, "", None, "may hold something withdrawn", "a takedown is unfinished")
    objects = 0
    for step, territory in compare.whole_plan(session, deep):
        if step.entry and step.entry.is_stored:
            objects += 1
        if step.kind == Kind.RIGHT:
            continue
        if territory:
            kind = str(step.kind)
            if pending.is_pending(session, territory):
                kind += " (pending)"
            found.add(BUCKET, _label(step), territory.state, kind, step.key)
        else:
            kind = FORGOTTEN if step.output == FORGOTTEN else str(step.kind)
            found.add(BUCKET, "", None, kind, step.key)
    return objects


def _label(step: PlanStep) -> str:
    """Gives a download's theme, or else the name of its output."""
    if step.output == DOWNLOADS:
        described = step.wanted or step.entry
        return (described and described.theme) or DOWNLOADS
    return "change files" if step.output == CHANGES else step.output
