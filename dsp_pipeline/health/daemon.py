"""Whether Dagster's daemon lives. A sensor leaves a note on dsp-db, so any host can tell."""

from collections.abc import Iterator
from contextlib import closing

from psycopg.sql import SQL, Identifier

from dsp_pipeline.config.settings import Settings
from dsp_pipeline.db.introspection import table_exists
from dsp_pipeline.db.postgres import Connection, one, run
from dsp_pipeline.db.sql import statement
from dsp_pipeline.portal.databases import Databases

_TABLE = Identifier("dsp_pipeline", "daemon")
_REMEDY = (
    "Start `dsp serve`, with the sensor servers_answer on. If you work without a daemon, set "
    "pipeline.expects-daemon to false."
)


def note_alive(settings: Settings) -> None:
    """Records a sign of life, once a migration has created the table for it."""
    with closing(Databases(settings).dsp()) as dsp:
        if table_exists(dsp, _TABLE):
            run(dsp, statement("health/save_daemon_seen"))


def silence(settings: Settings, dsp: Connection) -> Iterator[str]:
    """Says so if a daemon that was once seen, or that the settings call for, is silent."""
    last = one(dsp, SQL("SELECT seen_at, now() - seen_at AS silent FROM dsp_pipeline.daemon"))
    options = settings.pipeline
    # The sensor ticks at every third interval, and may miss two ticks.
    limit = max(options.heartbeat_timeout_seconds, 9 * options.sensor_interval_seconds)
    if last and last.silent.total_seconds() > limit:
        yield f"Dagster's daemon was last seen at {last.seen_at:%Y-%m-%d %H:%M:%S} UTC. {_REMEDY}"
    elif not last and _is_called_for(settings):
        yield f"The settings call for Dagster's daemon, but none has been seen. {_REMEDY}"


def _is_called_for(settings: Settings) -> bool:
    return bool(
        settings.pipeline.expects_daemon
        or any(entry.cron for entry in settings.pipeline.imports)
        or settings.dsp.migration.execution_mode == "continuous"
        or settings.dsp.geo_file_generation.mode in ("continuous", "wait-for-first-load")
    )
