"""What an unattended installation needs: word of failures, and a history that stays small."""

from datetime import UTC, datetime, timedelta

import dagster as dg

from dsp_pipeline.config.settings import Pipeline
from dsp_pipeline.orchestration.partitions import TAG
from dsp_pipeline.services import webhook

_FINISHED = [dg.DagsterRunStatus.SUCCESS, dg.DagsterRunStatus.FAILURE, dg.DagsterRunStatus.CANCELED]


def _cause(context: dg.RunFailureSensorContext) -> str:
    for event in [*context.get_step_failure_events(), context.failure_event]:
        if error := getattr(event.event_specific_data, "error", None):
            while error.cause and error.cls_name != "Failure":
                error = error.cause
            return str(error.message).strip().removeprefix("dagster._core.definitions.events.")
    return context.failure_event.message or "No cause is recorded."


def failure_webhook(options: Pipeline) -> dg.SensorDefinition:
    @dg.run_failure_sensor(
        name="failure_webhook",
        description="Posts each failed run to pipeline.failure-webhook-url.",
        minimum_interval_seconds=options.sensor_interval_seconds,
        # A run that `dsp run` records has no code location.
        monitor_all_code_locations=True,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def notify(context: dg.RunFailureSensorContext) -> None:
        if url := options.failure_webhook_url:
            run, cause = context.dagster_run, _cause(context)[:2000]
            partition = run.tags.get(TAG)
            message = {
                "text": f"dsp-pipeline: {run.job_name} ({partition or '-'}) failed. {cause}",
                "job": run.job_name,
                "partition": partition,
                "run_id": run.run_id,
                "error": cause,
            }
            webhook.post(url.get_secret_value(), message)

    return notify


def purge_history(options: Pipeline) -> dg.ScheduleDefinition:
    @dg.op(description="Marks, flags and the journal are in the databases, and stay.")
    def delete_old_runs(context: dg.OpExecutionContext) -> None:
        before = datetime.now(UTC) - timedelta(days=options.run_retention_days)
        old, deleted = dg.RunsFilter(statuses=_FINISHED, created_before=before), 0
        while ids := context.instance.get_run_ids(old, limit=500):
            for id in ids:
                context.instance.delete_run(id)
            deleted += len(ids)
        context.add_output_metadata({"runs_deleted": deleted})

    @dg.job(name="purge_history")
    def job() -> None:
        """Deletes Dagster's record of runs older than pipeline.run-retention-days."""
        delete_old_runs()

    return dg.ScheduleDefinition(
        "daily_purge",
        cron_schedule="30 4 * * *",
        job=job,
        default_status=dg.DefaultScheduleStatus.RUNNING,
    )
