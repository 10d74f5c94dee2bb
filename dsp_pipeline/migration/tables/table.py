"""The description of a table that drives the copier."""

from dataclasses import dataclass, field

from psycopg.sql import Composable, Identifier

from dsp_pipeline.db.introspection import Column, Index
from dsp_pipeline.db.sql import TRUE
from dsp_pipeline.portal.signatures import signature
from dsp_pipeline.portal.tables import LEVELS, Link, dsp_table, link_of

#: `dsp import` gives this key to a table that has none. It is a hash of each row's contents.
CONTENT_KEY = "import_id"
#: `dsp import` sets this column when any value of a row changes, even a private one.
IMPORT_UPDATED = "import_updated_at"


@dataclass(frozen=True)
class Field:
    """An attribute that is copied.

    A level 3 that is found by location has no source, and nor has a reference's absent label.
    """

    source: Column | None
    target: Column

    @property
    def name(self) -> str:
        return self.target.name

    @property
    def is_withheld(self) -> bool:
        """Says whether it stays NULL. The time of an import shows what to copy, but is no edit."""
        is_stamp = self.source is not None and self.source.name == IMPORT_UPDATED
        return is_stamp and self.name == "updated_at"

    @property
    def staged_type(self) -> str:
        """Returns the type in `staged`.

        Text has no limit there, as a cast would cut it silently.
        """
        return "text" if self.target.is_text or not self.target.builtin else self.target.type


@dataclass(frozen=True)
class Origin:
    """Where a table's rows come from."""

    written: str
    relation: Composable
    where: str
    key: Column
    key_is_unique: bool
    geometry: Column
    #: They are the creation date, and then the update date if there is one. A reference may have
    #: neither, and only scans then find its changes.
    dates: tuple[Column, ...]
    zone: str
    indexes: tuple[Index, ...]
    #: It is true if the rows have the system column xmin, which every write changes. A view's rows
    #: do not have it.
    has_xmin: bool
    #: This condition leaves out withdrawn properties, or their features.
    not_withdrawn: Composable = field(default_factory=lambda: TRUE)


@dataclass(frozen=True)
class Table:
    name: str
    sync_key: str
    origin: Origin
    #: They are in the table's order, and `id` is one of them.
    fields: tuple[Field, ...]
    srid: int
    in_degrees: bool
    #: The target's `geom` accepts this type, such as GEOMETRY or MULTIPOLYGON.
    geometry_type: str

    @property
    def target(self) -> Identifier:
        return dsp_table(self.name)

    @property
    def link(self) -> Link | None:
        return link_of(self.name)

    @property
    def is_territory(self) -> bool:
        return self.name in LEVELS

    @property
    def columns(self) -> list[str]:
        return [field.name for field in self.fields]

    @property
    def link_field(self) -> Field | None:
        link = self.link
        return next((f for f in self.fields if link and f.name == link.column), None)

    @property
    def signature(self) -> str:
        """Returns a digest of the settings that decide how a row is copied.

        When it changes, rows behind the watermark may come out differently.
        """
        origin = self.origin
        return signature(
            origin.relation.as_string(),
            origin.where,
            origin.geometry.name,
            [date.name for date in origin.dates],
            origin.zone,
            [
                (field.name, field.source and field.source.name)
                for field in self.fields
                if not field.is_withheld
            ],
            self.srid,
        )
