"""Finds the catalogue's objects that are gone, or that something else has written."""

from dsp_pipeline.db.postgres import run
from dsp_pipeline.db.sql import TRUE, statement
from dsp_pipeline.publishing import records
from dsp_pipeline.publishing.catalogue import keys, objects, versions
from dsp_pipeline.publishing.catalogue.export import LAYOUT_VERSION
from dsp_pipeline.publishing.catalogue.objects import Owner
from dsp_pipeline.publishing.session import Session
from dsp_pipeline.storage.bucket import Stored

#: Listing all objects takes long, so each tick of the sensor checks so many, in turn.
_SAMPLE = 200


def listing(session: Session) -> dict[str, Stored]:
    bucket = session.bucket
    found = {key: it for folder in keys.FOLDERS for key, it in bucket.list(folder)}
    return found | {key: it for key in keys.AT_THE_TOP if (it := bucket.head(key))}


def sample_is_damaged(session: Session, turn: int) -> bool:
    """Looks at some keys that lie side by side."""
    window = statement("publishing/is_in_sample", turn=turn, size=_SAMPLE)
    sample, found = objects.read(session.dsp, window), dict[str, Stored | None]()
    for folder in keys.FOLDERS:
        if its := sorted(key for key in sample if key.startswith(folder)):
            # A listing begins after the key that it is given.
            found |= session.bucket.list_range(its[0][:-1], its[-1], len(its))
    found |= {key: session.bucket.head(key) for key in keys.AT_THE_TOP if key in sample}
    return any(it.source_digest and found.get(key) != it.stored for key, it in sample.items())


def mark_damaged(session: Session, read_back: set[Owner]) -> list[str]:
    """Has them written again, and gives the keys that are in our shape but have no record.

    The objects of `read_back` are downloaded, since an ETag may not show damage.
    """
    before = objects.read(session.dsp, TRUE)
    found = listing(session)
    # Only a record that has stood still can be compared with the listing.
    after = objects.read(session.dsp, TRUE)
    damaged = [
        key
        for key, it in before.items()
        if it.source_digest
        and it == after.get(key)
        and (
            found.get(key) != it.stored
            or (it.owner in read_back and session.bucket.sha256(key) != it.sha256)
        )
    ]
    if damaged:
        objects.mark_missing(session.dsp, damaged)
        versions.forget(session)
    return [
        key for key in found if key not in before and key not in after and keys.has_our_shape(key)
    ]


def make_incomplete_pending(session: Session) -> None:
    """Such as every territory, when the catalogue is turned on."""
    query = statement("publishing/select_unexported", layout_version=LAYOUT_VERSION)
    if incomplete := {(level, id) for level, id in run(session.dsp, query)}:
        territories = records.read_territories(session.dsp)
        lacking = [t for t in territories if (t.level, t.id) in incomplete and not t.flagged]
        records.distrust(session.dsp, lacking)
