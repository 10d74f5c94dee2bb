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
