"""GeoJSON as RFC 7946 has it, one feature per line. PostgreSQL writes the text."""

from pathlib import Path

from psycopg.sql import Composable, Identifier

from dsp_pipeline.errors import PipelineError
from dsp_pipeline.formats import values
from dsp_pipeline.formats.cut import Cut, Written
from dsp_pipeline.services.catalogue import Column
from dsp_pipeline.services.postgres import copy_out
from dsp_pipeline.services.sql import fragment, listed, statement


def write_geojson(cut: Cut, path: Path) -> Written:
    layer, written = cut.layer, Written()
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
    )
    # JSON never holds these two control characters, so COPY has nothing to quote or escape.
    copy = r"COPY ({}) TO STDOUT (FORMAT csv, QUOTE E'\x01', DELIMITER E'\x02')"
    with path.open("wb") as file:
        file.write(b'{"type":"FeatureCollection","features":[\n')
        for rows in copy_out(cut.snapshot.connection, fragment(copy, cut.select([feature]))):
            if rows:
                file.write(b"," * bool(written.rows) + b",".join(rows))
                written.rows += len(rows)
        file.write(b"]}\n")
    return written


def _property(column: Column) -> Composable:
    if column.base in (*values.GEOMETRIES, *values.TIMESTAMPS):
        return values.as_text(column)
    return Identifier(column.name)
