"""The steps that read the journal. A new one is its function and an entry in `READERS`.

The entry has the journal wait for the reader, makes it a step and an asset of both jobs, keeps
layers from taking its name, and has `dsp run` print its result.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass


@dataclass(frozen=True)
class JournalReader:
    #: The journal stores it in the column `awaits`, so it can never change.
    name: str
    #: It names the reader's step and its asset.
    step: str
    #: It is written as "module:function", because the function imports what reads this list.
    #: The function takes the `Cycle` and the `RunOptions`, and returns a `ReaderResult`.
    function: str
    reads_territories: bool


@dataclass(frozen=True)
class ReaderResult(ABC):
    """A reader returns a dataclass of this kind. Dagster shows its fields."""

    @abstractmethod
    def summary(self) -> str:
        """Returns the sentence that `dsp run` prints."""


#: They take turns in this order. The downloads wait for every reader up to "flags".
READERS = [
    JournalReader(
        name="kpis",
        step="kpi_measure",
        function="dsp_pipeline.migration.steps:measure",
        reads_territories=False,
    ),
    JournalReader(
        name="flags",
        step="territory_flags",
        function="dsp_pipeline.migration.steps:flag",
        reads_territories=True,
    ),
]


def step_names() -> list[str]:
    return [reader.step for reader in READERS]
