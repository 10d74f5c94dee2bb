"""The one resource: a run's settings and, once a step asks for it, its migration lock."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property

import dagster as dg

from dsp_pipeline.config.settings import Settings, load_settings
from dsp_pipeline.errors import PipelineError
from dsp_pipeline.migration.cycle import Cycle, open_cycle
from dsp_pipeline.orchestration.partitions import ALL, TAG, sync_partitions
from dsp_pipeline.services.failures import explained
from dsp_pipeline.services.progress import Progress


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


class Pipeline:
    """Lives as long as the run's process, so that one lock covers all the steps of a cycle."""

    def __init__(
        self, settings: Settings, progress: Progress, state: str | None, stack: ExitStack
    ) -> None:
        self.settings, self.progress, self._stack = settings, progress, stack
        #: The run's partition, or None for `all`. Assets with no partitions follow it too.
        self.state = state

    @cached_property
    def cycle(self) -> Cycle:
        return self._stack.enter_context(open_cycle(self.settings, self.progress))


@contextmanager
def reported() -> Iterator[None]:
    """Shows an expected failure in Dagster as its message."""
    try:
        with explained():
            yield
    except PipelineError as error:
        raise dg.Failure(str(error)) from error


def pipeline_resource(
    settings: Settings | None, terminal: Progress | None
) -> dg.ResourceDefinition:
    """It has no config of its own: Dagster would show that, passwords included."""

    @dg.resource(description="The databases and the bucket that the settings name.")
    def pipeline(context: dg.InitResourceContext) -> Iterator[Pipeline]:
        assert context.instance and context.log and context.run
        progress = _RunLog(context.log, terminal)
        with reported():
            current = settings or load_settings()
            sync_partitions(context.instance, current)
        for warning in current.warnings:
            progress.warn(warning)
        key = context.run.tags.get(TAG, ALL)
        with ExitStack() as stack:
            yield Pipeline(current, progress, None if key == ALL else key, stack)

    return pipeline
