"""Row digests that any two PostgreSQL servers compute alike, and that add up over a set."""

from psycopg.sql import SQL, Composable

from dsp_pipeline.services.sql import fragment


def row_digest(values: Composable, *geometries: Composable) -> Composable:
    """A bigint expression over a list of values and the exact bytes of some geometries."""
    parts = [
        fragment("convert_to(ROW({})::text, 'UTF8')", values),
        *(fragment("coalesce(ST_AsEWKB({}, 'NDR'), '')", shape) for shape in geometries),
    ]
    first_bytes = "('x' || encode(substr(sha256({}), 1, 8), 'hex'))::bit(64)::bigint"
    return fragment(first_bytes, SQL(" || ").join(parts))
