"""One run's hold on the targets and the bucket."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass

from psycopg.sql import SQL, Identifier

from dsp_pipeline.config.settings import Settings
from dsp_pipeline.db.introspection import table_exists
from dsp_pipeline.db.postgres import Connection, first_line
from dsp_pipeline.db.snapshot import Snapshot, open_snapshot
from dsp_pipeline.errors import NotLoadedError, OutdatedError, ServiceError
from dsp_pipeline.portal import bookkeeping, gate, territories
from dsp_pipeline.portal.databases import Databases
from dsp_pipeline.portal.tables import ON_BOTH_TARGETS, dsp_table
from dsp_pipeline.publishing.ledger import Ledger
from dsp_pipeline.publishing.themes import Themes, read_theme_tables
from dsp_pipeline.runtime.progress import Progress
from dsp_pipeline.storage.bucket import STORAGE_ERRORS, Bucket, open_bucket


@dataclass(frozen=True)
class Session:
    settings: Settings
    progress: Progress
    databases: Databases
    dsp: Connection
    geo: Connection
    bucket: Bucket
    themes: Themes
    ledger: Ledger

    def lock(self, name: str) -> AbstractContextManager[None]:
        return self.databases.locks(self.dsp).holding(name)

    def is_locked(self, name: str) -> bool:
        return bool(self.databases.locks(self.dsp).held([name]))

    def snapshot(self) -> AbstractContextManager[Snapshot]:
        """Opens a snapshot of all that an export reads on geo-target."""
        names = [*ON_BOTH_TARGETS, *(table.theme.table for table in self.themes.tables)]
        tables: list[Identifier] = [
            it for it in map(dsp_table, names) if table_exists(self.geo, it)
        ]
        return open_snapshot(self.databases.server("geo-target"), tables)

    def announce(self) -> None:
        """Has the targets and the bucket note this moment, so that an older backup is noticed."""
        gate.announce(self.databases, self.geo, self.dsp, self.bucket)


def lock_name(state: str | None, level: int) -> str:
    """Municipalities have a lock of their own, so as not to wait for their state's large files."""
    whose = state or "territories with no parent"
    return f"the downloads of {whose}" if level == 2 else f"the municipalities of {whose}"


def states_being_migrated(geo: Connection) -> set[str | None]:
    """Gives the states that a migration has yet to finish with. Their files would mix data."""
    return {row.state for row in territories.affected(geo, SQL("'flags' = ANY (awaits)"))}


def _require_ledger(geo: Connection, dsp: Connection) -> None:
    if not bookkeeping.exist(geo, dsp):
        raise OutdatedError("The pipeline has not run on these targets yet. Start with `dsp run`.")
    bookkeeping.require_current(geo, dsp)


@contextmanager
def open_session(settings: Settings, progress: Progress, writing: bool = True) -> Iterator[Session]:
    """Opens a session. One for writing passes the gate, which upgrades and notices a restore."""
    bucket, databases = open_bucket(settings), Databases(settings, progress)
    with databases.targets() as (geo, dsp):
        if not all(table_exists(side, dsp_table("territory_level_3")) for side in (dsp, geo)):
            raise NotLoadedError("The targets have no territories yet. Run the migration first.")
        themes = read_theme_tables(settings, geo)
        try:
            if writing:
                gate.enter(databases, geo, dsp, bucket)
            else:
                _require_ledger(geo, dsp)
            yield Session(settings, progress, databases, dsp, geo, bucket, themes, Ledger(dsp))
        except STORAGE_ERRORS as error:
            raise ServiceError(
                f"The object storage failed on {bucket.address}: {first_line(error)}. Unpublished "
                "territories stay pending; run again."
            ) from None
