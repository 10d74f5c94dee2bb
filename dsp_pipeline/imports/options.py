"""What an import is asked for, and what it reports."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date

from dsp_pipeline.config.settings import PipelineSettings

SCHEMA = "imported"
#: In an origin, these come before the name of a layer and before a condition.
LAYER, WHERE = ", layer ", ", where "


@dataclass(frozen=True)
class ImportOptions:
    table: str | None = None
    layers: Sequence[str] = ()
    key: str | None = None
    srid: int | None = None
    encoding: str | None = None
    #: It names the delivery that the sources are, and says from which day their data is.
    delivery: str | None = None
    as_of: date | None = None
    #: If it is true, a file may take the place of a later one.
    roll_back: bool = False
    #: Each pair has a column's name in its table, and its new name in the files.
    renames: Sequence[tuple[str, str]] = ()
    dry_run: bool = False
    #: If it is true, a source is taken for a newer copy of a delivery in each doubtful case.
    replace: bool = False
    where: str | None = None
    #: It names the source's own column for the time of each row's last edit.
    updated_at: str | None = None
    confirm_deletes: bool = False
    #: If it is true, everything is read, even what looks unchanged.
    deep: bool = False
    limits: PipelineSettings = field(default_factory=PipelineSettings)
    #: It is true if the import is one of `pipeline.imports`.
    is_entry: bool = False

    def stored_origin(self, origin: str) -> str:
        """Appends the condition, so that two selections of one source keep each other's rows."""
        return f"{origin}{WHERE}{self.where}" if self.where else origin


@dataclass(frozen=True)
class Imported:
    table: str
    key: str
    rows: int
    new: int
    edited: int
    deleted: int
    #: Its rows have these values in `import_file`.
    origins: Sequence[str] = ()
    layers: Sequence[str] = ()
