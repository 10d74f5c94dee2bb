"""The columns, types and indexes that the portal and the Java jobs expect."""

from dataclasses import dataclass, replace

from dsp_pipeline.db.introspection import Column, Columns, Index
from dsp_pipeline.migration.tables.table import Table
from dsp_pipeline.portal.tables import LEVELS, PROPERTIES

_ROLES = {
    "id": Column("id", "varchar(255)", "varchar"),
    "area_of_interest_id": Column("area_of_interest_id", "varchar(255)", "varchar"),
    "territory_level_3_id": Column("territory_level_3_id", "varchar(64)", "varchar"),
    "created_at": Column("created_at", "timestamptz", "timestamptz"),
    "updated_at": Column("updated_at", "timestamptz", "timestamptz"),
    "area": Column("area", "numeric", "numeric"),
}

# What each type can take from other types with no loss.
_WIDENS = {
    "int4": ("int2",),
    "int8": ("int2", "int4"),
    "float8": ("int2", "int4", "float4"),
    "timestamptz": ("timestamp", "date"),
    "timestamp": ("date",),
}


def sync_key(name: str) -> str:
    if name in LEVELS:
        return name.replace("territory", "admin_unit")
    return name if name == PROPERTIES else f"dsp_{name}"


def territory_columns(name: str) -> Columns:
    parent = [Column("parent_id", "varchar(64)", "varchar")] if name != LEVELS[0] else []
    columns = [
        Column("id", "varchar(64)", "varchar"),
        Column("name", "varchar(255)", "varchar", required=True),
        *parent,
        replace(_ROLES["created_at"], required=True, has_default=True),
        _ROLES["updated_at"],
    ]
    return {column.name: column for column in columns}


def role_column(name: str, source: Column | None = None) -> Column:
    return replace(extra_column(source), name=name) if name == "label" and source else _ROLES[name]


def extra_column(source: Column) -> Column:
    """Returns the target's column for an extra column of the source.

    It keeps its type, but one that the target may not have, such as an enum, becomes text.
    """
    if not source.builtin:
        return Column(source.name, "text", "text")
    if source.base == "bpchar":
        length = "".join(f"({n})" for n in source.modifiers)
        return Column(source.name, f"varchar{length}", "varchar")
    return Column(source.name, source.type, source.base)


def holds(target: Column, source: Column) -> bool:
    """Tells whether the source's values fit. Text that is too long is rejected row by row."""
    if target.is_text or target.type == source.type:
        return True
    if target.base == "numeric" and not target.modifiers:
        return source.base in ("int2", "int4", "int8", "float4", "float8", "numeric")
    if target.base != source.base:
        return source.base in _WIDENS.get(target.base, ())
    if not target.modifiers or not source.modifiers:
        return not target.modifiers
    (digits, scale), (source_digits, source_scale) = _size(target), _size(source)
    return scale >= source_scale and digits - scale >= source_digits - source_scale


def common_type(target: Column, source: Column) -> str:
    """Returns a type that holds the values of both columns."""
    choices = extra_column(source), Column("", "numeric", "numeric")
    return next((it.type for it in choices if holds(it, target) and holds(it, source)), "text")


def _size(column: Column) -> tuple[int, int]:
    digits, scale, *_ = (*map(int, column.modifiers), 0)
    return digits, scale


@dataclass(frozen=True)
class Layout:
    """A property or layer table on one target."""

    columns: list[Column]
    indexes: list[Index]


def _geometry(name: str, kind: str, srid: int) -> Column:
    return Column(name, f"geometry({kind},{srid})", "geometry")


def _index(name: str, column: str, method: str = "btree") -> Index:
    return Index(name, [column], unique=False, method=method)


_BY_TERRITORY = _index("idx_area_of_interest_territory_level_3_id", "territory_level_3_id")


def geo_layout(table: Table) -> Layout:
    name = table.name
    indexes = [_index(f"{name}_geom_gist", "geom", "gist")]
    if name == PROPERTIES:
        indexes.append(_BY_TERRITORY)
    elif table.link:
        indexes.append(_index(f"{name}_aoi_id", table.link.column))
    indexes += [
        _index(f"{name}_{c}", c) for c in ("created_at", "updated_at") if c in table.columns
    ]
    columns = [field.target for field in table.fields]
    return Layout([*columns, _geometry("geom", "Geometry", table.srid)], indexes)


def copied_indexes(table: Table) -> list[Index]:
    """Returns the source's indexes on copied columns, named as the Java job names its copies."""
    renamed = {field.source.name: field.name for field in table.fields if field.source}
    return [
        replace(
            index, name=f"{table.name}_{index.name}", columns=[renamed[c] for c in index.columns]
        )
        for index in table.origin.indexes
        # Other methods need operator classes that the target may not have.
        if index.method in ("btree", "hash") and set(index.columns) <= set(renamed)
    ]


def dsp_layout(table: Table) -> Layout:
    columns = [field.target for field in table.fields if field.name != "area"]
    columns.append(_ROLES["area"])
    if "updated_at" not in table.columns:
        columns.append(_ROLES["updated_at"])
    columns.append(_geometry("boundary_box", "Polygon", table.srid))
    columns.append(_geometry("centroid_coordinates", "Point", table.srid))
    indexes = [
        _BY_TERRITORY,
        _index("area_of_interest_business_created_at", "created_at"),
        _index("area_of_interest_business_updated_at", "updated_at"),
        _index("idx_area_of_interest_boundary_box", "boundary_box", "gist"),
        _index("idx_area_of_interest_centroid_coordinates", "centroid_coordinates", "gist"),
    ]
    return Layout(columns, indexes)
