"""Turns assets green again once their data is right, whichever run has made it so."""

from collections.abc import Iterator
from contextlib import closing

import dagster as dg

from dsp_pipeline.config.settings import Settings
from dsp_pipeline.geoserver.portal_layers import stale_layers
from dsp_pipeline.migration import journal_readers
from dsp_pipeline.migration.pending import reason_to_migrate
from dsp_pipeline.migration.reconcile.delete_guard import why_held
from dsp_pipeline.migration.steps import was_read_whole
from dsp_pipeline.migration.targets.cycle import Cycle, inspect_cycle
from dsp_pipeline.orchestration import checks
from dsp_pipeline.orchestration.assets.statistics import statistics_figures
from dsp_pipeline.orchestration.assets.step_reports import RECONCILED, SWEEP
from dsp_pipeline.orchestration.partition_status import (
    is_green,
    materialization,
    not_green,
    statuses,
)
from dsp_pipeline.orchestration.partitions import NAME, TAG, sync_partitions
from dsp_pipeline.orchestration.sensors.pacing import WRITERS, active_runs, last_runs, pause_after
from dsp_pipeline.orchestration.sensors.pending_work import Outcome, current_settings, make_sensor
from dsp_pipeline.orchestration.use import Use
from dsp_pipeline.portal.databases import Databases
from dsp_pipeline.portal.partition_keys import ALL, key_of
from dsp_pipeline.portal.tables import LEVELS
from dsp_pipeline.publishing.due import find_due
from dsp_pipeline.publishing.session import open_session
from dsp_pipeline.runtime.progress import Progress
from dsp_pipeline.statistics.setup import reason_to_update

_LAYERS = dg.AssetKey("geoserver_layers")
_SECOND_TRY = {"dsp/second_try": "true"}


def assets_recovered(use: Use, interval: int, on: bool) -> dg.SensorDefinition:
    def decide(context: dg.SensorEvaluationContext) -> dg.SkipReason:
        instance = context.instance
        latest = instance.get_run_ids(limit=1)
        seen = f"{latest} {len(instance.get_dynamic_partitions(NAME))}"
        if context.cursor == seen:
            return dg.SkipReason("No run has ended since the last look.")
        if active_runs(instance, [*WRITERS, "downloads", "statistics", "geoserver_publish"]):
            return dg.SkipReason("A run has not ended.")
        recovery = _Recovery(instance, current_settings(instance), use)
        if reason := recovery.mark_what_is_right():
            return dg.SkipReason(f"Marked as right: {recovery.marked}. Not all is: {reason}.")
        context.update_cursor(seen)
        return dg.SkipReason(f"Marked as right: {recovery.marked}.")

    description = "Marks a failed or missing partition as materialized once its data is current."
    return make_sensor("assets_recovered", None, description, decide, interval, on)


