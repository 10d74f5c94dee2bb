"""The numbers by which a page finds the file that has a property or a place.

`static/lookup.js` computes the same numbers in the browser.
"""

import re
import unicodedata
from collections.abc import Sequence
from math import floor

#: Fingerprints are below this prime, so a JavaScript number holds them exactly.
_PRIME = 242_357_849_513_189
#: This spreads short ids, which are themselves below the prime.
_FACTOR = 149_785_388_427_391
_CELLS_PER_DEGREE = 10
#: A box that covers more cells is filed under `_ANYWHERE`, which every search for a place reads.
_MAX_CELLS = 2500
_ANYWHERE = "@"


def _fingerprint(text: str) -> int:
    """Gives Karp and Rabin's fingerprint, which a browser computes without a library."""
    return int.from_bytes(text.encode()) * _FACTOR % _PRIME


def of_id(id: str) -> int:
    """Ids that differ only in case, accents or punctuation have the same one."""
    return _fingerprint(re.sub(r"[\W_]+", "", unicodedata.normalize("NFKD", id).lower()))


def of_box(box: Sequence[float]) -> list[int]:
    """Gives one for each cell of the grid that a box in degrees touches."""
    if not all(abs(degrees) <= 360 for degrees in box):
        return []
    west, south, east, north = (floor(degrees * _CELLS_PER_DEGREE) for degrees in box)
    columns, rows = range(west, east + 1), range(south, north + 1)
    if len(columns) * len(rows) > _MAX_CELLS or max(-box[0], box[2]) > 180:
        return [_fingerprint(_ANYWHERE)]
    return [_fingerprint(f"@{row},{column}") for row in rows for column in columns]
