"""Removes the objects that no territory, theme and format would produce."""

from collections import Counter
from collections.abc import Iterable

from dsp_pipeline.config.settings import PipelineSettings
from dsp_pipeline.db.postgres import run, stream_ids, value
from dsp_pipeline.db.sql import fragment, statement
from dsp_pipeline.publishing import keys, records
from dsp_pipeline.publishing.keys import Territory
from dsp_pipeline.publishing.session import Session
from dsp_pipeline.errors import GuardError
from dsp_pipeline.portal import signatures


def _signature(session: Session, territories: list[Territory]) -> str:
    recorded = "SELECT sum(hashtextextended(key, 0)) FROM dsp_pipeline.published_file"
    stems, offered = [t.stem for t in territories], sorted(session.themes.files)
    return signatures.signature(value(session.dsp, fragment(recorded)), stems, offered)


def is_due(session: Session, territories: list[Territory]) -> bool:
    """Whether a recorded file may have become an orphan since the last cleanup."""
    return not signatures.is_saved(session.dsp, "cleanup", _signature(session, territories))


def _classify(session: Session, listed: Iterable[str]) -> tuple[list[str], int, int]:
    """The orphans among these keys and the recorded ones; how many of them have lost their
    territory; and how many keys are no orphans."""
    stems = {territory.stem for territory in records.read_territories(session.dsp)}
    recorded = stream_ids(session.dsp, fragment("SELECT key FROM dsp_pipeline.published_file"))
    known = {*listed, *recorded}
    homeless = {key for key in known if keys.stem_of(key) not in stems}
    orphans = sorted(key for key in known if key in homeless or not session.is_offered(key))
    return orphans, len(homeless), len(known) - len(homeless)


def objection(limits: PipelineSettings, homeless: int, housed: int) -> str | None:
    """Takes the number of files that have lost their territory, and of the others."""
    if homeless <= max(housed, limits.max_delete_rows if housed else 0):
        return None
    return (
        f"Cleanup would delete {homeless:,} of {homeless + housed:,} files, whose "
        "territories dsp-db does not have, so it deleted none. Check "
        "spring.datasource.target, or run `dsp run downloads --confirm-deletes`."
    )


def remove_unkept_statistics(session: Session) -> None:
    """Once the statistics are off, nothing keeps their files true."""
    dsp = session.dsp
    if not session.settings.pipeline.statistics and signatures.is_saved(dsp, "statistics", "on"):
        for key in keys.STATISTICS.values():
            session.bucket.delete(key)
        signatures.save(dsp, "statistics", "off")


def clean_up(session: Session, listed: Iterable[str], confirmed: bool) -> Counter[str]:
    """Takes keys that were listed earlier, so that none is newer than the names read here."""
    with session.lock("the bucket's cleanup"):
        territories = records.read_territories(session.dsp)
        examined = _signature(session, territories)
        orphans, homeless, housed = _classify(session, listed)
        if not confirmed and (why := objection(session.settings.pipeline, homeless, housed)):
            raise GuardError(why)
        if orphans:
            # What is an orphan here may be a file of the themes that they were exported with.
            records.distrust(
                session.dsp, [t for t in territories if t.signature != session.signature(t)]
            )
        for key in orphans:
            session.bucket.delete(key)
            records.forget_files(session.dsp, [key])
        run(session.dsp, statement("publishing/forget_territories"))
        if orphans:
            # Deleting has changed the signature, and so may another run have.
            examined = _signature(session, territories)
        if not (orphans and _classify(session, [])[0]):
            signatures.save(session.dsp, "cleanup", examined)
    return Counter(key.partition("/")[0] for key in orphans)
