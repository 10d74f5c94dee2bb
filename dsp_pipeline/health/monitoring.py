"""The status for a monitoring system, which needs an answer even when a server is down."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from prometheus_client import CollectorRegistry, Gauge, generate_latest

from dsp_pipeline.config.settings import Settings
from dsp_pipeline.db.failures import explained
from dsp_pipeline.errors import PipelineError
from dsp_pipeline.health.servers import DSP_DB, GEO_TARGET, SOURCE, probe_servers
from dsp_pipeline.health.status import Status, read_status
from dsp_pipeline.portal.partition_keys import ALL
from dsp_pipeline.runtime.progress import Progress


@dataclass(frozen=True)
class Observed:
    #: It maps each server to what is wrong with it, or to None.
    servers: dict[str, str | None]
    status: Status | None
    #: It says why there is no status, although both targets answer.
    error: str | None = None

    def problems(self, max_lag_seconds: float) -> Iterator[str]:
        yield from (f"{name}: {error}" for name, error in self.servers.items() if error)
        if self.error:
            yield self.error
        if (status := self.status) and status.waiting_seconds > max_lag_seconds:
            yield (
                f"A change has waited {status.waiting_seconds:,} s {status.waiting_where}, "
                f"which is over {max_lag_seconds:,g} s."
            )


def observe(settings: Settings) -> Observed:
    servers = probe_servers(settings)
    if servers[DSP_DB] or servers[GEO_TARGET]:
        return Observed(servers, None)
    try:
        with explained(Progress()):
            status = read_status(settings.with_short_waits())
    except PipelineError as error:
        return Observed(servers, None, str(error))
    # A source that no longer fits the settings is of as little use as one that is down.
    return Observed(servers | {SOURCE: servers[SOURCE] or status.source_error}, status)


def metrics(observed: Observed) -> str:
    """Returns the metrics in Prometheus's text format."""
    registry = CollectorRegistry()
    status = observed.status

    def gauge(name: str, meaning: str, *labels: str) -> Gauge:
        return Gauge(name, meaning, labels, namespace="dsp", registry=registry)

    up = gauge("up", "Whether the server answers, and fits the settings.", "server")
    for server, error in observed.servers.items():
        up.labels(server).set(not error)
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
    for job, run in _last_finished(status).items():
        failed.labels(job).set(run["result"] == "failed")
        began.labels(job).set(run["started_at"].timestamp())
    return generate_latest(registry).decode()


def _last_finished(status: Status) -> dict[str, dict[str, Any]]:
    """Returns the last finished run of each job.

    One state's run does not hide a failed migration or reconciliation of the whole country.
    """
    finished = [run for run in reversed(status.runs) if run["result"] in ("done", "failed")]
    whole = {run["job"]: run for run in finished if run["partition"] == ALL}
    return {run["job"]: run for run in finished} | {
        job: run
        for job, run in whole.items()
        if job in ("migration", "reconciliation") and run["result"] == "failed"
    }
