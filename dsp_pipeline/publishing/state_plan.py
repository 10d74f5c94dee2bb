"""The plan for the objects that are made from the rows of some territories of one state."""

from collections import defaultdict
from collections.abc import Iterator

from dsp_pipeline.publishing import ledger, outputs
from dsp_pipeline.publishing.keys import Territory
from dsp_pipeline.publishing.ledger import Entries
from dsp_pipeline.publishing.output import RowOutput
from dsp_pipeline.publishing.plan import PlanStep, plan
from dsp_pipeline.publishing.rows import StateRows
from dsp_pipeline.publishing.themes import ThemeTable


class StatePlan:
    def __init__(self, rows: StateRows) -> None:
        self._session = rows.session
        self._outputs = [output(rows) for output in outputs.of_rows(rows.session.settings)]
        self._entries: dict[tuple[Territory, str], Entries] = {}
        self.read_ledger(list(rows.level_3_ids))

    def read_ledger(self, territories: list[Territory]) -> None:
        session = self._session
        owned: dict[object, Entries] = defaultdict(dict)
        owners = ledger.owned_by(territory.owner for territory in territories)
        for key, entry in session.ledger.read(owners, ledger.of_outputs(self._names)).items():
            owned[entry.owner, entry.output][key] = entry
        for output in self._outputs:
            fixed = {t: output.fixed_keys(session, t) for t in territories if output.covers(t)}
            # Two territories can swap their names, and so their keys.
            at_fixed_keys = session.ledger.look_up([key for keys in fixed.values() for key in keys])
            for territory, keys in fixed.items():
                if keys:
                    entries = {key: at_fixed_keys[key] for key in keys if key in at_fixed_keys}
                else:
                    entries = owned[territory.owner, output.name]
                self._entries[territory, output.name] = entries

    @property
    def _names(self) -> list[str]:
        return [output.name for output in self._outputs]

    def outputs(self, territory: Territory) -> list[RowOutput]:
        return [output for output in self._outputs if output.covers(territory)]

    def entries(self, territory: Territory, output: RowOutput) -> Entries:
        return self._entries[territory, output.name]

    def tables_to_read(self, territory: Territory) -> list[ThemeTable]:
        return [
            table
            for table in self._session.themes.tables
            if any(
                output.needs_rows(territory, table, self.entries(territory, output))
                for output in self.outputs(territory)
            )
        ]

    def steps(self, territory: Territory, output: RowOutput) -> Iterator[PlanStep]:
        entries = self.entries(territory, output)
        return plan(output.name, output.wanted(territory, entries), entries, output.keeps)
