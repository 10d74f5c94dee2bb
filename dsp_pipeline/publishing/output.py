"""What an output is: it says which objects it wants in the bucket, and the publisher does the rest.

There are two kinds. A `RowOutput` makes its objects from a territory's rows, whenever that
territory is pending. A `DocumentOutput` describes what has been published, and comes afterwards.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from pathlib import Path
from typing import ClassVar

from dsp_pipeline.config.settings import Settings
from dsp_pipeline.publishing.apply import Publisher
from dsp_pipeline.publishing.keys import Territory
from dsp_pipeline.publishing.ledger import Entries, Entry
from dsp_pipeline.publishing.plan import Wanted
from dsp_pipeline.publishing.published import Published
from dsp_pipeline.publishing.rows import StateRows
from dsp_pipeline.publishing.session import Session
from dsp_pipeline.publishing.themes import ThemeTable


class Output:
    #: Its name in the ledger and in reports. Its asset in Dagster is `download_NAME`.
    name: ClassVar[str]
    #: Each of its keys begins with one of these. The publisher looks there for old versions after a
    #: withdrawal, and for objects that the ledger has lost after a restore.
    prefixes: ClassVar[tuple[str, ...]]

    @classmethod
    def is_on(cls, settings: Settings) -> bool:
        """The objects of an output that is off are deleted."""
        return True

    @classmethod
    def forget_removed(cls, session: Session) -> None:
        """Drops its own records of the territories that are gone, or all of them if it is off."""

    @classmethod
    def is_whole(cls, entry: Entry, path: Path) -> bool:
        """A deep audit asks this of each object that it has downloaded."""
        return True

    def keeps(self, entry: Entry) -> bool:
        """Says whether an object stays although it was not wanted this time."""
        return False


class RowOutput(Output, ABC):
    #: Raise it when what the output writes changes. Every territory is then looked at again.
    version: ClassVar[int] = 1

    def __init__(self, rows: StateRows) -> None:
        """All outputs share `rows`, so they see one snapshot, and what one reads serves all."""
        self.rows, self.session = rows, rows.session

    @classmethod
    def covers(cls, territory: Territory) -> bool:
        return territory.is_real

    @classmethod
    def fixed_keys(cls, session: Session, territory: Territory) -> list[str]:
        """Gives the keys that are this territory's, whichever territory wrote them last."""
        return []

    def needs_rows(self, territory: Territory, table: ThemeTable, entries: Entries) -> bool:
        """Says whether it will write this theme's rows, which are then read once for all."""
        return False

    def prepare(self, territory: Territory, publisher: Publisher) -> None:
        """Brings its own records up to date. A run calls this first; a comparison never does."""

    @abstractmethod
    def wanted(self, territory: Territory, entries: Entries) -> Iterable[Wanted]:
        """Yields the territory's objects. `entries` are those that it has now."""


#: The objects of a group may link to those of an earlier group, which are stored by then.
Groups = Iterable[list[Wanted]]


#: A document that names properties has this label, with `places.withdrawals_version`. A later
#: withdrawal deletes the document if it cannot be made again.
WITHDRAWALS = "withdrawals"


class DocumentOutput(Output):
    def __init__(self, published: Published) -> None:
        self.published, self.session = published, published.session

    @classmethod
    def depends_on(cls, session: Session) -> object:
        """Gives what its documents are made from, besides the ledger and the statistics."""
        return None

    def of_country(self) -> Groups:
        """This is asked before the states' documents are written, and again after."""
        return []

    def of_state(self, state_id: str) -> Groups:
        """Yields the documents of a state and its municipalities."""
        return []
