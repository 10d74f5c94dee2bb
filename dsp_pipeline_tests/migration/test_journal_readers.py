"""One entry in `READERS` is all that a new reader of the journal needs."""

from dataclasses import dataclass

import pytest

from dsp_pipeline.db.postgres import values
from dsp_pipeline.db.sql import fragment
from dsp_pipeline.migration import steps
from dsp_pipeline.migration.journal import entries
from dsp_pipeline.migration.journal_readers import READERS, JournalReader, ReaderResult
from dsp_pipeline.migration.tables.selection import name_problem


@dataclass(frozen=True)
class Announced(ReaderResult):
    ids: list[str]

    def summary(self):
        return f"Announced {', '.join(self.ids)}."


def announce(cycle, _):
    """Lists the rows that have changed."""
    query = "SELECT row_id FROM dsp_pipeline.ready_entry WHERE row_id IS NOT NULL AND {}"
    ids = values(cycle.geo, fragment(query, entries.due_to("announcer")))
    entries.finish(cycle.geo, cycle.dsp, "announcer")
    return Announced(ids)


@pytest.fixture
def with_announcer():
    reader = JournalReader("announcer", "announcements", f"{__name__}:announce", False)
    READERS.insert(1, reader)
    yield
    READERS.remove(reader)


def test_entry_gives_a_reader_its_turn_its_step_and_its_name(with_announcer):
    assert entries.readers_of("area_of_interest") == ["dsp_db", "kpis", "announcer", "flags"]
    assert entries.readers_of("legal_reserve") == ["kpis", "announcer", "flags"]
    assert entries.readers_of("territory_level_3") == ["dsp_db", "flags"]
    for job in steps.migration([]), steps.reconciliation([]):
        assert [(step.name, step.after) for step in job[-2:]] == [
            ("announcements", ["kpi_measure"]),
            ("territory_flags", ["announcements"]),
        ]
    assert "is taken" in name_problem("announcements")


@pytest.mark.slow
@pytest.mark.parametrize("is_measuring", [True, False])
def test_run_prints_what_a_new_reader_did_and_then_flags(with_announcer, watched, is_measuring):
    watched.config["execution-jobs"]["kpi-job"] = is_measuring
    watched.settle()
    watched.edit("property", "p3", owner="second")

    code, output, _ = watched.call("run", "migration")

    assert code == 0 and "Announced p3." in output
    assert watched.flagged() == {"B", "B1"}
    assert watched.geo.rows("SELECT FROM dsp_pipeline.ready_entry") == []
