"""The one gate that every job passes before it writes.

It upgrades the pipeline's records and notices a restore. Behind it, no code asks which format it
meets, or whether the targets and the bucket are from the same moment.
"""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from datetime import datetime

from psycopg.sql import SQL, Identifier

from dsp_pipeline.config.settings import Settings
from dsp_pipeline.db.introspection import has_rows, table_exists
from dsp_pipeline.db.postgres import Connection, run, value
from dsp_pipeline.db.sql import fragment, statement
from dsp_pipeline.errors import NotLoadedError, RestoreError, ServiceError
from dsp_pipeline.portal import bookkeeping, pairing, takedowns, withdrawals
from dsp_pipeline.portal.databases import Databases
from dsp_pipeline.portal.pairing import Standing
from dsp_pipeline.storage.bucket import Bucket, open_bucket

LOST_WITHDRAWALS = (
    "The bucket has seen a withdrawal that neither target knows, so both were restored or "
    "replaced, and what was withdrawn since would be published again. Nothing is published for "
    "now. Compare `dsp withdraw --list` with your own records, repeat each missing withdrawal with "
    "`dsp withdraw`, and then run `dsp run --confirm-restore`."
)


def locked(databases: Databases, dsp: Connection) -> AbstractContextManager[None]:
    return databases.locks(dsp).holding("the gate")


def enter(
    databases: Databases,
    geo: Connection,
    dsp: Connection,
    bucket: Bucket | None,
    is_confirmed: bool = False,
) -> None:
    """After a restore, it records what the jobs have to mend."""
    bookkeeping.upgrade(databases, geo, dsp)
    if pairing.compare(geo, dsp, bucket).is_in_step:
        return
    with locked(databases, dsp):
        standing = pairing.compare(geo, dsp, bucket)
        if standing.has_lost_withdrawals and not is_confirmed:
            raise RestoreError(LOST_WITHDRAWALS)
        if standing.is_restored:
            remedy = "Every published object is checked."
            if standing.geo_is_behind or standing.dsp_is_behind:
                remedy = "Every table is read again, and every published object is checked."
            databases.progress.warn(f"{which_is_behind(standing)} {remedy}")
            _record_restore(geo, dsp, standing)
        withdrawals.synchronise(geo, dsp)
        if standing.geo_is_behind or standing.dsp_is_behind:
            pairing.advance_counter(geo, dsp)
        pairing.note_moment(geo, dsp, bucket, after=standing.marker)


def confirm_restore(databases: Databases) -> None:
    """The operator has been told what a restore has lost, and lets the jobs go on."""
    with databases.targets() as (geo, dsp):
        enter(databases, geo, dsp, open_bucket(databases.settings), is_confirmed=True)


def announce(databases: Databases, geo: Connection, dsp: Connection, bucket: Bucket) -> None:
    """Has the targets and the bucket note this moment, so that an older backup is noticed."""
    with locked(databases, dsp):
        pairing.note_moment(geo, dsp, bucket)


def which_is_behind(standing: Standing) -> str:
    is_behind = {
        "geo-target": standing.geo_is_behind,
        "dsp-db": standing.dsp_is_behind,
        "the bucket": standing.bucket_is_behind,
    }
    behind = " and ".join(name for name in is_behind if is_behind[name])
    return (
        f"The targets and the bucket are not from the same moment: {behind} must have been "
        "restored or replaced."
    )


def _record_restore(geo: Connection, dsp: Connection, standing: Standing) -> None:
    if standing.geo_is_behind or standing.dsp_is_behind:
        parts = {"has_loaded": has_loaded(dsp), "has_lost_history": standing.geo_is_behind}
        run(geo, statement("portal/record_restore", **parts))
    with dsp.transaction():
        run(dsp, statement("portal/distrust_bucket"))
        if standing.dsp_is_behind or standing.bucket_is_behind:
            floor = standing.marker.highest_sequence if standing.marker else 0
            run(dsp, statement("portal/begin_new_series", floor=floor))
        if standing.bucket_is_behind and any(it.is_out for it in withdrawals.decisions(geo, dsp)):
            takedowns.request_everywhere(dsp)


def has_loaded(dsp: Connection) -> bool:
    """Says whether dsp-db has the checkpoint of any load."""
    marks = Identifier("dsp_pipeline", "mark")
    return table_exists(dsp, marks) and has_rows(dsp, marks)


def awaits_migration(geo: Connection) -> bool:
    """Says whether a target was restored, and has not yet been compared with the source."""
    query = SQL("SELECT EXISTS (SELECT FROM dsp_pipeline.restore WHERE mended_at IS NULL)")
    return bool(value(geo, query))


def require_mended(geo: Connection) -> None:
    if awaits_migration(geo):
        raise NotLoadedError(
            "A target was restored, and may have rows that are old or withdrawn. Nothing is made "
            "from it until the migration has run for the whole country: run `dsp run`."
        )


@contextmanager
def migrated_geo_target(databases: Databases) -> Iterator[Connection]:
    """Opens geo-target for a command that reads the journal, the versions or the rejects."""
    with databases.targets() as (geo, dsp):
        bookkeeping.require_records(geo, dsp)
        require_mended(geo)
        standing = pairing.compare(geo, dsp, reachable_bucket(databases.settings))
        if standing.geo_is_behind:
            raise NotLoadedError(f"{which_is_behind(standing)} Run `dsp run` first.")
        yield geo


def reachable_bucket(settings: Settings) -> Bucket | None:
    """Work that needs no bucket goes on while it is down. The gate sees it when it is back."""
    try:
        return open_bucket(settings) if settings.dsp.object_storage else None
    except ServiceError:
        return None


def must_reread(geo: Connection) -> bool:
    query = SQL("SELECT EXISTS (SELECT FROM dsp_pipeline.restore WHERE NOT is_rereading)")
    return bool(value(geo, query))


def note_rereading(geo: Connection) -> None:
    geo.execute("UPDATE dsp_pipeline.restore SET is_rereading = true WHERE NOT is_rereading")


def note_mended(geo: Connection) -> None:
    mend = "UPDATE dsp_pipeline.restore SET mended_at = now() WHERE is_rereading AND {}"
    run(geo, fragment(mend, SQL("mended_at IS NULL")))


def lost_period(geo: Connection, time: datetime) -> tuple[datetime, datetime] | None:
    """Gives the period around this time whose history a restore has lost, if there is one."""
    row = run(geo, statement("portal/select_lost_period", time=time)).fetchone()
    return (row.lost_after, row.until) if row else None


def may_have_forgotten_objects(dsp: Connection) -> bool:
    return bool(value(dsp, SQL("SELECT may_have_forgotten FROM dsp_pipeline.pairing")))


def awaits_downloads(dsp: Connection) -> bool:
    """Says whether some territory has not been compared with the bucket since a restore."""
    unchecked = SQL(
        "SELECT EXISTS (SELECT FROM dsp_pipeline.published_territory WHERE signature = '')"
    )
    return may_have_forgotten_objects(dsp) and bool(value(dsp, unchecked))


def note_no_forgotten_objects(dsp: Connection) -> None:
    dsp.execute(
        "UPDATE dsp_pipeline.pairing SET may_have_forgotten = false WHERE may_have_forgotten"
    )
