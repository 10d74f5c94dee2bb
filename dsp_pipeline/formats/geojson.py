"""GeoJSON as RFC 7946 has it, one feature per line. PostgreSQL writes the text."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from psycopg.sql import Composable, Identifier

from dsp_pipeline.db.introspection import Column
from dsp_pipeline.db.postgres import texts
from dsp_pipeline.db.sql import fragment, listed, statement
from dsp_pipeline.errors import PipelineError
from dsp_pipeline.formats import values
from dsp_pipeline.formats.extract import Extract, FeatureTable, Written
from dsp_pipeline.formats.parallel_read import Lines, read_in_parallel

WGS_84 = 4326


def write_geojson(extract: Extract, path: Path) -> Written:
    with collection(path) as append:
        if extract.rows is not None:
            held = (batch.column(0).view("binary").to_pylist() for batch in extract.rows)
            return Written(sum(map(append, held)))
        with closing(read_in_parallel(extract, features, path.parent)) as batches:
            return Written(sum(map(append, batches)))


def features(extract: Extract, srid: int = WGS_84) -> Lines:
    """Returns the features in batches, each feature as one line of JSON."""
    return texts(extract.snapshot.connection, extract.select(geojson_line(extract.layer, srid)))


def geojson_line(layer: FeatureTable, srid: int = WGS_84) -> list[Composable]:
    if not layer.crs.srid:
        raise PipelineError("the table has no SRID to reach WGS 84 from. Give it one.")
    feature = statement(
        "formats/spell_feature",
        id=layer.feature_id,
        properties=listed(
            fragment("{} AS {}", _property(column), Identifier(column.name))
            for column in layer.attributes
        ),
        geometry=layer.geometry,
        srid=srid,
    )
    return [feature]


@contextmanager
def collection(path: Path, srid: int = WGS_84) -> Iterator[Callable[[list[memoryview]], int]]:
    """Opens a FeatureCollection, and yields a function that appends lines and counts them.

    A CRS other than WGS 84 is named as in the GeoJSON of 2008.
    """
    crs = ""
    if srid != WGS_84:
        crs = f'"crs":{{"type":"name","properties":{{"name":"urn:ogc:def:crs:EPSG::{srid}"}}}},'
    with path.open("wb") as file:
        start = file.write(f'{{"type":"FeatureCollection",{crs}"features":[\n'.encode())

        def append(lines: list[memoryview]) -> int:
            if lines:
                if file.tell() > start:
                    file.write(b",")
                file.write(b",".join(lines))
            return len(lines)

        yield append
        file.write(b"]}\n")


def _property(column: Column) -> Composable:
    if column.base in (*values.GEOMETRIES, *values.TIMESTAMPS):
        return values.as_text(column)
    if column.base in ("json", "_json") or not column.builtin:
        # json keeps the line breaks that it was typed with.
        one_line = r"translate(to_json({})::text, E'\r\n', '  ')::json"
        return fragment(one_line, Identifier(column.name))
    return Identifier(column.name)
