"""Compares the ledger with what the bucket really holds. Only the `record_` functions write."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby

from dsp_pipeline.publishing import keys, ledger, outputs, ownership, territories
from dsp_pipeline.publishing.keys import COUNTRY, Territory
from dsp_pipeline.publishing.ledger import DIFFERENT, MISSING, Entries, Entry
from dsp_pipeline.publishing.report import DOWNLOADS
from dsp_pipeline.publishing.session import Session
from dsp_pipeline.runtime.scratch import scratch
from dsp_pipeline.storage.bucket import Bucket, Stored, sha256_of

#: Stands for the output of an object that we wrote, but that the ledger has lost.
FORGOTTEN = "forgotten"


def survey(
    session: Session, among: list[Territory], of_country: bool = False, deep: bool = False
) -> Entries:
    """Gives the entries of these territories that the bucket contradicts, with their damage.

    `deep` downloads each object, since an ETag may not show damage.
    """
    owners = [territory.owner for territory in among]
    if of_country:
        owners.append(COUNTRY)
    entries = session.ledger.read(ledger.owned_by(owners))
    offered = {
        territory.key(format, theme): (territory, theme)
        for territory in among
        for format, theme in session.themes.files
        if territory.is_real
    }
    found = dict(_look_up(session.bucket, {*entries, *offered}))
    findings = {}
    for key, entry in entries.items():
        stored = found.get(key)
        if stored is None and entry.is_stored:
            # SeaweedFS can end a listing early, where deletes have left many empty folders.
            stored = session.bucket.head(key)
        if stored is None:
            if entry.is_stored:
                findings[key] = replace(entry, damage=MISSING)
        elif entry.is_intact and (
            stored != entry.stored or (deep and not _is_whole(session, entry))
        ):
            findings[key] = replace(entry, damage=DIFFERENT)
    # The portal serves whatever has a download's key, such as a file of the Java job.
    unknown = [key for key in offered if key in found and key not in entries]
    for key in set(unknown).difference(session.ledger.look_up(unknown)):
        territory, theme = offered[key]
        adopted = entry_for(key, DOWNLOADS, found[key], territory.owner)
        findings[key] = replace(adopted, theme=theme, damage=DIFFERENT)
    return findings


def entry_for(key: str, output: str, stored: Stored, owner: keys.Owner = COUNTRY) -> Entry:
    """Describes an object that has no entry in the ledger."""
    level, id = owner
    return Entry(key, output, level, id, bytes=stored.bytes, etag=stored.etag)


def _look_up(bucket: Bucket, wanted: Iterable[str]) -> Iterator[tuple[str, Stored]]:
    """Finds at least these keys, with one listing for those that lie side by side."""
    for _, in_folder in groupby(sorted(wanted), key=lambda key: key.split("/")[:2]):
        group = list(in_folder)
        # A listing begins after the key that it is given.
        yield from bucket.list_range(group[0][:-1], group[-1], len(group))


def _is_whole(session: Session, entry: Entry) -> bool:
    with scratch(session.settings.geo_file_generation.staging_dir, session.progress) as folder:
        path = folder / "object"
        with path.open("wb") as copy:
            session.bucket.download(entry.key, copy)
        its_outputs = [output for output in outputs.ALL if output.name == entry.output]
        return sha256_of(path) == entry.sha256 and all(
            output.is_whole(entry, path) for output in its_outputs
        )


def damaged(session: Session, among: list[Territory], findings: Entries) -> list[Territory]:
    """Gives the territories with an object that is damaged or unfinished, and that they make."""
    by_owner = {territory.owner: territory for territory in among}
    of_rows = {output.name: output for output in outputs.of_rows(session.settings)}
    found = {}
    for entry in (session.ledger.read(ledger.NOT_INTACT) | findings).values():
        territory, output = by_owner.get(entry.owner), of_rows.get(entry.output)
        if territory and output:
            fixed_keys = output.fixed_keys(session, territory)
            if not fixed_keys or entry.key in fixed_keys:
                found[territory.owner] = territory
    return list(found.values())


def record_damage(session: Session, findings: Entries) -> None:
    session.ledger.save_findings(list(findings.values()))


def record_as_pending(session: Session, among: list[Territory]) -> None:
    """Makes pending the territories whose objects the ledger has as damaged or unfinished."""
    territories.make_pending(session.dsp, damaged(session, among, {}))


def forgotten(session: Session) -> list[Entry]:
    """Finds the objects that carry our mark but have no entry, as after a restore of dsp-db."""
    bucket = session.bucket
    listed = {key: stored for prefix in outputs.prefixes() for key, stored in bucket.list(prefix)}
    # An entry is made before its upload, so the ledger is read after the listing.
    unknown = listed.keys() - set(session.ledger.keys())
    return [
        entry_for(key, FORGOTTEN, listed[key])
        for key in sorted(unknown)
        if not keys.prefix_of(key) and ownership.is_marked(key, bucket.metadata(key))
    ]
