"""The table of model results, and which of its rows an export takes."""

from collections.abc import Sequence
from dataclasses import dataclass

from psycopg.sql import SQL, Composable, Identifier

from dsp_pipeline.config.base import nearest
from dsp_pipeline.config.exporter import Converter, ExporterSettings
from dsp_pipeline.db import introspection
from dsp_pipeline.db.introspection import Column, Crs
from dsp_pipeline.db.postgres import Connection, Server
from dsp_pipeline.db.sql import fragment, listed, statement
from dsp_pipeline.errors import ConfigError
from dsp_pipeline.formats.extract import FeatureTable

#: Like the other columns that an export adds, its name is too long to be a field's.
MAP = "exported_row_map"
_TYPES = {
    "text": ("text", "text", "{}::text"),
    # Through text, so that the float4 0.1 does not become 0.10000000149.
    "double": ("float8", "float8", "{}::text::float8"),
    "long": ("numeric(17,0)", "numeric", "{}::numeric(17,0)"),
}
_SHAPES = {
    "all": "(SELECT {}, 1)",
    "first": "(SELECT ST_GeometryN({}, 1), 1)",
    "explode": "(SELECT d.geom, d.path[1] FROM ST_Dump({}) AS d)",
}


@dataclass(frozen=True)
class Request:
    """What one export is to hold and to write."""

    inference_id: str
    batch_ids: tuple[int, ...]
    #: If it is empty, every map is exported.
    map_ids: tuple[str, ...] = ()
    merged: bool = True
    per_map: bool = True
    #: The modes without `--batch` keep invalid and out-of-bounds rows, and register no layer.
    legacy: bool = False


def request_from(converter: Converter, batch_mode: bool) -> Request:
    needed = {"inference-id": converter.inference_id, "batch-ids": converter.batch_ids}
    if missing := [key for key, value in needed.items() if not value]:
        example = {"inference-id": "inference-id=NAME", "batch-ids": "batch-ids[0]=252"}
        raise ConfigError(
            *(
                f"converter.{key}: is required. Add it to the settings, or pass "
                f"--converter.{example[key]}."
                for key in missing
            )
        )
    id = str(converter.inference_id)
    batches = tuple(sorted(set(converter.batch_ids)))
    if batch_mode:
        return Request(id, batches)
    maps = tuple(converter.map_ids)
    per_map = converter.mode == "map_ids" or (converter.mode == "resolve" and bool(maps))
    return Request(id, batches, maps, merged=not per_map, per_map=per_map, legacy=True)


def results_server(settings: ExporterSettings) -> Server:
    return Server("spring.datasource", settings.spring.datasource, settings.pipeline)


@dataclass(frozen=True)
class ResultsTable:
    converter: Converter
    table: Identifier
    id: Column
    batch: Column
    map: Column
    geometry: Column
    #: It holds the source column of each of the converter's fields.
    sources: tuple[Column, ...]
    crs: Crs

    @property
    def fields(self) -> list[Column]:
        return [Column(field.name, *_TYPES[field.type][:2]) for field in self.converter.fields]

    def parts(self, request: Request) -> dict[str, object]:
        """Returns the parts that the statements under sql/exporter are filled with."""
        names = {
            role: Identifier("r", getattr(self, role).name)
            for role in ("id", "batch", "map", "geometry")
        }
        chosen = fragment("{} = ANY ({}::int8[])", names["batch"], list(request.batch_ids))
        if request.map_ids:
            maps = list(request.map_ids)
            chosen = fragment("{} AND {}::text = ANY ({}::text[])", chosen, names["map"], maps)
        fault = statement(
            "exporter/name_fault",
            geometry=names["geometry"],
            srid=self.crs.srid,
            lenient=request.legacy,
            **self.converter.bounds.model_dump(),
        )
        values = []
        for field, source in zip(self.converter.fields, self.sources, strict=True):
            cast = (
                "{}" if source.base == _TYPES[field.type][1] == "float8" else _TYPES[field.type][2]
            )
            value = fragment(cast, Identifier("r", source.name))
            values.append(fragment("{} AS {}", value, Identifier(field.name)))
        return {
            **names,
            "table": self.table,
            "chosen": chosen,
            "fault": fault,
            "fields": listed(values),
            "shapes": fragment(_SHAPES[self.converter.multipolygon], names["geometry"]),
        }

    def kept(self, request: Request, left_out: Sequence[str | None]) -> Composable:
        """Returns a query for the exported rows.

        Only those that share an id with a row that was left out are tested again.
        """
        return statement("exporter/select_kept", left_out=list(left_out), **self.parts(request))

    def layer(self, request: Request, left_out: Sequence[str | None]) -> FeatureTable:
        table = SQL("({}\n)").format(self.kept(request, left_out))
        shape = Column("the_geom", f"geometry(Geometry,{self.crs.srid})", "geometry")
        key = (
            ("exported_row_id", "exported_row_part")
            if self.converter.multipolygon == "explode"
            else ("exported_row_id",)
        )
        name = request.inference_id
        return FeatureTable(name, name, table, (*self.fields, shape), key, self.crs)


def describe_results(connection: Connection, converter: Converter) -> ResultsTable:
    """Checks the settings against the catalogue, and raises every problem at once."""
    table = introspection.find_relation(connection, converter.table)
    problems = []
    if table is None:
        raise ConfigError(
            f"converter.table: the database has no table or view {converter.table!r}. Write it as "
            "schema.table, or check spring.datasource.url."
        )
    columns = introspection.query_columns(connection, table)

    def column(key: str, written: str, types: tuple[str, ...] = ()) -> Column:
        name = introspection.resolve_name(written, columns)
        if name is None:
            hint = nearest(written, columns) or f" Use one of: {', '.join(columns)}."
            problems.append(f"converter.{key}: {converter.table} has no column {written!r}.{hint}")
        elif types and columns[name].base not in types:
            problems.append(
                f"converter.{key}: {name!r} is of type {columns[name].type}, not "
                f"{' or '.join(types)}. Name another column, or cast it in a view."
            )
        return columns.get(name or "", Column(written, "", ""))

    id_column = column("id-column", converter.id_column)
    batch_column = column(
        "batch-column", converter.batch_column, ("int8", "int4", "int2", "numeric")
    )
    map_column = column("map-column", converter.map_column)
    geometry = column("geometry-column", converter.geometry_column, ("geometry",))
    sources = tuple(column(f"fields[{i}].column", f.column) for i, f in enumerate(converter.fields))
    crs = introspection.find_crs(connection, converter.srid)
    if crs is None:
        problems.append(f"converter.crs: the database does not know {converter.crs}. Correct it.")
    if problems or crs is None:
        raise ConfigError(*problems)
    return ResultsTable(
        converter, table, id_column, batch_column, map_column, geometry, sources, crs
    )
