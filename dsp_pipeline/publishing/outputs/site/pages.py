"""The site's pages."""

import json
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from math import cos, radians
from typing import NamedTuple

from dsp_pipeline.config.tables import layer_table, square_metres
from dsp_pipeline.portal.states import plain_words
from dsp_pipeline.portal.statistics import theme_column
from dsp_pipeline.publishing.outputs import catalogue_keys as keys
from dsp_pipeline.publishing.outputs.site.map_scripts import script
from dsp_pipeline.publishing.outputs.site.rendering import Site, words
from dsp_pipeline.publishing.places import Place

#: Of an outline's path, in a degree.
PATH_UNITS = 10_000
_QUALITY_COUNTS = (
    *("overlapping_properties", "identical_outlines", "invalid_outlines"),
    *("mostly_outside", "declared_area_differs"),
)


class Figure(NamedTuple):
    name: str
    label: str
    value: float
    unit: str = ""
    digits: int = 0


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


def _unit(name: str) -> str:
    return name.replace("2", "²")


def figures(site: Site, place: Place) -> Iterator[Figure]:
    """Lists a place's figures, with the most telling first."""
    texts, totals = site.texts["figure"], place.statistics

    def area(name: str, label: str, unit: str) -> Figure:
        value = totals[name] or 0 if totals else 0
        return Figure(name, label, float(value), _unit(unit), int(square_metres(unit) > 10_000))

    def share(name: str, part: Decimal, whole: Decimal | None) -> Figure:
        percent = round(float(100 * part / whole), 6) if whole else 0
        return Figure(name, texts[name], percent, "%", 1)

    if site.properties:
        yield Figure("rows", site.theme_name(site.properties), place.rows.get(site.properties, 0))
    if totals:
        unit = site.kpis.area_unit_of_measurement
        yield area("net_area", texts["net_area"], unit)
        yield share("registered_share", totals["net_area"], totals["territory_area"])
        yield share("overlapping_share", totals["overlapping_properties"], totals["properties"])
        yield area("summed_area", texts["summed_area"], unit)
        yield area("territory_area", texts["territory_area"], unit)
        names = {table.theme.table: site.theme_name(code) for code, table in site.tables.items()}
        for theme, unit in site.kpis.units.items():
            label = texts["theme_area"].format(theme=names.get(layer_table(theme), words(theme)))
            yield area(theme_column(theme, "net_area"), label, unit)
        yield from (Figure(name, texts[name], totals[name]) for name in _QUALITY_COUNTS)
    for code in site.tables:
        if code != site.properties:
            label = texts["theme_rows"].format(theme=site.theme_name(code))
            yield Figure(f"rows_of_{code}", label, place.rows.get(code, 0))


def overview_page(
    site: Site, place: Place, within: Sequence[Place], links: Mapping[str, str]
) -> bytes:
    """Renders the front page or a state's. `links` maps a text's name to a further file's key."""
    within = sorted(within, key=lambda it: plain_words(it.name))
    own, theirs = (
        list(figures(site, place)),
        [{f.name: f for f in figures(site, it)} for it in within],
    )
    choices = [
        figure._asdict()
        | {"value": [it[figure.name].value if figure.name in it else None for it in theirs]}
        for figure in own
    ]
    return site.render(
        "overview.html",
        key=keys.page(*place.owner),
        place=place,
        state=None,
        figures=own,
        within=within,
        frame=map_frame(within),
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
    drawn = {
        # With its checksum in the address, a cache cannot give an older one to a newer page.
        "scripts": {
            keys.part_of(it): f"{keys.link(key, it)}?{sha[:12]}" for it, sha in scripts.items()
        },
        "labels": {c.name: c.description for c in site.described(table.layer.columns)}
        if table
        else {},
        "unit": _unit(site.kpis.area_unit_of_measurement),
        "texts": site.texts["map"],
    }
    return site.render(
        "municipality.html",
        key=key,
        place=place,
        state=state,
        figures=list(figures(site, place)),
        frame=map_frame([place]),
        drawn=drawn if scripts else None,
        links=links,
    )


def search_index(places: Sequence[tuple[int, str, str, str | None]]) -> bytes:
    """Takes each one's level, id, name and state's name."""
    rows = [[*place, keys.page(*place[:2])] for place in places]
    return script("places", json.dumps(rows, ensure_ascii=False, separators=(",", ":")))
