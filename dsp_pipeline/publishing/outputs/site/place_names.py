"""The territories' names, as the search box reads them."""

import json
from collections.abc import Sequence
from typing import NamedTuple

from dsp_pipeline.publishing.keys import slug
from dsp_pipeline.publishing.outputs.catalogue_keys import safe_name
from dsp_pipeline.publishing.outputs.site.map_scripts import script

#: These are the states of Brazil whose abbreviations are not their initials.
_ABBREVIATIONS = {
    "acre": "ac",
    "alagoas": "al",
    "amapa": "ap",
    "amazonas": "am",
    "bahia": "ba",
    "ceara": "ce",
    "goias": "go",
    "maranhao": "ma",
    "mato-grosso": "mt",
    "mato-grosso-do-sul": "ms",
    "para": "pa",
    "paraiba": "pb",
    "parana": "pr",
    "pernambuco": "pe",
    "piaui": "pi",
    "rio-de-janeiro": "rj",
    "rio-grande-do-norte": "rn",
    "rio-grande-do-sul": "rs",
    "rondonia": "ro",
    "roraima": "rr",
    "sergipe": "se",
    "tocantins": "to",
}


class PlaceName(NamedTuple):
    level: int
    id: str
    name: str
    state: str | None
    has_page: bool


def _abbreviation(state: str) -> str | None:
    name = slug(state)
    initials = "".join(word[0] for word in name.split("-")) if "-" in name else None
    return _ABBREVIATIONS.get(name, initials)


def names_script(places: Sequence[PlaceName]) -> bytes:
    """A page is given by its name, which is None for a territory that has none."""
    states, municipalities = [], []
    for place in places:
        page = safe_name(place.id) if place.has_page else None
        if place.level == 2:
            states.append([place.id, place.name, page, _abbreviation(place.name)])
        else:
            municipalities.append([place.id, place.name, page, place.state])
    names = {"states": states, "municipalities": municipalities}
    return script("places", json.dumps(names, ensure_ascii=False, separators=(",", ":")))
