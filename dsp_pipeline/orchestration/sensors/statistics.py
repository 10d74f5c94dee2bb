"""Starts the statistics when rows have changed, with a run that nothing else has to wait for."""

from contextlib import closing

import dagster as dg

from dsp_pipeline.health.servers import BUCKET, require_server
from dsp_pipeline.orchestration import jobs
from dsp_pipeline.orchestration.sensors.pacing import active_runs, reason_to_wait
from dsp_pipeline.orchestration.sensors.pending_work import Outcome, current_settings, make_sensor
from dsp_pipeline.portal import bookkeeping
from dsp_pipeline.portal.databases import Databases
from dsp_pipeline.portal.partition_keys import ALL
from dsp_pipeline.statistics.setup import reason_to_update


def _decide(context: dg.SensorEvaluationContext) -> Outcome:
    instance = context.instance
    settings = current_settings(instance)
    if active_runs(instance, ["statistics"]):
        return dg.SkipReason("The statistics are being computed.")
    with closing(Databases(settings).geo()) as geo:
        bookkeeping.require_current(geo)
        if not (reason := reason_to_update(settings, geo)):
            return dg.SkipReason("The statistics are current.")
    # A run would fail at its end, and each failure would double the pause before the next.
    require_server(settings, BUCKET)
    pause = settings.pipeline.retry_seconds
    if waiting := reason_to_wait(instance, "statistics", ALL, pause, "statistics run"):
        return waiting
    context.log.info("Starting the statistics, because %s.", reason)
    return [dg.RunRequest(partition_key=ALL, tags=jobs.LONG | {"dagster/priority": "-1"})]


def statistics_pending(job: object, interval: int, on: bool) -> dg.SensorDefinition:
    description = "Starts the statistics when rows have changed."
    return make_sensor("statistics_pending", job, description, _decide, 3 * interval, on)
