"""Removes the downloads that no territory, theme and format would produce, as the Java job does.

This alone deletes objects that the pipeline may not have written: those with a download's key.
"""

from dataclasses import dataclass

from dsp_pipeline.config.settings import PipelineSettings
from dsp_pipeline.db.postgres import run, value
from dsp_pipeline.db.sql import fragment, statement
from dsp_pipeline.formats import FORMATS
from dsp_pipeline.portal import signatures
from dsp_pipeline.publishing import audit, keys, ledger, pending, territories
from dsp_pipeline.publishing.apply import Publisher
from dsp_pipeline.publishing.keys import Territory
from dsp_pipeline.publishing.ledger import Entry
from dsp_pipeline.publishing.report import DOWNLOADS
from dsp_pipeline.publishing.session import Session
from dsp_pipeline.storage.bucket import Bucket, Stored


@dataclass(frozen=True)
class Orphans:
    entries: list[Entry]
    #: How many of them have lost their territory.
    without_territory: int
    #: How many downloads have a territory, orphans or not.
    with_territory: int

    def objection(self, limits: PipelineSettings) -> str | None:
        allowed = max(self.with_territory, limits.max_delete_rows) if self.with_territory else 0
        if self.without_territory <= allowed:
            return None
        total = self.without_territory + self.with_territory
        return (
            f"Cleanup would delete {self.without_territory:,} of {total:,} files, whose "
            "territories dsp-db does not have, so it deleted none. Check "
            "spring.datasource.target, or run `dsp run downloads --confirm-deletes`."
        )


def list_downloads(bucket: Bucket, state: Territory | None = None) -> dict[str, Stored]:
    """Lists whatever has a download's key, in the whole bucket or under one state's name."""
    starts = [""]
    if state:
        starts = [f"{state.key_prefix}_", f"{state.key_prefix}_".replace("level-2/", "level-3/", 1)]
    listings = [bucket.list(f"{format}/{start}") for format in FORMATS for start in starts]
    return {key: stored for listing in listings for key, stored in listing if keys.prefix_of(key)}


def find_orphans(session: Session, among: list[Territory], listed: dict[str, Stored]) -> Orphans:
    """`listed` must have been read before the territories, so that no key is newer than they."""
    prefixes = {territory.key_prefix for territory in among}
    known = {*listed, *session.ledger.keys(ledger.of_outputs([DOWNLOADS]))}
    without_territory = {key for key in known if keys.prefix_of(key) not in prefixes}
    orphans = [key for key in known if key in without_territory or not _is_offered(session, key)]
    entries = {
        key: audit.entry_for(key, DOWNLOADS, listed[key]) for key in orphans if key in listed
    }
    entries |= session.ledger.look_up(orphans)
    with_territory = len(known) - len(without_territory)
    return Orphans(list(entries.values()), len(without_territory), with_territory)


def _is_offered(session: Session, key: str) -> bool:
    """Says whether an enabled theme has this key's format and code."""
    format, key_prefix = key.partition("/")[0], keys.prefix_of(key)
    code = key.removeprefix(f"{format}/{key_prefix}_").rpartition(".")[0]
    return (format, code) in session.themes.files


def _signature(session: Session, among: list[Territory]) -> str:
    total = "SELECT sum(hashtextextended(key, 0)) FROM {} WHERE output = {}"
    recorded = value(session.dsp, fragment(total, ledger.TABLE, DOWNLOADS))
    return signatures.signature(
        recorded, [t.key_prefix for t in among], sorted(session.themes.files)
    )


def is_due(session: Session) -> bool:
    """Says whether a download in the ledger may have become an orphan since the last cleanup."""
    now = _signature(session, territories.read_territories(session.dsp))
    return not signatures.is_saved(session.dsp, "cleanup", now)


def clean_up(publisher: Publisher, listed: dict[str, Stored], confirmed: bool) -> None:
    session = publisher.session
    with session.lock("the bucket's cleanup"):
        among = territories.read_territories(session.dsp)
        examined = _signature(session, among)
        orphans = find_orphans(session, among, listed)
        objection = orphans.objection(session.settings.pipeline)
        if objection and not confirmed:
            publisher.report.failures.append(objection)
            return
        if orphans.entries:
            # What is an orphan here may be a file of the themes that they were exported with.
            pending.distrust_those_with_other_settings(session)
            publisher.delete(orphans.entries)
            # Deleting has changed the signature, and so may another run have.
            examined = _signature(session, among)
            orphans = find_orphans(session, among, {})
        run(session.dsp, statement("publishing/forget_territories"))
        if not orphans.entries:
            signatures.save(session.dsp, "cleanup", examined)
