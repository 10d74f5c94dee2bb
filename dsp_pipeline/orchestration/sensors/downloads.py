"""Starts runs for pending municipalities at once, and for their states' own files in turn."""

import dagster as dg

from dsp_pipeline.config.settings import Settings
from dsp_pipeline.errors import OutdatedError
from dsp_pipeline.orchestration import jobs
from dsp_pipeline.orchestration.assets.downloads import DownloadOptions
from dsp_pipeline.orchestration.partitions import STATE_TAG, TAG, sync_partitions
from dsp_pipeline.orchestration.sensors.pacing import active_runs, last_runs, pause_after
from dsp_pipeline.orchestration.sensors.pending_work import Outcome, current_settings, make_sensor
from dsp_pipeline.portal.partition_keys import ALL, key_of, state_of
from dsp_pipeline.portal.states import labels
from dsp_pipeline.publishing.due import Due, find_due
from dsp_pipeline.publishing.session import open_session
from dsp_pipeline.runtime.progress import Progress

#: This tag says whose files a run builds. One launched by hand has none, and builds all.
_FILES, _MUNICIPALITIES, _WHOLE_STATE = "dsp/files", "municipalities", "whole state"
#: For more states than this, one run does all their municipalities, as a run is slow to start.
_SEPARATE_RUNS = 2


def downloads_pending(job: object, interval: int, on: bool) -> dg.SensorDefinition:
    description = "Starts downloads runs for the states that have pending territories."
    return make_sensor("downloads_pending", job, description, _decide, interval, on)


def _decide(context: dg.SensorEvaluationContext) -> Outcome:
    instance = context.instance
    settings = current_settings(instance)
    if not settings.publishes_downloads:
        return dg.SkipReason("No object storage is set, or geo-file-generation-job is off.")
    turn = int(context.cursor or 0)
    context.update_cursor(str(turn + 1))
    due, names = _find_due(settings, turn), sync_partitions(instance, settings)
    active = active_runs(instance, ["downloads"])
    requests = _Requests(instance, settings.pipeline.retry_seconds, names)
    _ask_for_states(requests, due, active)
    _ask_for_municipalities(requests, due, active)
    # Dagster shows the assets as partly missing until partition `all` has had a run.
    lacks_first_run = due.is_nothing and not last_runs(instance, "downloads", ALL, limit=1)
    if (due.elsewhere or lacks_first_run) and not (requests.made or active):
        requests.add(ALL, _MUNICIPALITIES, jobs.URGENT)
    if requests.made:
        return list(requests.made.values())
    if requests.waits:
        waiting = labels(names, (state_of(key) or key for key in requests.waits))
        return dg.SkipReason(
            f"Pending, but exported or failed a moment ago: {waiting}. The next is due in "
            f"{min(requests.waits.values()):.0f} s (pipeline.min-export-interval-seconds)."
        )
    if due.migrating:
        return dg.SkipReason(f"A migration has yet to finish with {labels(names, due.migrating)}.")
    return dg.SkipReason(
        "The pending states are being exported." if active else "Nothing is pending."
    )


def _find_due(settings: Settings, turn: int) -> Due:
    try:
        with open_session(settings, Progress(), writing=False) as session:
            return find_due(session, turn)
    except OutdatedError:
        return Due(elsewhere=True)


class _Requests:
    """Collects the runs that one tick asks for."""

    def __init__(
        self, instance: dg.DagsterInstance, retry_seconds: int, names: dict[str, str]
    ) -> None:
        self._instance, self._retry_seconds, self._names = instance, retry_seconds, names
        #: The request for each partition.
        self.made: dict[str, dg.RunRequest] = {}
        #: The seconds that each partition has to wait.
        self.waits: dict[str, float] = {}

    def add(self, key: str, files: str, tags: dict[str, str]) -> None:
        """Asks for a run, unless one of the same kind has just failed."""
        records = last_runs(self._instance, "downloads", key, limit=50)
        finished = (record for record in records if record.dagster_run.is_finished)
        alike = [it for it in finished if it.dagster_run.tags.get(_FILES, files) == files]
        if wait := pause_after(alike, self._retry_seconds):
            self.waits[key] = min(wait, self.waits.get(key, wait))
            return
        options = DownloadOptions(only_pending=True, municipalities_only=files == _MUNICIPALITIES)
        config = dg.RunConfig(ops={"download_files": options})
        tags = tags | {_FILES: files}
        if name := self._names.get(state_of(key) or ""):
            tags[STATE_TAG] = name
        self.made[key] = dg.RunRequest(partition_key=key, run_config=config, tags=tags)


def _covers(run: dg.DagsterRun, state: str) -> bool:
    return run.tags.get(TAG, ALL) in (ALL, key_of(state))


def _ask_for_states(requests: _Requests, due: Due, active: list[dg.DagsterRun]) -> None:
    for state, wait in due.states.items():
        if any(_covers(run, state) for run in active):
            continue
        if wait is None:
            # One of its files is damaged, so it does not queue behind other states.
            requests.add(key_of(state), _WHOLE_STATE, {})
        elif wait > 0:
            requests.waits[key_of(state)] = wait
        else:
            requests.add(key_of(state), _WHOLE_STATE, jobs.LONG)


def _ask_for_municipalities(requests: _Requests, due: Due, active: list[dg.DagsterRun]) -> None:
    states = [
        state
        for state in due.municipalities
        if key_of(state) not in requests.made
        and not any(_will_do_municipalities(run, state, due) for run in active)
    ]
    if len(states) > _SEPARATE_RUNS:
        requests.add(ALL, _MUNICIPALITIES, jobs.URGENT)
    if ALL not in requests.made:
        for state in states:
            requests.add(key_of(state), _MUNICIPALITIES, jobs.URGENT)


def _will_do_municipalities(run: dg.DagsterRun, state: str, due: Due) -> bool:
    if not _covers(run, state):
        return False
    if run.tags.get(_FILES) == _MUNICIPALITIES:
        return True
    if run.status == dg.DagsterRunStatus.QUEUED and jobs.LONG.items() <= run.tags.items():
        return False
    # A whole run does the municipalities first, and does not come back to them.
    return not any(_covers(run, building) for building in due.building)
