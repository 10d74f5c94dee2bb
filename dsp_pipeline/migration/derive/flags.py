"""The last step of a cycle: marks the territories whose download files have changed."""

from dataclasses import dataclass

from dsp_pipeline.db.postgres import Connection
from dsp_pipeline.db.sql import fragment
from dsp_pipeline.errors import GuardError
from dsp_pipeline.migration.journal import entries
from dsp_pipeline.migration.journal_readers import ReaderResult
from dsp_pipeline.migration.load.incremental import incomplete_loads
from dsp_pipeline.portal import territories


@dataclass(frozen=True)
class Flagged(ReaderResult):
    level_2: list[str]
    level_3: list[str]
    #: Something was flagged in each of these level 2 territories.
    states: list[str]

    def summary(self) -> str:
        level_2 = len(self.level_2)
        level_3 = len(self.level_3)
        return f"Flagged {level_2:,} level 2 and {level_3:,} level 3 territories."


def raise_flags(geo: Connection, dsp: Connection) -> Flagged:
    if incomplete := incomplete_loads(geo):
        raise GuardError(
            f"No flag is raised while the load of {', '.join(incomplete)} is incomplete, since "
            "the files would mix old and new data. Run the migration for partition `all`."
        )
    due = territories.affected(geo, entries.due_to("flags"), territories.read_own_filters(dsp))
    since = entries.waiting_since(geo, entries.due_to("flags"))
    territories.raise_flags(dsp, ((row.level, row.id) for row in due), since)
    entries.finish(geo, dsp, "flags")
    return Flagged(
        level_2=sorted(row.id for row in due if row.level == 2),
        level_3=sorted(row.id for row in due if row.level == 3),
        states=sorted({row.state for row in due if row.state}),
    )


def changed_states(geo: Connection, table_name: str) -> list[str]:
    """Returns the states in which a table has changes that are still on their way."""
    affected = territories.affected(geo, fragment("table_name = {}", table_name))
    return sorted({row.state for row in affected if row.state})
