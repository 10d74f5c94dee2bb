"""Has two database processes spell a large extract's text, which is most of a file's cost."""

import marshal
import tempfile
import threading
from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from psycopg.sql import Identifier

from dsp_pipeline.db.postgres import one
from dsp_pipeline.db.sql import column_list, fragment, listed
from dsp_pipeline.formats.extract import Extract

Lines = Generator[list[memoryview], None, None]
LARGE_ROWS = 20_000


def read_in_parallel(extract: Extract, read: Callable[[Extract], Lines], folder: Path) -> Lines:
    """Yields the same lines as `read(extract)`, on two connections if the extract is large."""
    with closing(_read_halves(extract, read, folder)) as batches:
        for lines in batches:
            extract.on_rows(len(lines))
            yield lines


def _read_halves(extract: Extract, read: Callable[[Extract], Lines], folder: Path) -> Lines:
    """Reads both halves at once. The second half waits in `folder` for the first to end."""
    if extract.expected_rows < LARGE_ROWS:
        yield from read(extract)
        return
    key = column_list(extract.layer.key, "t")
    texts = [fragment("{}::text", Identifier("t", name)) for name in extract.layer.key]
    query = fragment(
        "{} ORDER BY {} OFFSET {}", extract.aggregate(texts), key, extract.expected_rows // 2
    )
    middle = listed(
        fragment("{}", text)
        for text in one(extract.snapshot.connection, query + fragment(" LIMIT 1"))
    )
    before = fragment("{} AND ({}) < ({})", extract.condition, key, middle)
    after = fragment("{} AND ({}) >= ({})", extract.condition, key, middle)
    stop = threading.Event()

    def spool_second_half() -> int:
        batches = 0
        with (
            extract.snapshot.joined() as other,
            closing(read(replace(extract, snapshot=other, condition=after))) as rest,
        ):
            for lines in rest:
                if stop.is_set():
                    break
                block = marshal.dumps(lines)
                spool.write(len(block).to_bytes(8) + block)
                batches += 1
        return batches

    with tempfile.TemporaryFile(dir=folder) as spool, ThreadPoolExecutor(1) as pool:
        try:
            second = pool.submit(spool_second_half)
            yield from read(replace(extract, condition=before))
            batches = second.result()
        finally:
            stop.set()
        spool.seek(0)
        for _ in range(batches):
            yield marshal.loads(spool.read(int.from_bytes(spool.read(8))))
