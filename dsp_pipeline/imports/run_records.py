"""How imports appear in the history of runs, where `dsp status` finds those that have failed."""

import re
from contextlib import AbstractContextManager, closing, nullcontext, suppress
from uuid import uuid4

import psycopg
from psycopg.conninfo import conninfo_to_dict

from dsp_pipeline.config.imports import ImportEntry
from dsp_pipeline.config.settings import Settings, load_settings
from dsp_pipeline.db.postgres import Server
from dsp_pipeline.errors import PipelineError
from dsp_pipeline.formats.names import unique_names
from dsp_pipeline.imports.names import plain_name
from dsp_pipeline.portal import bookkeeping
from dsp_pipeline.portal.databases import Databases
from dsp_pipeline.portal.partition_keys import ALL
from dsp_pipeline.portal.runs import RunRecord, recording_outcome

#: The command's runs have this name.
COMMAND = "dsp import"


def entries_by_name(settings: Settings | None) -> dict[str, ImportEntry]:
    """Names each entry of `pipeline.imports`, for its runs and for its asset."""
    entries = settings.pipeline.imports if settings else []
    names = [re.sub(r"[^a-z0-9_]", "_", f"import_{plain_name(it.table)}") for it in entries]
    return dict(zip(unique_names(names), entries, strict=True))


def recording_command(config: str | None, written_to: Server) -> AbstractContextManager[None]:
    """Records `dsp import` if it writes to the source of an installation that is in use.

    The command needs neither settings nor targets, and so goes on without them.
    """
    with suppress(PipelineError, psycopg.Error):
        databases = Databases(load_settings(config).with_short_waits())
        if _database_of(written_to) == _database_of(databases.server("source")):
            with closing(databases.server("target").connect()) as dsp:
                if bookkeeping.version(dsp, "dsp_db"):
                    return recording_outcome(databases, RunRecord(str(uuid4()), COMMAND, ALL))
    return nullcontext()


def _database_of(server: Server) -> tuple[str, str, str]:
    parts = conninfo_to_dict(server.conninfo)
    host = str(parts.get("host", ""))
    is_local = host in ("", "localhost", "127.0.0.1", "::1") or host.startswith("/")
    return "" if is_local else host, str(parts.get("port", 5432)), str(parts.get("dbname"))
