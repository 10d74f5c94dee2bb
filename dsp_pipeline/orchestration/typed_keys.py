"""What becomes of a run whose partition was typed by hand, since a launch checks no key."""

from typing import cast

import dagster as dg

from dsp_pipeline.orchestration.partitions import TAG


def retag(instance: dg.DagsterInstance, run: dg.DagsterRun, key: str) -> None:
    """Moves a run that has not begun its steps to another partition."""
    instance.add_run_tags(run.run_id, {TAG: key})
    # The steps take their partition from this object, and not from Dagster's storage.
    cast(dict[str, str], run.tags)[TAG] = key


def call_off(instance: dg.DagsterInstance, run: dg.DagsterRun, why: str) -> None:
    """Cancels a run before its first step. As a failure, it would turn sound assets red."""
    instance.report_run_canceling(run, why)
    # Its checks would count as skipped, so their last results are given again.
    planned = instance.all_logs(run.run_id, dg.DagsterEventType.ASSET_CHECK_EVALUATION_PLANNED)
    keys = [entry.get_dagster_event().asset_check_planned_data.asset_check_key for entry in planned]
    for summary in instance.event_log_storage.get_asset_check_summary_records(keys).values():
        last = summary.last_completed_check_execution_record
        if last and last.evaluation:
            instance.report_runless_asset_event(last.evaluation)
