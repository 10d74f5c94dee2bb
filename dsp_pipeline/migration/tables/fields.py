"""Which source column goes to which column of the targets, and whether it fits there."""

from dataclasses import replace

from dsp_pipeline.config.screening import ReferenceSettings
from dsp_pipeline.config.tables import LayerSettings, PropertySettings, TerritorySettings
from dsp_pipeline.db.introspection import Column, Columns, resolve_name
from dsp_pipeline.migration.tables import contract
from dsp_pipeline.migration.tables.source_table import DATES, SourceTable
from dsp_pipeline.migration.tables.table import Field
from dsp_pipeline.portal.tables import LEVELS, qualified_name

_GEOMETRIES = {"geom", "boundary_box", "centroid_coordinates"}


def of_territory(
    source: SourceTable,
    block: TerritorySettings,
    stored: Columns,
    key: Column | None,
    geometry: Column | None,
) -> list[Field]:
    table = source.entry.name
    known = stored or contract.territory_columns(table)
    known = {name: column for name, column in known.items() if column.base != "geometry"}
    mapping = {resolve_name(old, source.columns): new for old, new in block.column_mapping.items()}
    fields: dict[str, Field] = {}
    for written in block.persist_columns:
        column = source.column("persist-columns", written)
        if column is None or column == geometry:
            continue
        wanted = mapping.get(column.name, column.name)
        name = resolve_name(wanted, known)
        if name is None:
            source.problem(
                "column-mapping",
                f"{column.name!r} would go to {wanted!r}, which dsp.{table} does not have. "
                f"Map it to one of {', '.join(known)}, or add it to both targets.",
            )
        elif name in fields and fields[name].source != column:
            source.problem("column-mapping", f"two columns go to {name!r}. Remove one.")
        else:
            fields[name] = Field(column, known[name])
    if key and ("id" not in fields or fields["id"].source != key):
        source.problem("persist-columns", f"list the key {key.name!r} here and map it to id.")
    if "name" not in fields:
        source.problem("persist-columns", "no column goes to name. List one and map it.")
    return [fields[name] for name in known if name in fields]


def of_reference(
    source: SourceTable,
    block: ReferenceSettings,
    key: Column | None,
    created: Column | None,
    updated: Column | None,
) -> list[Field]:
    roles = {"id": key, "created_at": created, "updated_at": updated}
    fields = [Field(it, contract.role_column(name)) for name, it in roles.items() if it]
    label = source.column("label-column", block.label_column)
    return [*fields, Field(label, Column("label", "text", "text"))]


def of_feature(
    source: SourceTable,
    block: PropertySettings | LayerSettings,
    key: Column | None,
    created: Column | None,
    updated: Column | None,
    geometry: Column | None,
) -> list[Field]:
    dates = {"created_at": created, "updated_at": updated}
    if isinstance(block, LayerSettings):
        link = source.column("area-of-interest-id-column", block.area_of_interest_id_column)
        label = source.column("label-column", block.label_column)
        roles = {"id": key, "area_of_interest_id": link, **dates, "label": label}
    else:
        link = source.column("territory-level-3-column", block.territory_level_3_column)
        area = source.column("total-area-column", block.total_area_column)
        roles = {"id": key, **dates, "territory_level_3_id": link, "area": area}
    fields = [
        Field(column, contract.role_column(name, column))
        for name, column in roles.items()
        if column or name == "territory_level_3_id"
    ]
    taken = [*roles.values(), geometry]
    for written in block.additional_columns:
        column = source.column("additional-columns", written)
        if column and (column in taken or column.name.lower() in {*roles, *_GEOMETRIES}):
            source.problem(
                "additional-columns",
                f"{written!r} is listed twice, has a role already, or is a name that the "
                "target uses itself. Remove it, or rename it in a view.",
            )
        elif column:
            taken.append(column)
            fields.append(Field(column, contract.extra_column(column)))
    return fields


def fit(source: SourceTable, field: Field, stored: dict[str, Columns]) -> Field:
    """Returns the field as the existing tables hold it. `stored` has each target's columns."""
    existing = {side: found[field.name] for side, found in stored.items() if field.name in found}
    target = existing.get("geo-target", field.target)
    if field.source is None:
        return replace(field, target=target)
    for side, column in (existing or {"geo-target": target}).items():
        if not contract.holds(column, field.source):
            remedy = f"The portal needs that type, so cast the column to {column.base} in a view."
            if contract.holds(field.target, field.source):
                remedy = (
                    f"Change the type on {' and '.join(existing)} with ALTER TABLE to "
                    f"{contract.common_type(column, field.source)}, which keeps the stored values, "
                    "or cast it in a view."
                )
            source.problem(
                "source-table",
                f"column {field.source.name!r} is {field.source.type}, which does not fit "
                f"{qualified_name(source.entry.name)}.{column.name} ({column.type}) on {side}. "
                f"{remedy}",
            )
    if target.base == "timestamptz" and field.source.base in DATES:
        source.need_zone(field.source)
    return replace(field, target=target)


def check_targets(
    source: SourceTable, fields: tuple[Field, ...], stored: dict[str, Columns]
) -> None:
    table = source.entry.name
    filled = {field.name for field in fields}
    for side, columns in stored.items():
        if not columns:
            continue
        needed = {"id", "geom" if side == "geo-target" else "boundary_box"}
        if table in LEVELS:
            needed |= filled
        for name in sorted(needed - set(columns)):
            source.problem(
                "target-table",
                f"dsp.{table} on {side} has no column {name!r}. Add it, and check that "
                "spring.datasource.target and geo-target are not swapped.",
            )
        for column in columns.values():
            if column.required and not (column.has_default or column.name in filled | _GEOMETRIES):
                source.problem(
                    "target-table",
                    f"dsp.{table}.{column.name} on {side} is NOT NULL, but nothing fills it. "
                    "Copy a column to it, or give it a default.",
                )
