"""Starts runs for pending municipalities at once, and for their states' own files in turn."""

import dagster as dg

from dsp_pipeline.orchestration import jobs
from dsp_pipeline.orchestration.assets.downloads import DownloadOptions
from dsp_pipeline.orchestration.partitions import STATE_TAG, TAG
from dsp_pipeline.orchestration.sensors.pacing import active_runs, last_runs, pause_after
from dsp_pipeline.orchestration.sensors.pending_work import Outcome, current_settings, make_sensor
from dsp_pipeline.portal.partition_keys import ALL, key_of, state_of
from dsp_pipeline.portal.states import labels, state_names
from dsp_pipeline.publishing.due import Due, find_due
from dsp_pipeline.publishing.session import open_session
from dsp_pipeline.runtime.progress import Progress

#: Whose files a run builds.
_FILES, _MUNICIPALITIES, _WHOLE_STATE = "dsp/files", "municipalities", "whole state"
#: Dagster runs three at once, and one must stay free for migrations and municipalities.
LONG_RUNS_AT_ONCE = 2
#: For more states than this, one run does all their municipalities, as a run is slow to start.
_SEPARATE_RUNS = 2


def downloads_pending(job: object, interval: int, on: bool) -> dg.SensorDefinition:
    description = "Starts downloads runs for the states that have pending territories."
    return make_sensor("downloads_pending", job, description, _decide, interval, on)


def long_runs(instance: dg.DagsterInstance) -> int:
    """Those that build a state's own files."""
    return sum(
        run.tags.get(_FILES) != _MUNICIPALITIES for run in active_runs(instance, ["downloads"])
    )


def _decide(context: dg.SensorEvaluationContext) -> Outcome:
    settings = current_settings(context.instance)
    if not settings.publishes_downloads:
        return dg.SkipReason("No object storage is set, or geo-file-generation-job is off.")
    turn = int(context.cursor or 0)
    context.update_cursor(str(turn + 1))
    with open_session(settings, Progress(), writing=False) as session:
        due, names = find_due(session, turn), state_names(session.dsp)
    plan = _RunPlan(context.instance, settings.pipeline.retry_seconds, names)
    plan.add_states(due)
    plan.add_municipalities(due)
    if due.elsewhere and not (plan.requests or plan.is_running):
        plan.add(ALL, _MUNICIPALITIES)
    if plan.requests:
        return plan.requests
    if plan.waits:
        waiting = labels(names, (state_of(key) or key for key in plan.waits))
        return dg.SkipReason(
            f"Pending, but exported or failed a moment ago: {waiting}. The next is "
            f"due in {min(plan.waits.values()):.0f} s (pipeline.min-export-interval-seconds)."
        )
    if due.unsettled:
        return dg.SkipReason(f"A migration has yet to finish with {labels(names, due.unsettled)}.")
    return dg.SkipReason(
        "The pending states are being exported." if plan.is_running else "Nothing is pending."
    )


class _RunPlan:
    def __init__(
        self, instance: dg.DagsterInstance, retry_seconds: int, names: dict[str, str]
    ) -> None:
        self._instance, self._retry_seconds, self._names = instance, retry_seconds, names
        #: The partitions of the runs that are active or asked for. One launched by hand does all.
        self._busy: dict[str, set[str]] = {_MUNICIPALITIES: set(), _WHOLE_STATE: set()}
        runs = active_runs(instance, ["downloads"])
        for run in runs:
            kind = _MUNICIPALITIES if run.tags.get(_FILES) == _MUNICIPALITIES else _WHOLE_STATE
            self._busy[kind].add(run.tags.get(TAG, ALL))
        self.is_running = bool(runs)
        self._room = LONG_RUNS_AT_ONCE - bool(active_runs(instance, ["statistics"]))
        self.requests: list[dg.RunRequest] = []
        #: Seconds, by partition.
        self.waits: dict[str, float] = {}

    def add(self, key: str, files: str) -> bool:
        """Unless such a run has just failed. Runs of the other kind do not count."""
        records = last_runs(self._instance, "downloads", key, limit=50)
        finished = (record for record in records if record.dagster_run.is_finished)
        alike = [r for r in finished if r.dagster_run.tags.get(_FILES, files) == files]
        if wait := pause_after(alike, self._retry_seconds):
            self.waits[key] = min(wait, self.waits.get(key, wait))
            return False
        options = DownloadOptions(only_pending=True, municipalities_only=files == _MUNICIPALITIES)
        config = dg.RunConfig(ops={"download_files": options})
        tags = {_FILES: files, **(jobs.URGENT if files == _MUNICIPALITIES else {})}
        if name := self._names.get(state_of(key) or ""):
            tags[STATE_TAG] = name
        self.requests.append(dg.RunRequest(partition_key=key, run_config=config, tags=tags))
        self._busy[files].add(key)
        return True

    def _covers(self, files: str, state: str) -> bool:
        return bool(self._busy[files] & {ALL, key_of(state)})

    def add_states(self, due: Due) -> None:
        for state, wait in due.states.items():
            if self._covers(_WHOLE_STATE, state) or self._covers(_MUNICIPALITIES, state):
                continue
            if wait and wait > 0:
                self.waits[key_of(state)] = wait
            elif wait is None or len(self._busy[_WHOLE_STATE]) < self._room:
                self.add(key_of(state), _WHOLE_STATE)

    def add_municipalities(self, due: Due) -> None:
        def is_left_behind(state: str) -> bool:
            """A whole run does the municipalities first, and does not come back to them."""
            if key_of(state) in self._busy[_WHOLE_STATE]:
                return state in due.building
            return ALL not in self._busy[_WHOLE_STATE] or bool(due.building)

        states = [
            state
            for state in due.municipalities
            if is_left_behind(state) and not self._covers(_MUNICIPALITIES, state)
        ]
        if len(states) > _SEPARATE_RUNS and self.add(ALL, _MUNICIPALITIES):
            return
        for state in states:
            self.add(key_of(state), _MUNICIPALITIES)
