"""What a writer is given, and what it gives back."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from psycopg.sql import SQL, Composable, Identifier

from dsp_pipeline.db.introspection import Column, Crs
from dsp_pipeline.db.snapshot import Snapshot
from dsp_pipeline.db.sql import column_list, fragment, listed, statement


@dataclass(frozen=True)
class FeatureTable:
    """A table as the files present it."""

    #: It names the table or the members inside a file.
    name: str
    #: It stands before the key in a feature's id.
    id_prefix: str
    table: Composable
    #: They are in the table's order, and include the geometries.
    columns: tuple[Column, ...]
    key: tuple[str, ...]
    crs: Crs
    escape_formulas: bool = True

    @property
    def geometry_column(self) -> Column:
        return next(column for column in self.columns if column.base == "geometry")

    @property
    def attributes(self) -> list[Column]:
        """Returns all columns but the main geometry. A second geometry is written as WKT."""
        return [column for column in self.columns if column != self.geometry_column]

    @property
    def geometry(self) -> Composable:
        """Returns SQL for the geometry in the layer's CRS, even if the column enforces none."""
        name = Identifier(self.geometry_column.name)
        if self.geometry_column.srid or not self.crs.srid:
            return name
        either = (
            "CASE ST_SRID({0}) WHEN 0 THEN ST_SetSRID({0}, {1}) ELSE ST_Transform({0}, {1}) END"
        )
        return fragment(either, name, self.crs.srid)

    @property
    def feature_id(self) -> Composable:
        return fragment("concat_ws('.', {}, {})", self.id_prefix, column_list(self.key))


@dataclass(frozen=True)
class Extract:
    """The rows of a layer that go into one file."""

    snapshot: Snapshot
    layer: FeatureTable
    condition: Composable
    #: A subquery is sorted by these columns before the key.
    grouped_by: tuple[str, ...] = ()
    #: Where it is known, a writer may share a large extract among connections.
    expected_rows: int = 0
    #: If the rows have been read already, these are Arrow batches as the format `encodes` them.
    rows: Iterable[Any] | None = None
    #: It is called with the number of rows in each batch that is streamed.
    on_rows: Callable[[int], None] = lambda rows: None
    #: If it is true, a format that needs a geometry keeps the rows that have none.
    keeps_undrawn: bool = False

    def select(self, what: list[Composable], also: Composable | None = None) -> Composable:
        """Returns a query for the rows in key order, so that the same rows give the same bytes."""
        layer = self.layer
        if not isinstance(layer.table, Identifier):
            order = column_list((*self.grouped_by, *layer.key), "t")
            return fragment("{} ORDER BY {}", self.aggregate(what, also), order)
        key = [Identifier("t", name) for name in layer.key]
        return statement(
            "formats/select_in_key_order",
            what=numbered(what),
            keys=self.aggregate(key, also),
            table=layer.table,
            key=listed(key),
            sorted_key=column_list((f"c{i}" for i in range(len(key))), "k"),
        )

    def aggregate(self, what: Sequence[Composable], also: Composable | None = None) -> Composable:
        query = "SELECT {} FROM {} AS t WHERE {} AND {}"
        return fragment(
            query, numbered(what), self.layer.table, self.condition, also or SQL("true")
        )


def numbered(what: Sequence[Composable]) -> Composable:
    """Returns a select list whose columns are c0, c1 and so on."""
    return listed(fragment("{} AS {}", part, Identifier(f"c{i}")) for i, part in enumerate(what))


@dataclass
class Written:
    rows: int = 0
    #: They say what the format could not hold, such as "name: cut at 254 bytes (3 rows)".
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Format:
    extension: str
    content_type: str
    write: Callable[[Extract, Path], Written]
    #: It raises unless the file is whole and holds this many rows.
    check: Callable[[Path, int], None]
    #: It is set if the format has only one CRS.
    srid: int | None = None
    #: If it is true, rows with no geometry are left out.
    needs_geometry: bool = False
    #: It returns what `write` reads of each row. With it, rows can be read once for all formats.
    selects: Callable[[FeatureTable], list[Composable]] | None = None
    #: It turns an Arrow batch of those columns into the form that the file has.
    encodes: Callable[[Any], Any] = lambda batch: batch
