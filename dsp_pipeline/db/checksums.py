"""Finds the ids whose rows differ between two databases, without moving the rows.

Each database sums its rows' digests into buckets. Only for buckets whose sums differ do ids and
digests cross the network, as two sorted streams.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass, replace
from functools import partial
from heapq import merge
from itertools import groupby
from typing import Literal

from psycopg.sql import SQL, Composable

from dsp_pipeline.db.postgres import Connection, reading, run, stream
from dsp_pipeline.db.sql import fragment, statement

Kind = Literal["missing", "extra", "different"]
DifferingIds = Iterator[tuple[str, Kind]]
_BUCKET_OF_ID = SQL("left(encode(sha256(convert_to(id, 'UTF8')), 'hex'), 3)")


def row_digest(values: Composable, *geometries: Composable) -> Composable:
    """Returns SQL for a bigint digest of values and geometries, which is alike on any server."""
    parts = [
        fragment("convert_to(ROW({})::text, 'UTF8')", values),
        *(fragment("coalesce(ST_AsEWKB({}, 'NDR'), '')", shape) for shape in geometries),
    ]
    first_bytes = "('x' || encode(substr(sha256({}), 1, 8), 'hex'))::bit(64)::bigint"
    return fragment(first_bytes, SQL(" || ").join(parts))


@dataclass(frozen=True)
class Side:
    reading: Callable[[], AbstractContextManager[Connection]]
    #: This query gives an id and a digest. An id may repeat; its digests are added up.
    rows: Composable

    @classmethod
    def on(cls, connection: Connection, rows: Composable) -> "Side":
        return cls(partial(reading, connection), rows)


def differing_keys(original: Side, copy: Side) -> DifferingIds:
    """Finds the ids that only one side has, with a hash that is several times as fast as a digest.

    Each side is a query of ids alone.

    Servers with different encodings may hash an id differently. That only costs time, as the id is
    then in a differing bucket on both.
    """
    hashed = 'SELECT id, hashtextextended(id COLLATE "C", 0) FROM ({}\n) AS keys (id)'
    original, copy = (replace(s, rows=fragment(hashed, s.rows)) for s in (original, copy))
    found = differing_ids(original, copy, bucket=SQL("digest & 4095"))
    return ((id, kind) for id, kind in found if kind != "different")


def differing_ids(original: Side, copy: Side, bucket: Composable = _BUCKET_OF_ID) -> DifferingIds:
    with original.reading() as left, copy.reading() as right:
        sides = [(left, original.rows), (right, copy.rows)]
        with ThreadPoolExecutor(1) as pool:
            theirs = pool.submit(_sums, *sides[0], bucket)
            ours = _sums(*sides[1], bucket)
        buckets = sorted({str(name) for name, _ in theirs.result().items() ^ ours.items()})
        if not buckets:
            return
        queries = [
            statement("db/select_digests", rows=q, bucket=bucket, buckets=buckets) for _, q in sides
        ]
        with (
            closing(stream(left, queries[0])) as first,
            closing(stream(right, queries[1])) as second,
        ):
            tagged = merge(
                ((id, "missing", digest) for id, digest in first),
                ((id, "extra", digest) for id, digest in second),
            )
            for id, group in groupby(tagged, key=lambda row: row[0]):
                (_, kind, digest), *other = group
                if not other:
                    yield id, "missing" if kind == "missing" else "extra"
                elif other[0][2] != digest:
                    yield id, "different"


def _sums(connection: Connection, rows: Composable, bucket: Composable) -> dict[object, object]:
    return dict(run(connection, statement("db/sum_buckets", rows=rows, bucket=bucket)).fetchall())
