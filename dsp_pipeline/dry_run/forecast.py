"""The forecast of a whole run."""

from contextlib import closing
from dataclasses import dataclass, field, replace

from dsp_pipeline.config.settings import Settings
from dsp_pipeline.db.introspection import table_exists
from dsp_pipeline.db.postgres import Connection
from dsp_pipeline.dry_run import planned
from dsp_pipeline.dry_run.planned_files import FilePlan, plan_files
from dsp_pipeline.dry_run.rows import TablePlan, TablePreview
from dsp_pipeline.errors import NotLoadedError
from dsp_pipeline.migration.steps import RunOptions
from dsp_pipeline.migration.targets.cycle import inspect_cycle
from dsp_pipeline.portal import withdrawals
from dsp_pipeline.portal.databases import Databases
from dsp_pipeline.portal.partition_keys import state_of
from dsp_pipeline.portal.states import find_partition, state_names
from dsp_pipeline.portal.tables import LEVELS, dsp_table
from dsp_pipeline.runtime.progress import Progress


@dataclass
class Forecast:
    """What would happen if no guard stopped the run."""

    tables: list[TablePlan] = field(default_factory=list)
    #: It is None if no downloads are published.
    files: FilePlan | None = None
    guards: list[str] = field(default_factory=list)
    #: A run would first import these tables, which a dry run does not.
    skipped_imports: list[str] = field(default_factory=list)


def forecast_run(
    settings: Settings, progress: Progress, job: str | None, partition: str, options: RunOptions
) -> Forecast:
    """Works out what a run would do.

    For `migration` and `reconciliation`, the files are those of the downloads run that follows.
    """
    forecast = Forecast()
    databases = Databases(settings, progress)
    with closing(databases.dsp()) as dsp:
        options = replace(options, state=state_of(find_partition(state_names(dsp), partition)))

    def add_files(geo: Connection) -> None:
        if settings.publishes_downloads:
            reshaped = {
                table.table for table in forecast.tables if table.new_columns or table.new_srid
            }
            # The downloads run that follows another job is for all states.
            own = options if job in (None, "downloads") else replace(options, state=None)
            forecast.files, objection = plan_files(settings, progress, geo, reshaped, own)
            if objection:
                forecast.guards.append(objection)

    if job == "downloads":
        with closing(databases.geo()) as geo:
            if not table_exists(geo, dsp_table(LEVELS[2])):
                raise NotLoadedError(
                    "The targets have no territories yet. Run the migration first."
                )
            planned.begin(geo)
            add_files(geo)
        return forecast
    with inspect_cycle(settings, progress) as cycle:
        planned.begin(cycle.geo)
        for done, table in enumerate(cycle.tables.values()):
            progress.advance(table.name, done, len(cycle.tables))
            preview = TablePreview(cycle, table, options, reconciling=job == "reconciliation")
            forecast.tables.append(plan := preview.plan())
            forecast.guards += preview.guards(plan)
            if table.name == LEVELS[2] and (plan.added or plan.deleted or "geom" in plan.columns):
                progress.warn(
                    "Borders would change. For properties that are placed by their location, the "
                    "forecast knows only the borders that are loaded now, and may lack their files."
                )
        if withdrawals.unapplied(cycle.geo):
            progress.warn("The run would also finish a withdrawal, which is not counted here.")
        add_files(cycle.geo)
    return forecast
