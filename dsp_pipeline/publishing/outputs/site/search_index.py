"""The index that says which municipality has an id, or has properties near a place.

Each export of a municipality records its fingerprints. The index has those of all municipalities,
in parts. A fingerprint decides its part, so an edit rewrites at most a few of them.
"""

from collections.abc import Collection
from functools import cached_property, lru_cache, partial

from dsp_pipeline.db.postgres import one, run
from dsp_pipeline.db.sql import statement
from dsp_pipeline.portal.signatures import signature
from dsp_pipeline.publishing import places
from dsp_pipeline.publishing.keys import COUNTRY
from dsp_pipeline.publishing.output import WITHDRAWALS, Groups
from dsp_pipeline.publishing.outputs import catalogue_keys as keys
from dsp_pipeline.publishing.outputs.site.map_scripts import script
from dsp_pipeline.publishing.plan import Wanted, from_bytes
from dsp_pipeline.publishing.published import Published

#: The average part has at most so many, which take about 120 kB.
MAX_PART_FINGERPRINTS = 4096
#: Reading any part takes a pass over all fingerprints, so this many are read in one.
_PARTS_AT_ONCE = 128


class SearchIndex:
    def __init__(self, published: Published, level_3_ids: Collection[str], digest: str) -> None:
        """`level_3_ids` are the municipalities with a map. `digest` is that of the site's code."""
        self._published, self._digest = published, digest
        self._dsp = published.session.dsp
        self._indexed = statement(
            "publishing/outputs/site/select_indexed",
            ids=sorted(level_3_ids),
            pages=[keys.safe_name(id) for id in sorted(level_3_ids)],
        )
        summary = statement("publishing/outputs/site/summarise_index", indexed=self._indexed)
        count, self._version = one(self._dsp, summary)
        self._parts = 1 << (max(count - 1, 0) // MAX_PART_FINGERPRINTS).bit_length()
        self._read = lru_cache(1)(self._read_parts)

    def groups(self) -> Groups:
        """Yields the parts, the changed ones first, and then the script that counts them."""
        labels = {
            WITHDRAWALS: places.withdrawals_version(self._published.session),
            "index": self._version,
        }
        numbers = sorted(
            range(self._parts),
            key=lambda number: self._label(number, "part") == self._contents[number],
        )
        for start in range(0, self._parts, _PARTS_AT_ONCE):
            together = tuple(numbers[start : start + _PARTS_AT_ONCE])
            yield [
                Wanted(
                    keys.index_part(number, self._parts),
                    COUNTRY,
                    signature(self._digest, self._contents[number]),
                    from_bytes(partial(self._part, number, together)),
                    labels=labels | {"part": self._contents[number]},
                )
                for number in together
            ]
        head = partial(script, "index", str(self._parts))
        yield [Wanted(keys.INDEX, COUNTRY, signature(self._digest, self._parts), from_bytes(head))]

    def _label(self, number: int, name: str) -> str | None:
        entry = self._published.entries.get(keys.index_part(number, self._parts))
        return entry.details.get(name) if entry else None

    @cached_property
    def _contents(self) -> list[str | None]:
        """Gives a digest of each part. The ledger has them, unless some fingerprint has changed."""
        numbers = range(self._parts)
        if all(self._label(number, "index") == self._version for number in numbers):
            return [self._label(number, "part") for number in numbers]
        query = statement(
            "publishing/outputs/site/digest_index_parts", indexed=self._indexed, parts=self._parts
        )
        digests = dict(run(self._dsp, query).fetchall())
        return [digests.get(number, "") for number in numbers]

    def _part(self, number: int, together: tuple[int, ...]) -> bytes:
        return script("entries", self._read(together).get(number, "[]"))

    def _read_parts(self, numbers: tuple[int, ...]) -> dict[int, str]:
        query = statement(
            "publishing/outputs/site/select_index_parts",
            indexed=self._indexed,
            parts=self._parts,
            numbers=list(numbers),
        )
        return dict(run(self._dsp, query).fetchall())
