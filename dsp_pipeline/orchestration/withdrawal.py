"""`dsp withdraw` and `dsp run --confirm-restore` as jobs."""

from dataclasses import asdict

import dagster as dg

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
    reason: str | None = None


@dg.op(pool="migration")
def withdraw(
    context: dg.OpExecutionContext,
    config: WithdrawalOptions,
    pipeline: dg.ResourceParam[RunContext],
) -> None:
    with pipeline.step():
        request = Withdrawal.as_typed(config.ids, config.columns, config.undo, config.reason)
        done = work.withdraw(pipeline.settings, pipeline.progress, request)
    pipeline.results["withdraw"] = done
    context.add_output_metadata(asdict(done))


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
