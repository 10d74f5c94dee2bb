"""A short history of runs on dsp-db, for `dsp status`, which needs no Dagster."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime

import psycopg

from dsp_pipeline.db.postgres import run
from dsp_pipeline.db.sql import statement
from dsp_pipeline.errors import ServiceError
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


@contextmanager
def recording(databases: Databases, record: RunRecord) -> Iterator[None]:
    def save() -> None:
        # If dsp-db is down, the run's own error is the one to tell.
        with suppress(ServiceError, psycopg.Error), closing(databases.dsp()) as dsp:
            if bookkeeping.version(dsp, "dsp_db"):
                run(dsp, statement("portal/save_run", **asdict(record)))

    save()
    try:
        yield
    finally:
        record.ended = datetime.now(UTC)
        save()
