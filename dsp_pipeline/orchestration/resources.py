"""What the steps of a run share. No resource has config: Dagster would show the passwords."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property

import dagster as dg

from dsp_pipeline.config.exporter import ExporterSettings, load_exporter_settings
from dsp_pipeline.config.settings import Settings, load_settings
from dsp_pipeline.errors import PipelineError
from dsp_pipeline.inference.export import Export, open_export
from dsp_pipeline.migration.cycle import Cycle, open_cycle
from dsp_pipeline.orchestration.heartbeat import beating
from dsp_pipeline.orchestration.partitions import ALL, TAG, add_inference, sync_partitions
from dsp_pipeline.services.failures import explained
from dsp_pipeline.services.postgres import Databases
from dsp_pipeline.services.progress import Progress
from dsp_pipeline.services.runs import Run, recording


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


@contextmanager
def reported() -> Iterator[None]:
    """Shows an expected failure in Dagster as its message."""
    try:
        with explained():
            yield
    except PipelineError as error:
        raise dg.Failure(str(error)) from error


class Pipeline:
    """Lives as long as the run's process, so that one lock covers all the steps of a cycle."""

    def __init__(self, settings: Settings, progress: Progress, run: Run, stack: ExitStack) -> None:
        self.settings, self.progress, self._run, self._stack = settings, progress, run, stack
        #: The run's partition, or None for `all`. Assets with no partitions follow it too.
        self.state = None if run.partition == ALL else run.partition

    @cached_property
    def cycle(self) -> Cycle:
        return self._stack.enter_context(open_cycle(self.settings, self.progress))

    @contextmanager
    def step(self) -> Iterator[None]:
        """Reports a failure, and keeps the first one for `dsp status`."""
        try:
            with reported():
                yield
        except BaseException as error:
            said = error.description if isinstance(error, dg.Failure) else type(error).__name__
            self._run.error = self._run.error or said
            raise


@contextmanager
def _begin(
    context: dg.InitResourceContext,
    terminal: Progress | None,
    settings: Settings | ExporterSettings,
) -> Iterator[tuple[Progress, ExitStack]]:
    assert context.instance and context.log and context.run
    progress = _RunLog(context.log, terminal)
    for warning in settings.warnings:
        progress.warn(warning)
    timeout = settings.pipeline.heartbeat_timeout_seconds
    with beating(context.instance, context.run.run_id, timeout), ExitStack() as stack:
        yield progress, stack


def pipeline_resource(
    settings: Settings | None, terminal: Progress | None
) -> dg.ResourceDefinition:
    @dg.resource(description="The databases and the bucket that the settings name.")
    def pipeline(context: dg.InitResourceContext) -> Iterator[Pipeline]:
        assert context.instance and context.run
        with reported():
            current = settings or load_settings()
            sync_partitions(context.instance, current)
        job = context.run.job_name
        run = Run(
            context.run.run_id,
            "assets" if job.startswith("__") else job,
            context.run.tags.get(TAG, ALL),
        )
        with recording(Databases(current), run), _begin(context, terminal, current) as begun:
            yield Pipeline(current, begun[0], run, begun[1])

    return pipeline


def export_resource(
    settings: ExporterSettings | None, terminal: Progress | None
) -> dg.ResourceDefinition:
    @dg.resource(description="The folder of the run's inference, locked until the run ends.")
    def export(context: dg.InitResourceContext) -> Iterator[Export]:
        assert context.instance and context.run
        with reported():
            current = settings or load_exporter_settings()
            id = context.run.tags.get(TAG, "")
            add_inference(context.instance, id)
        with _begin(context, terminal, current) as (progress, stack):
            with reported():
                opened = stack.enter_context(open_export(current, id, progress))
            yield opened

    return export
