"""Finds the ids whose rows differ between two databases, without moving the rows.

Each database sums its rows' digests into buckets. Only for buckets whose sums differ do ids and
digests cross the network, as two sorted streams.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass
from heapq import merge
from itertools import groupby
from typing import Literal

from psycopg.sql import Composable

from dsp_pipeline.services.postgres import Connection, run, stream
from dsp_pipeline.services.sql import statement

Kind = Literal["missing", "extra", "different"]


@dataclass(frozen=True)
class Side:
    snapshot: Callable[[], AbstractContextManager[Connection]]
    #: A query of id and digest. An id may repeat; its digests are added up.
    rows: Composable


def differences(original: Side, copy: Side) -> Iterator[tuple[str, Kind]]:
    with original.snapshot() as left, copy.snapshot() as right:
        sides = [(left, original.rows), (right, copy.rows)]
        with ThreadPoolExecutor(1) as pool:
            theirs = pool.submit(_sums, *sides[0])
            ours = _sums(*sides[1])
        buckets = sorted({bucket for bucket, _ in theirs.result().items() ^ ours.items()})
        if not buckets:
            return
        queries = [
            statement("reconciliation/select_digests", rows=q, buckets=buckets) for _, q in sides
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


def _sums(connection: Connection, rows: Composable) -> dict[str, object]:
    return dict(run(connection, statement("reconciliation/sum_buckets", rows=rows)).fetchall())
