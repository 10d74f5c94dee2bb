"""A short history of runs on dsp-db, for `dsp status`, which needs no Dagster."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime

import psycopg
from psycopg.sql import SQL

from dsp_pipeline.db.failures import explained
from dsp_pipeline.db.postgres import Connection, run, values
from dsp_pipeline.db.sql import statement
from dsp_pipeline.errors import PipelineError, ServiceError
from dsp_pipeline.portal import bookkeeping
from dsp_pipeline.portal.databases import Databases

#: A cancelled run has this in place of an error.
CANCELLED = "cancelled"


@dataclass
class RunRecord:
    id: str
    job: str
    partition: str
    started: datetime = field(default_factory=lambda: datetime.now(UTC))
    ended: datetime | None = None
    error: str | None = None


def create_records(databases: Databases) -> None:
    """Creates the pipeline's own tables on new targets, for a run that precedes the first load."""
    with suppress(PipelineError, psycopg.Error), databases.targets() as (geo, dsp):
        if not (bookkeeping.version(geo, "geo_target") or bookkeeping.version(dsp, "dsp_db")):
            bookkeeping.upgrade(databases, geo, dsp)


@contextmanager
def recording(databases: Databases, record: RunRecord) -> Iterator[None]:
    """Records a run's start and end. Between them it holds a lock, which dies with its process."""

    def save() -> None:
        # If dsp-db is down, the run's own error is the one to tell.
        with suppress(ServiceError, psycopg.Error), closing(databases.dsp()) as dsp:
            if bookkeeping.version(dsp, "dsp_db"):
                run(dsp, statement("portal/save_run", **asdict(record)))

    with ExitStack() as stack:
        with suppress(ServiceError, psycopg.Error):
            holder = stack.enter_context(closing(databases.dsp()))
            holder.execute("SET idle_session_timeout = 0")
            databases.locks(holder).acquire(_lock_name(record.id))
        save()
        try:
            yield
        finally:
            record.ended = datetime.now(UTC)
            save()


@contextmanager
def recording_outcome(databases: Databases, record: RunRecord) -> Iterator[None]:
    """Records a run whose failure is the exception that leaves the block."""
    with recording(databases, record):
        try:
            with explained(databases.progress):
                yield
        except Exception as error:
            # Only our own messages are known to hold no secret.
            record.error = str(error) if isinstance(error, PipelineError) else type(error).__name__
            raise
        except BaseException:
            record.error = CANCELLED
            raise


def killed(databases: Databases, dsp: Connection) -> list[str]:
    """Returns the ids of the runs whose process has gone without recording their end."""
    unended = SQL("SELECT id FROM dsp_pipeline.run WHERE ended_at IS NULL")
    ids = values(dsp, unended)
    held = databases.locks(dsp).held(list(map(_lock_name, ids)))
    return [id for id in ids if _lock_name(id) not in held]


def _lock_name(id: str) -> str:
    return f"the run {id}"
