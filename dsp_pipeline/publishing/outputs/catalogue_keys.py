"""Where the catalogue's objects are. Keys hold ids, so that an address outlives a new name."""

import posixpath
import re
from urllib.parse import quote

from dsp_pipeline.portal.signatures import signature
from dsp_pipeline.publishing.keys import NO_STATE

FRONT_PAGE, CATALOG = "index.html", "catalog.json"
#: These scripts have the territories' names, and the number of parts of the search index.
PLACES, INDEX = "site/places.js", "site/index.js"
SCREENING_GUIDE = "screening/README.md"
GUIDES = ("README.md", "AGENTS.md")
# Stores that keep objects as files allow 255 bytes for the name.
_MAX_NAME = 180


def safe_name(id: str) -> str:
    """The name is the same in a key, a path and an address, as clients disagree about `%`."""
    name = re.sub(r"[^A-Za-z0-9_-]+", lambda odd: "~" + odd[0].encode().hex("~"), id) or "~"
    return name if len(name) <= _MAX_NAME else f"{name[:100]}~~{signature(id)}"


def page(level: int, id: str) -> str:
    return f"site/level-{level}/{safe_name(id)}.html" if level else FRONT_PAGE


def map_script(id: str, part: str) -> str:
    return f"site/level-3/{safe_name(id)}.{part}.js"


def part_of(map_script: str) -> str:
    return map_script.split(".")[-2]


def index_part(number: int, parts: int) -> str:
    """The key has the count, so the old parts serve until all of a new count are there."""
    return f"site/index/{number}-of-{parts}.js"


def dataset_file(theme: str, state: str) -> str:
    """Readers of Hive partitions decode the id."""
    value = {NO_STATE: "_", "_": "%5F"}.get(state) or quote(state, safe="")
    return f"dataset/{theme}/level_2={value}/data.parquet"


def screening_file(state: str) -> str:
    return f"screening/level-2/{safe_name(state)}.csv"


def screening_dataset(state: str) -> str:
    """Its name differs from that of a theme's file, in case a theme has the code `screening`."""
    return beside(dataset_file("screening", state), "results.parquet")


def collection(theme: str) -> str:
    return f"stac/{theme}/collection.json"


def thumbnail(theme: str) -> str:
    return f"stac/{theme}/thumbnail.png"


def state_catalog(theme: str, state: str) -> str:
    return f"stac/{theme}/{safe_name(state)}/catalog.json"


def item(theme: str, state: str, level: int, id: str) -> str:
    return beside(state_catalog(theme, state), f"level-{level}-{safe_name(id)}.json")


def beside(key: str, name: str) -> str:
    return posixpath.join(posixpath.dirname(key), name)


def link(origin: str, key: str) -> str:
    """Gives the relative address of one object from another."""
    here, there = origin.split("/")[:-1], key.split("/")
    shared = len(posixpath.commonprefix([here, there[:-1]]))
    return ("../" * (len(here) - shared) or "./") + quote("/".join(there[shared:]), safe="/=")
