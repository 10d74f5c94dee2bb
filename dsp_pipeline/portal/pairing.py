"""Notices that one target was restored alone, by a counter that the two keep in step."""

from dsp_pipeline.db.postgres import Connection, one, run, value
from dsp_pipeline.db.sql import fragment


def _counter(geo: Connection) -> int:
    return int(value(geo, fragment("SELECT counter FROM dsp_pipeline.pairing")))


def advance_counter(geo: Connection, dsp: Connection) -> None:
    """Call before one target records that the other has something.

    A crash between any two of these commits leaves the pair agreeing. A backup of either target
    from before them does not agree with the other.
    """
    widen = "UPDATE dsp_pipeline.pairing SET high = greatest(high, {}) + 1 RETURNING high"
    counter = value(dsp, fragment(widen, _counter(geo)))
    run(geo, fragment("UPDATE dsp_pipeline.pairing SET counter = {}", counter))
    run(dsp, fragment("UPDATE dsp_pipeline.pairing SET low = {}", counter))


def targets_agree(geo: Connection, dsp: Connection) -> bool:
    low, high = one(dsp, fragment("SELECT low, high FROM dsp_pipeline.pairing"))
    return bool(low <= _counter(geo) <= high)
