"""What the steps of a run share. No resource has config: Dagster would show the passwords."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cached_property
from typing import Any, cast

import dagster as dg

from dsp_pipeline.config.exporter import ExporterSettings, load_exporter_settings
from dsp_pipeline.config.settings import Settings, load_settings
from dsp_pipeline.db.failures import explained
from dsp_pipeline.errors import PartitionError, PipelineError
from dsp_pipeline.exporter.inferences import find_inference
from dsp_pipeline.exporter.steps import Export, open_export
from dsp_pipeline.migration.targets.cycle import Cycle, open_cycle
from dsp_pipeline.orchestration.failures import reported
from dsp_pipeline.orchestration.partitions import (
    NAME,
    STATE_TAG,
    TAG,
    add_inference,
    add_partitions,
    sync_partitions,
)
from dsp_pipeline.orchestration.sensors.heartbeat import beating
from dsp_pipeline.orchestration.typed_keys import call_off, retag
from dsp_pipeline.portal.databases import Databases
from dsp_pipeline.portal.partition_keys import ALL, state_of
from dsp_pipeline.portal.runs import (
    CANCELLED,
    RunRecord,
    create_records,
    recording,
    recording_outcome,
)
from dsp_pipeline.portal.states import find_partition, label, unknown_state
from dsp_pipeline.runtime.progress import Progress


class _RunLog(Progress):
    def __init__(self, log: dg.DagsterLogManager, terminal: Progress | None) -> None:
        self._log, self._terminal = log, terminal

    def info(self, message: str) -> None:
        self._log.info(message)
        if self._terminal:
            self._terminal.info(message)

    def warn(self, message: str) -> None:
        self._log.warning(message)
        if self._terminal:
            self._terminal.warn(message)

    def advance(self, task: str, done: int, total: int) -> None:
        if self._terminal:
            self._terminal.advance(task, done, total)


def _cause_of(failure: BaseException | None) -> str | None:
    if isinstance(failure, KeyboardInterrupt | dg.DagsterExecutionInterruptedError):
        return CANCELLED
    if isinstance(failure, dg.Failure):
        return failure.description
    return type(failure).__name__ if failure else None


class _Run:
    """Lives as long as the run's process, so that one lock covers all its steps.

    All that can fail waits for the first step, where Dagster shows a failure as its message.
    """

    def __init__(
        self, context: dg.InitResourceContext, terminal: Progress | None, stack: ExitStack
    ) -> None:
        assert context.instance and context.log and context.run
        self._instance = context.instance
        self._run = context.run
        self._log = context.log
        self._is_in_terminal = terminal is not None
        self._stack = stack
        self.progress: Progress = _RunLog(context.log, terminal)
        self._failure: BaseException | None = None

    def _begin(self, settings: Settings | ExporterSettings) -> None:
        for warning in settings.warnings:
            self.progress.warn(warning)
        timeout = settings.pipeline.heartbeat_timeout_seconds
        self._stack.enter_context(beating(self._instance, self._run.run_id, timeout))

    def _settle_partition(self, find: Callable[[str], str]) -> str:
        """Gives the run the key that its tag stands for, or cancels it if there is none.

        A launch checks no key. If this cannot either, as in an outage, the first step says why.
        """
        written = self._run.tags.get(TAG, "")
        try:
            with explained(self.progress):
                key = find(written)
        except PartitionError as error:
            call_off(self._instance, self._run, str(error))
            raise dg.Failure(str(error)) from error
        except PipelineError:
            return written
        if key != written:
            retag(self._instance, self._run, key)
        return key

    @contextmanager
    def step(self, op: str = "") -> Iterator[None]:
        """Wraps a step's work, so that its failure is shown as a message and remembered.

        `op` is the step's name, if it has switches that confirm what a guard has stopped.
        """
        job = "the same assets" if self._run.job_name.startswith("__") else self._run.job_name
        try:
            with reported(self.progress, job, op):
                yield
        except BaseException as error:
            self._failure = self._failure or error
            raise

    def stop_after_failure(self) -> None:
        """Fails this step if an earlier one has failed, even one that is not upstream of it."""
        if self._failure:
            raise dg.Failure(_cause_of(self._failure))

    def end(self) -> str | None:
        """Gives the cause of the run's failure, and logs it after the steps that it has stopped."""
        cause = _cause_of(self._failure)
        latest = self._instance.get_run_by_id(self._run.run_id)
        if latest and latest.status in (
            dg.DagsterRunStatus.CANCELING,
            dg.DagsterRunStatus.CANCELED,
        ):
            return CANCELLED
        if cause == CANCELLED and self._is_in_terminal:
            # Dagster would take Ctrl+C for a crash.
            self._instance.report_run_canceling(self._run)
        elif cause:
            self._log.error(cause)
        return cause


