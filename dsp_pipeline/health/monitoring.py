"""The metrics for a monitoring system, which needs an answer even when a server is down."""

from contextlib import closing
from functools import partial

from prometheus_client import CollectorRegistry, Gauge, generate_latest
from psycopg.sql import SQL

from dsp_pipeline.config.settings import Settings
from dsp_pipeline.db.postgres import one, value
from dsp_pipeline.db.sql import statement
from dsp_pipeline.health.conditions import FILES, Observed
from dsp_pipeline.health.servers import DATASOURCES, failure_of
from dsp_pipeline.portal.databases import Databases


def metrics(settings: Settings, observed: Observed) -> str:
    """Returns the metrics in Prometheus's text format."""
    registry = CollectorRegistry()
    status = observed.status

    def gauge(name: str, meaning: str, *labels: str) -> Gauge:
        return Gauge(name, meaning, labels, namespace="dsp", registry=registry)

    up = gauge("up", "Whether the server answers, and fits the settings.", "server")
    for server, error in observed.servers.items():
        up.labels(server).set(not error)
    holds = gauge("condition", "Whether a condition of health holds, if that is known.", "name")
    for verdict in observed.verdicts:
        if verdict.holds is not None:
            holds.labels(verdict.condition.name).set(verdict.holds)
    databases = Databases(settings.with_short_waits())
    size = gauge("database_bytes", "The size of a database on its disk.", "server")
    for server, stored in _database_sizes(databases, observed).items():
        size.labels(server).set(stored)
    for unit, total in _bucket_sizes(databases, observed).items():
        gauge(f"bucket_{unit}", f"The {unit} that the pipeline has in the bucket.").set(total)
    gauge("status_known", "Whether the targets gave the other metrics.").set(bool(status))
    if not status:
        return generate_latest(registry).decode()
    lag = gauge("lag_seconds", "The age of the oldest change that is not yet in the bucket.")
    lag.set(status.waiting_seconds)
    set_aside = gauge("rows_set_aside", "Source rows that could not land.", "table")
    suspect = gauge("rows_suspect", "Rows that were copied but look wrong.", "table")
    watermark = gauge("watermark_timestamp_seconds", "The latest date that was copied.", "table")
    for table in status.tables:
        set_aside.labels(table.table).set(table.rejects)
        suspect.labels(table.table).set(table.suspects)
        if table.watermark:
            watermark.labels(table.table).set(table.watermark.timestamp())
    pending = gauge("pending_territories", "Territories whose files are to be rebuilt.", "level")
    for level in 2, 3:
        pending.labels(level).set(sum(row[f"level_{level}"] or 0 for row in status.pending))
    failed = gauge("last_run_failed", "Whether the job's last finished run failed.", "pipeline_job")
    began = gauge("last_run_timestamp_seconds", "When that run began.", "pipeline_job")
    for job, run in status.last_finished().items():
        failed.labels(job).set(run["result"] == "failed")
        began.labels(job).set(run["started_at"].timestamp())
    return generate_latest(registry).decode()


def _database_sizes(databases: Databases, observed: Observed) -> dict[str, int]:
    """Returns the bytes of each database that can be asked."""
    sizes = {}

    def measure(server: str) -> None:
        with closing(databases.server(DATASOURCES[server]).connect()) as connection:
            sizes[server] = value(connection, SQL("SELECT pg_database_size(current_database())"))

    for server in DATASOURCES:
        if not observed.servers[server]:
            failure_of(partial(measure, server))
    return sizes


def _bucket_sizes(databases: Databases, observed: Observed) -> dict[str, int]:
    """Returns the ledger's totals, unless the bucket is not known to match the ledger."""
    sizes = {}

    def measure() -> None:
        with closing(databases.dsp()) as dsp:
            sizes.update(one(dsp, statement("health/sum_ledger"))._asdict())

    if observed.of(FILES).holds:
        failure_of(measure)
    return sizes
