"""Object keys. The portal's API builds the same ones from the territories' names."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, NamedTuple
from urllib.parse import quote

from dsp_pipeline.formats import FORMATS
from dsp_pipeline.portal.signatures import signature

# Stores that keep objects as files allow 255 bytes for the name.
_MAX_PREFIX, _MAX_ID = 180, 220
_SLUG = r"[a-z0-9]+(?:-[a-z0-9]+)*"
_PREFIX = rf"level-2/{_SLUG}|level-3/{_SLUG}_{_SLUG}|by-id/level-[23]/[^/_]+"
#: Stands for the state of the rows that are in none, and for their municipality if they have none.
NO_STATE = NO_MUNICIPALITY = ""
#: An object belongs to a territory, given as its level and id, or to the country.
Owner = tuple[int, str]
COUNTRY: Owner = (0, "")
MANIFEST = "manifest.json"
_DOWNLOAD_KEY = re.compile(rf"([a-z]+)/({_PREFIX})_[A-Za-z0-9_-]+\.([a-z]+)")


@lru_cache(20_000)
def slug(name: str) -> str:
    letters = unicodedata.normalize("NFD", name)
    bare = "".join(c for c in letters if not unicodedata.category(c).startswith("M"))
    return re.sub(r"[^a-z0-9]+", "-", bare.lower()).strip("-")


class Territory(NamedTuple):
    level: int
    id: str
    name: str
    #: The level 2 that it is, or is in.
    state: str | None
    #: What stands between the format and the theme in its keys: `level-2/sao-paulo`.
    key_prefix: str
    flagged: bool
    #: The row's version when it was read. The flag is cleared only if that is still current.
    version: str
    #: The signature of its last complete export.
    signature: str | None
    #: The number of the request to rebuild or delete its objects, if they hold what is withdrawn.
    takedown: int | None = None

    @property
    def owner(self) -> Owner:
        return self.level, self.id

    @property
    def is_real(self) -> bool:
        """Is false for the stand-in that holds the rows in no state, and has no downloads."""
        return self.id != NO_STATE

    @property
    def is_by_id(self) -> bool:
        return self.key_prefix.startswith("by-id/")

    def key(self, format: str, code: str) -> str:
        return f"{format}/{self.key_prefix}_{code}.{FORMATS[format].extension}"


def by_state(territories: Iterable[Territory]) -> dict[str | None, list[Territory]]:
    grouped: dict[str | None, list[Territory]] = {}
    for territory in territories:
        grouped.setdefault(territory.state, []).append(territory)
    return grouped


def name_territories(rows: Iterable[Any]) -> list[Territory]:
    """Gives each territory its key. The id stands in for a slug that is empty or shared."""
    rows = list(rows)
    states = {row.id: slug(row.name) for row in rows if row.level == 2}

    def by_name(row: Any) -> str | None:
        slugs = [states.get(row.state, ""), slug(row.name)][: row.level - 1]
        name = "_".join(slugs)
        if not all(slugs) or len(name) > _MAX_PREFIX:
            return None
        return f"level-{row.level}/{name}"

    def by_id(row: Any) -> str:
        # The underscore ends the prefix, so one in an id is escaped too.
        name = quote(row.id, safe="").replace("_", "%5F")
        if len(name) > _MAX_ID:
            name = f"{name[:100].rpartition('%')[0]}~{signature(row.id)}"
        return f"by-id/level-{row.level}/{name}"

    prefixes = list(map(by_name, rows))
    claims = Counter(prefixes)
    return [
        Territory(
            key_prefix=key_prefix if key_prefix and claims[key_prefix] == 1 else by_id(row),
            **row._asdict(),
        )
        for row, key_prefix in zip(rows, prefixes, strict=True)
    ]


def prefix_of(key: str) -> str | None:
    """Gives None unless the key is one that the portal would look for."""
    match = _DOWNLOAD_KEY.fullmatch(key)
    ours = match and match[1] in FORMATS and FORMATS[match[1]].extension == match[3]
    return match[2] if match and ours else None
