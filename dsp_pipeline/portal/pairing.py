"""Tells whether the two targets and the bucket are from the same moment.

The migration keeps a counter in step on the targets. Whoever writes to the bucket has all three
note the time. Both are written in such an order that a crash does not look like a restore.
"""

from dataclasses import dataclass
from datetime import UTC, datetime

from psycopg.sql import SQL

from dsp_pipeline.db.postgres import Connection, one, run, value
from dsp_pipeline.db.sql import fragment, statement
from dsp_pipeline.portal import marker as markers
from dsp_pipeline.portal import withdrawals
from dsp_pipeline.portal.marker import Marker
from dsp_pipeline.storage.bucket import Bucket

_PAIRING = SQL("TABLE dsp_pipeline.pairing")
_NEVER = datetime.fromtimestamp(0, UTC)


def advance_counter(geo: Connection, dsp: Connection) -> None:
    """Call before one target records that the other has something.

    A crash between any two of these commits leaves the pair agreeing. A backup of either target
    from before them does not agree with the other.
    """
    widen = "UPDATE dsp_pipeline.pairing SET high = greatest(high, {}) + 1 RETURNING high"
    counter = value(dsp, fragment(widen, one(geo, _PAIRING).counter))
    run(geo, fragment("UPDATE dsp_pipeline.pairing SET counter = {}", counter))
    run(dsp, fragment("UPDATE dsp_pipeline.pairing SET low = {}", counter))


def note_moment(
    geo: Connection, dsp: Connection, bucket: Bucket | None, after: Marker | None = None
) -> None:
    """Needs the gate's lock. The moment is later than any noted before, whatever the clock says."""
    latest = max(one(geo, _PAIRING).announced, after.moment if after else _NEVER)
    moment, highest_sequence = one(dsp, statement("portal/begin_moment", after=latest))
    run(geo, fragment("UPDATE dsp_pipeline.pairing SET announced = {}", moment))
    if bucket:
        markers.write(bucket, moment, highest_sequence, withdrawals.receipts(geo, dsp)[-1])
        run(dsp, fragment("UPDATE dsp_pipeline.pairing SET marked = {}", moment))


@dataclass(frozen=True)
class Standing:
    """Says which of the three is from an earlier moment than another."""

    geo_is_behind: bool
    dsp_is_behind: bool
    bucket_is_behind: bool
    #: The bucket has seen a withdrawal that neither target knows.
    has_lost_withdrawals: bool
    #: A withdrawal is not yet known to all three, as after a crash.
    has_unshared_withdrawals: bool
    marker: Marker | None

    @property
    def is_restored(self) -> bool:
        return self.geo_is_behind or self.dsp_is_behind or self.bucket_is_behind

    @property
    def is_in_step(self) -> bool:
        return not (self.is_restored or self.has_lost_withdrawals or self.has_unshared_withdrawals)


def compare(geo: Connection, dsp: Connection, bucket: Bucket | None) -> Standing:
    """It needs no lock: what is written last is read first, so other runs look like no restore."""
    before, decided_on_dsp = one(dsp, _PAIRING), withdrawals.read(dsp)
    marker = markers.read(bucket) if bucket else None
    on_geo, decided_on_geo = one(geo, _PAIRING), withdrawals.read(geo)
    after, receipts = one(dsp, _PAIRING), withdrawals.receipts(geo, dsp)
    marked = marker.moment if marker else _NEVER
    geo_lacks_decisions = not set(withdrawals.latest(decided_on_geo, decided_on_dsp)).issubset(
        decided_on_geo
    )
    is_marked = marker.is_proved_by(receipts[-1:]) if marker else len(receipts) == 1
    return Standing(
        geo_is_behind=on_geo.counter < before.low
        or on_geo.announced < max(marked, before.marked)
        or geo_lacks_decisions,
        dsp_is_behind=after.high < on_geo.counter
        or after.announced < max(marked, on_geo.announced),
        bucket_is_behind=bucket is not None and marked < before.marked,
        has_lost_withdrawals=marker is not None and not marker.is_proved_by(receipts),
        has_unshared_withdrawals=set(decided_on_geo) != set(decided_on_dsp)
        or (bucket is not None and not is_marked),
        marker=marker,
    )