class RunContext(_Run):
    def __init__(
        self,
        context: dg.InitResourceContext,
        terminal: Progress | None,
        stack: ExitStack,
        settings: Settings | None,
        results: dict[str, object],
    ) -> None:
        super().__init__(context, terminal, stack)
        self._given, job = settings, self._run.job_name
        #: It holds what each step has returned, for the command that launched the run.
        self.results = results
        key = self._run.tags.get(TAG, ALL)
        if key != ALL:
            key = self._settle_partition(self._find_state)
        self.record = RunRecord(self._run.run_id, "assets" if job.startswith("__") else job, key)
        # Dagster refuses a step whose partition it does not know.
        add_partitions(self._instance, NAME, [ALL, key])

    def _find_state(self, written: str) -> str:
        return find_partition(
            sync_partitions(self._instance, self._given or load_settings()), written
        )

    @cached_property
    def settings(self) -> Settings:
        settings = self._given or load_settings()
        self._stack.enter_context(recording(Databases(settings), self.record))
        self._begin(settings)
        return settings

    @cached_property
    def state(self) -> str | None:
        """Returns the run's state, or None for `all`. Assets with no partitions follow it too."""
        names = sync_partitions(self._instance, self.settings)
        state = state_of(self.record.partition)
        if state is None:
            return None
        if state not in names:
            raise unknown_state(names, self.record.partition)
        self._instance.add_run_tags(self._run.run_id, {STATE_TAG: names[state]})
        self._log.info(f"This run is for {label(names, state)}.")
        return state

    def recording_part(self, name: str) -> AbstractContextManager[None]:
        """Records a part of this run by itself, so that no other's success hides its failure."""
        databases = Databases(self.settings, self.progress)
        create_records(databases)
        return recording_outcome(databases, RunRecord(f"{self.record.id} {name}", name, ALL))

    @cached_property
    def cycle(self) -> Cycle:
        return self._stack.enter_context(open_cycle(self.settings, self.progress))


class ExportRun(_Run):
    def __init__(
        self,
        context: dg.InitResourceContext,
        terminal: Progress | None,
        stack: ExitStack,
        settings: ExporterSettings | None,
    ) -> None:
        super().__init__(context, terminal, stack)
        self._given = settings
        self._id = self._settle_partition(self._find_inference)
        with reported(self.progress):
            add_inference(self._instance, self._id)

    def _find_inference(self, written: str) -> str:
        step = cast(Any, self._run.run_config).get("ops", {}).get("inference_files", {})
        given = step.get("config", {}).get("batch_ids", [])
        return find_inference(self._given or load_exporter_settings(), written, given)

    @cached_property
    def export(self) -> Export:
        settings = self._given or load_exporter_settings()
        self._begin(settings)
        return self._stack.enter_context(open_export(settings, self._id, self.progress))


def pipeline_resource(
    settings: Settings | None, terminal: Progress | None, results: dict[str, object]
) -> dg.ResourceDefinition:
    @dg.resource(description="The databases and the bucket that the settings name.")
    def pipeline(context: dg.InitResourceContext) -> Iterator[RunContext]:
        with ExitStack() as stack:
            run = RunContext(context, terminal, stack, settings, results)
            try:
                yield run
            finally:
                run.record.error = run.end()

    return pipeline


def export_resource(
    settings: ExporterSettings | None, terminal: Progress | None
) -> dg.ResourceDefinition:
    @dg.resource(description="The folder of the run's inference, locked until the run ends.")
    def export(context: dg.InitResourceContext) -> Iterator[ExportRun]:
        with ExitStack() as stack:
            run = ExportRun(context, terminal, stack, settings)
            try:
                yield run
            finally:
                run.end()

    return export
