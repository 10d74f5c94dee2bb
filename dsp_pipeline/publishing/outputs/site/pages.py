"""The site's pages."""

import json
from collections.abc import Mapping, Sequence
from math import cos, radians
from typing import NamedTuple

from dsp_pipeline.portal.states import plain_words
from dsp_pipeline.publishing.outputs import catalogue_keys as keys
from dsp_pipeline.publishing.outputs.site.figures import caveats, figures, unit_symbol
from dsp_pipeline.publishing.outputs.site.map_scripts import script
from dsp_pipeline.publishing.outputs.site.rendering import Site
from dsp_pipeline.publishing.places import Place

#: Of an outline's path, in a degree.
PATH_UNITS = 10_000


class MapFrame(NamedTuple):
    """Says how to draw some territories together. Coordinates are those of their paths."""

    #: Degrees of longitude are narrower than those of latitude by this factor.
    narrowing: float
    view_box: list[int]
    #: By id. A country that crosses 180° is drawn in one piece.
    shifts: dict[str, int]


def map_frame(places: Sequence[Place]) -> MapFrame | None:
    boxes = {place.id: place.box for place in places if place.box}
    if not boxes:
        return None
    first = next(iter(boxes.values()))[0]
    turns = {id: 360 * round((first - box[0]) / 360) for id, box in boxes.items()}
    west = min(box[0] + turns[id] for id, box in boxes.items())
    east = max(box[2] + turns[id] for id, box in boxes.items())
    south, north = min(box[1] for box in boxes.values()), max(box[3] for box in boxes.values())
    narrowing = round(max(cos(radians((south + north) / 2)), 0.1), 3)
    width, height = (east - west) * narrowing, north - south
    margin = max(width, height, 0.001) / 50
    view = west * narrowing - margin, -north - margin, width + 2 * margin, height + 2 * margin
    shifts = {id: degrees * PATH_UNITS for id, degrees in turns.items()}
    return MapFrame(narrowing, [round(number * PATH_UNITS) for number in view], shifts)


def overview_page(
    site: Site, place: Place, within: Sequence[Place], links: Mapping[str, str]
) -> bytes:
    """Renders the front page or a state's. `links` maps a text's name to a further file's key."""
    within = sorted(within, key=lambda it: plain_words(it.name))
    own = list(figures(site, place))
    theirs = [{figure.name: figure.value for figure in figures(site, it)} for it in within]
    choices = []
    for figure in own:
        values = [it.get(figure.name) for it in theirs]
        if figure.is_shown or any(value is not None for value in values):
            choices.append(figure._asdict() | {"value": values})
    return site.render(
        "overview.html",
        key=keys.page(*place.owner),
        place=place,
        state=None,
        figures=[figure for figure in own if figure.is_shown],
        caveats=list(caveats(site, place)),
        within=within,
        frame=map_frame(within),
        has_boxes=(3 if place.level else 2) in site.batch.admin_unit.levels_without_borders,
        choices=choices,
        links=links,
    )


def municipality_page(
    site: Site,
    place: Place,
    state: tuple[str, str] | None,
    scripts: Mapping[str, str],
    links: Mapping[str, str],
) -> bytes:
    """`state` is an id and a name. `scripts` has the checksums of the map's data, by key."""
    key = keys.page(*place.owner)
    table = site.tables.get(site.properties or "")
    has_border = 3 not in site.batch.admin_unit.levels_without_borders
    drawn = {
        # With its checksum in the address, a cache cannot give an older one to a newer page.
        "scripts": {
            keys.part_of(it): f"{keys.link(key, it)}?{sha[:12]}" for it, sha in scripts.items()
        },
        "labels": {
            c.name: c.description for c in site.described(table.theme.code, table.layer.columns)
        }
        if table
        else {},
        "unit": unit_symbol(site.kpis.area_unit_of_measurement),
        "texts": site.texts["map"],
    }
    if place.statistics and place.statistics.get("screening"):
        drawn["screening"] = {
            "references": {it.name: it.label for it in site.screening.references},
            "rules": {it.name: it.label for it in site.screening.rules},
            "texts": site.texts["screening"],
        }
    return site.render(
        "municipality.html",
        key=key,
        place=place,
        state=state,
        figures=[figure for figure in figures(site, place) if figure.is_shown],
        caveats=list(caveats(site, place)),
        frame=map_frame([place]) if has_border else None,
        drawn=drawn if scripts else None,
        links=links,
    )


def search_index(places: Sequence[tuple[int, str, str, str | None]]) -> bytes:
    """Takes each one's level, id, name and state's name."""
    rows = [[*place, keys.page(*place[:2])] for place in places]
    return script("places", json.dumps(rows, ensure_ascii=False, separators=(",", ":")))