class _Recovery:
    def __init__(self, instance: dg.DagsterInstance, settings: Settings, use: Use) -> None:
        self._instance, self._settings, self._use = instance, settings, use
        self._names = sync_partitions(instance, settings)
        self._keys = [ALL, *map(key_of, self._names)]
        self._downloads = [dg.AssetKey(f"download_{format}") for format in use.formats]
        self.marked = 0

    def mark_what_is_right(self) -> str | None:
        """Gives a reason to look again."""
        self._forget_mistyped_keys()
        with inspect_cycle(self._settings, Progress()) as cycle:
            if reason := reason_to_migrate(cycle):
                return reason
            self._mark_migration(cycle)
        if "geoserver_publish" not in self._use.jobs_off and not stale_layers(self._settings):
            self._mark_whole(_LAYERS)
        lagging = None if "statistics" in self._use.jobs_off else self._mark_statistics()
        pending = None if "downloads" in self._use.jobs_off else self._mark_downloads()
        return pending or lagging

    def _mark_statistics(self) -> str | None:
        with closing(Databases(self._settings).geo()) as geo:
            if reason_to_update(self._settings, geo):
                return "the statistics lag"
        for asset in statistics_figures.keys:
            self._mark_partitions(asset, self._keys)
        return None

    def _mark(self, asset: dg.AssetKey, key: str | None) -> None:
        event = materialization(asset, key, self._names, "Found to be current, with no run.")
        self._instance.report_runless_asset_event(event)
        self.marked += 1

    def _mark_whole(self, asset: dg.AssetKey) -> None:
        if not is_green(self._instance, asset):
            self._mark(asset, None)

    def _mark_partitions(self, asset: dg.AssetKey, keys: list[str]) -> None:
        for key in not_green(self._instance, asset, keys):
            self._mark(asset, key)

    def _partitioned(self) -> Iterator[dg.AssetKey]:
        yield from (dg.AssetKey(it) for name, it in self._use.tables.items() if name not in LEVELS)
        for name in journal_readers.step_names():
            if name not in self._use.steps_off:
                yield dg.AssetKey(name)

    def _forget_mistyped_keys(self) -> None:
        """Their runs have failed with a list of the states, and could never succeed."""
        others = sorted(set(self._instance.get_dynamic_partitions(NAME)) - set(self._keys))
        for asset in (
            (*self._partitioned(), RECONCILED, *self._downloads, *statistics_figures.keys)
            if others
            else ()
        ):
            for key, status in statuses(self._instance, asset, others).items():
                if status == "FAILED":
                    self._instance.delete_dynamic_partition(NAME, key)

    def _mark_migration(self, cycle: Cycle) -> None:
        for level in set(LEVELS).intersection(self._use.tables):
            self._mark_whole(dg.AssetKey(level))
        before = self.marked
        for asset in self._partitioned():
            self._mark_partitions(asset, self._keys)
        if self.marked > before or not self._was_last_run_successful():
            for evaluation in checks.evaluations(cycle, "territory_flags"):
                self._instance.report_runless_asset_event(evaluation)
        # Only scans prove that no delete is left, and only a reconciliation that nothing else is.
        if self._settings.watches_undated_changes and not why_held(cycle.dsp):
            self._mark_partitions(SWEEP, self._keys)
        elif not (self._settings.watches_undated_changes or self._settings.sweeps_in_every_cycle):
            # It has nothing to do in such a run, and is red only because an earlier step failed.
            self._mark_partitions(SWEEP, [ALL])
        for asset in (SWEEP, RECONCILED) if was_read_whole(cycle) else ():
            for key, status in statuses(self._instance, asset, self._keys).items():
                if status == "MISSING":
                    self._mark(asset, key)

    def _was_last_run_successful(self) -> bool:
        lasts = (last_runs(self._instance, job, None, 1) for job in ("migration", "reconciliation"))
        latest = max((r for rs in lasts for r in rs), key=lambda r: r.storage_id, default=None)
        return bool(latest and latest.dagster_run.is_success)

    def _mark_downloads(self) -> str | None:
        with open_session(self._settings, Progress(), writing=False) as session:
            if session.themes.problems:
                return session.themes.problems[0].removesuffix(".")
            due = find_due(session, 0)
        waiting = {key_of(state) for state in (*due.municipalities, *due.states, *due.unsettled)}
        waiting |= {ALL} if waiting or due.elsewhere else set()
        for asset in self._downloads:
            self._mark_partitions(asset, [key for key in self._keys if key not in waiting])
        return "downloads are pending" if waiting else None


def _failed_reconciliations(context: dg.SensorEvaluationContext) -> Outcome:
    instance = context.instance
    latest = last_runs(instance, "reconciliation", None, 1)
    run = latest[0].dagster_run if latest else None
    if not (run and run.is_failure):
        return dg.SkipReason("The last reconciliation has not failed.")
    if _SECOND_TRY.items() <= run.tags.items():
        return dg.SkipReason(
            "It has failed twice. Mend the cause that its run names, and launch it."
        )
    settings = current_settings(instance)
    key = run.tags.get(TAG, ALL)
    if key not in (ALL, *map(key_of, sync_partitions(instance, settings))):
        return dg.SkipReason("The last reconciliation was for no state.")
    if active_runs(instance, WRITERS) or pause_after(latest, settings.pipeline.retry_seconds):
        return dg.SkipReason("It is tried again after a pause, when no migration is running.")
    # In an outage this fails the tick, which saves the second try for later.
    with inspect_cycle(settings, Progress()):
        return [dg.RunRequest(partition_key=key, tags=_SECOND_TRY)]


def reconciliation_failed(job: object, interval: int, on: bool) -> dg.SensorDefinition:
    description = "Tries a failed reconciliation once more, when the databases answer."
    return make_sensor(
        "reconciliation_failed", job, description, _failed_reconciliations, 3 * interval, on
    )
