import random

import pyarrow as pa
import pytest

from dsp_pipeline.formats.sorted_rows import POSITION, SECTION_BYTES, SortedRows


@pytest.mark.parametrize("max_bytes", [0, 500, 1 << 20])
@pytest.mark.parametrize("is_interleaved", [False, True])
def test_rows_come_back_in_order_as_often_as_asked(tmp_path, max_bytes, is_interleaved):
    chance = random.Random(7)
    positions = sorted(chance.sample(range(9 * SECTION_BYTES), 300))
    dealt = chance.sample(positions, 300) if is_interleaved else positions
    pieces = [sorted(dealt[start : start + 20]) for start in range(0, 300, 20)]
    rows = SortedRows(tmp_path, max_bytes)

    for piece in chance.sample(pieces, len(pieces)):
        rows.add(pa.record_batch({POSITION: piece, "text": [f"row {it}" for it in piece]}))

    for _ in range(2):
        texts = [text for batch in rows for text in batch["text"].to_pylist()]
        assert texts == [f"row {it}" for it in positions]
    rows.close()
    assert list(tmp_path.iterdir()) == []
