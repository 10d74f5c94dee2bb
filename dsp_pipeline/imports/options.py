"""What an import is asked for, and what it reports."""

from collections.abc import Sequence
from dataclasses import dataclass, field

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
    #: If it is true, the sources take the place of those that they share keys with.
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
