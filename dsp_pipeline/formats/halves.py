"""Has two database processes spell a large cut's text, which is most of the cost of such a file."""

import marshal
import tempfile
import threading
from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from psycopg.sql import Identifier

from dsp_pipeline.formats.cut import Cut
from dsp_pipeline.services.postgres import one
from dsp_pipeline.services.sql import column_list, fragment, listed

Lines = Generator[list[memoryview], None, None]
LARGE_ROWS = 20_000


def in_halves(cut: Cut, read: Callable[[Cut], Lines], folder: Path) -> Lines:
    """The same lines as `read(cut)`. The second half waits in `folder` for the first to end."""
    if cut.expected_rows < LARGE_ROWS:
        yield from read(cut)
        return
    key = column_list(cut.layer.key, "t")
    texts = [fragment("{}::text", Identifier("t", name)) for name in cut.layer.key]
    query = fragment("{} ORDER BY {} OFFSET {}", cut.aggregate(texts), key, cut.expected_rows // 2)
    middle = listed(
        fragment("{}", text) for text in one(cut.snapshot.connection, query + fragment(" LIMIT 1"))
    )
    before = fragment("{} AND ({}) < ({})", cut.condition, key, middle)
    after = fragment("{} AND ({}) >= ({})", cut.condition, key, middle)
    stop = threading.Event()

    def spool_second_half() -> int:
        batches = 0
        with (
            cut.snapshot.joined() as other,
            closing(read(replace(cut, snapshot=other, condition=after))) as rest,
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
            yield from read(replace(cut, condition=before))
            batches = second.result()
        finally:
            stop.set()
        spool.seek(0)
        for _ in range(batches):
            yield marshal.loads(spool.read(int.from_bytes(spool.read(8))))
