"""The last step of a cycle: marks the territories whose download files have changed."""

from dataclasses import dataclass

from psycopg.sql import SQL

from dsp_pipeline.errors import GuardError
from dsp_pipeline.migration import journal
from dsp_pipeline.migration.cycle import Cycle
from dsp_pipeline.services import territories
from dsp_pipeline.services.postgres import values
from dsp_pipeline.services.sql import fragment

_DUE = SQL("awaits = ARRAY['flags']")


@dataclass(frozen=True)
class Flagged:
    level_2: list[str]
    level_3: list[str]
    #: The level 2 territories in which anything was flagged.
    states: list[str]


def incomplete_loads(cycle: Cycle) -> list[str]:
    return values(cycle.geo, fragment("SELECT table_name FROM dsp_pipeline.load ORDER BY 1"))


def raise_flags(cycle: Cycle) -> Flagged:
    if incomplete := incomplete_loads(cycle):
        raise GuardError(
            f"No flag is raised while the load of {', '.join(incomplete)} is incomplete, since "
            "the files would mix old and new data. Run the migration for partition `all`."
        )
    due = territories.affected(cycle.geo, _DUE)
    territories.raise_flags(cycle.dsp, ((row.level, row.id) for row in due))
    journal.finish(cycle.geo, cycle.dsp, "flags", _DUE)
    journal.purge(cycle.geo, cycle.settings.pipeline.journal_retention_days)
    return Flagged(
        level_2=sorted(row.id for row in due if row.level == 2),
        level_3=sorted(row.id for row in due if row.level == 3),
        states=sorted({row.state for row in due if row.state}),
    )


def changed_states(cycle: Cycle, table_name: str) -> list[str]:
    """The states in which a table has changes that are still on their way."""
    entries = fragment("table_name = {}", table_name)
    return sorted({row.state for row in territories.affected(cycle.geo, entries) if row.state})
