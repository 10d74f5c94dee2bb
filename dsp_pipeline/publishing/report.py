"""What a run has done to the bucket."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from dsp_pipeline.formats import FORMATS
from dsp_pipeline.publishing.ledger import Entry

DOWNLOADS = "downloads"


@dataclass
class ObjectCounts:
    uploaded: int = 0
    unchanged: int = 0
    removed: int = 0
    bytes_uploaded: int = 0


@dataclass
class Exported:
    formats: list[str] = field(default_factory=list)
    territories: int = 0
    #: The counts of each format of the downloads, and of each other output, by its name.
    counts: dict[str, ObjectCounts] = field(default_factory=lambda: defaultdict(ObjectCounts))
    states: list[str] = field(default_factory=list)
    #: The states that a migration had yet to finish with, or that another run held.
    skipped: list[str | None] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    #: The objects that a withdrawal has deleted because they could not be rebuilt.
    taken_down: int = 0

    def counts_for(self, entry: Entry) -> ObjectCounts:
        is_download = entry.output == DOWNLOADS
        return self.counts[entry.key.partition("/")[0] if is_download else entry.output]

    @property
    def uploaded(self) -> Counter[str]:
        return self._of_downloads("uploaded")

    @property
    def unchanged(self) -> Counter[str]:
        return self._of_downloads("unchanged")

    @property
    def removed(self) -> Counter[str]:
        return self._of_downloads("removed")

    def _of_downloads(self, count: str) -> Counter[str]:
        """Gives one of the counts of the downloads, by format."""
        by_format = {
            name: getattr(it, count) for name, it in self.counts.items() if name in FORMATS
        }
        return +Counter(by_format)
