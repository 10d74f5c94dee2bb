"""`dsp withdraw` and `dsp run --confirm-restore` as jobs."""

from contextlib import closing
from dataclasses import asdict

import dagster as dg

from dsp_pipeline.config.settings import Settings
from dsp_pipeline.health.servers import failure_of
from dsp_pipeline.orchestration.assets.listings import show_rejects, show_withdrawn
from dsp_pipeline.orchestration.jobs import URGENT
from dsp_pipeline.orchestration.resources import RunContext
from dsp_pipeline.portal import gate
from dsp_pipeline.portal.databases import Databases
from dsp_pipeline.withdrawal import withdraw as work
from dsp_pipeline.withdrawal.request import Withdrawal


class WithdrawalOptions(dg.Config):
    ids: list[str] = []  # noqa: RUF012
    columns: list[str] = []  # noqa: RUF012
    undo: bool = False
    #: With None as its default, the launchpad's template would leave it out.
    reason: str | None = ""


@dg.op(pool="migration")
def withdraw(
    context: dg.OpExecutionContext,
    config: WithdrawalOptions,
    pipeline: dg.ResourceParam[RunContext],
) -> None:
    with pipeline.step():
        request = Withdrawal.as_typed(config.ids, config.columns, config.undo, config.reason)
        try:
            done = work.withdraw(pipeline.settings, pipeline.progress, request)
        finally:
            # A withdrawal that has failed part of the way is recorded all the same.
            failure_of(lambda: _refresh_lists(context, pipeline.settings))
    context.log.info(" ".join(done.sentences))
    pipeline.results["withdraw"] = done
    context.add_output_metadata({k: it for k, it in asdict(done).items() if k != "sentences"})


def _refresh_lists(context: dg.OpExecutionContext, settings: Settings) -> None:
    if not context.instance.is_ephemeral:
        show_withdrawn(context.instance, settings)
        with closing(Databases(settings).geo()) as geo:
            show_rejects(context, geo)


@dg.job(run_tags=URGENT)
def withdrawal() -> None:
    """Takes properties, or columns written as TABLE.COLUMN, out of both targets and every file."""
    withdraw()


@dg.op(pool="migration")
def accept_restore(pipeline: dg.ResourceParam[RunContext]) -> None:
    with pipeline.step():
        gate.confirm_restore(Databases(pipeline.settings, pipeline.progress))


@dg.job(run_tags=URGENT)
def confirm_restore() -> None:
    """Lets the jobs go on after a restore. Repeat first the withdrawals that it has lost."""
    accept_restore()
