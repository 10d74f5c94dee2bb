"""The site's pages."""

from collections.abc import Callable, Collection, Mapping, Sequence
from math import cos, radians
from typing import NamedTuple

from dsp_pipeline.config.publisher import words
from dsp_pipeline.formats.values import REALS
from dsp_pipeline.portal.screening import PublicScreening
from dsp_pipeline.portal.states import plain_words
from dsp_pipeline.publishing.outputs import catalogue_keys as keys
from dsp_pipeline.publishing.outputs.site.figures import caveats, figures
from dsp_pipeline.publishing.outputs.site.rendering import Site, unit_symbol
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


def _page(site: Site, place: Place, kind: str, body: Callable[[Site], bytes]) -> bytes:
    """Renders a page in the publisher's language, with a body for each other language too."""
    bodies = {it: body(it).decode() for it in (site, *site.translations)}
    return site.render(
        "page.html", key=keys.page(*place.owner), place=place, kind=kind, bodies=bodies
    )


def overview_page(
    site: Site,
    place: Place,
    within: Sequence[Place],
    linked: Collection[str],
    links: Mapping[str, str],
) -> bytes:
    """Renders the front page or a state's.

    `linked` has the ids of those within it that have a page. `links` maps a text's name to a
    further file's key.
    """
    within = sorted(within, key=lambda it: plain_words(it.name))
    theirs = [{figure.name: figure.value for figure in figures(site, it)} for it in within]
    choices = {}
    for figure in figures(site, place):
        values = [it.get(figure.name) for it in theirs]
        if figure.is_shown or any(value is not None for value in values):
            choices[figure.name] = {"values": values, "unit": figure.unit, "digits": figure.digits}

    def body(site: Site) -> bytes:
        own = list(figures(site, place))
        return site.render(
            "overview.html",
            key=keys.page(*place.owner),
            place=place,
            state=None,
            figures=[figure for figure in own if figure.is_shown],
            caveats=list(caveats(site, place)),
            within=within,
            linked=set(linked),
            frame=map_frame(within),
            has_boxes=(3 if place.level else 2) in site.batch.admin_unit.levels_without_borders,
            choices=choices,
            options=[figure for figure in own if figure.name in choices],
            links=links,
        )

    return _page(site, place, "overview", body)


def municipality_page(
    site: Site,
    place: Place,
    state: tuple[str, str] | None,
    scripts: Mapping[str, str],
    links: Mapping[str, str],
) -> bytes:
    """`state` is an id and a name. `scripts` has the checksums of the map's data, by key."""
    key = keys.page(*place.owner)
    has_border = 3 not in site.batch.admin_unit.levels_without_borders
    # With its checksum in the address, a cache cannot give an older one to a newer page.
    addresses = {
        keys.part_of(it): f"{keys.link(key, it)}?{sha[:12]}" for it, sha in scripts.items()
    }

    def body(site: Site) -> bytes:
        return site.render(
            "municipality.html",
            key=key,
            place=place,
            state=state,
            figures=[figure for figure in figures(site, place) if figure.is_shown],
            caveats=list(caveats(site, place)),
            frame=map_frame([place]) if has_border else None,
            addresses=addresses,
            report=_report_settings(site, place),
            links=links,
        )

    return _page(site, place, "municipality" if scripts else "plain", body)


def _report_settings(site: Site, place: Place) -> dict[str, object]:
    """Gives what the script needs to write a property's report, besides the property's data."""
    texts, totals = site.texts, place.statistics or {}
    screening = site.screening if totals.get("screening") else PublicScreening([], [])
    left_out = texts["report"]["left_out"].format(reason=site.filter_reason)
    columns = {}
    if site.properties:
        layer = site.tables[site.properties].layer
        for column, described in zip(
            layer.attributes, site.described(site.properties, layer.attributes), strict=True
        ):
            columns[column.name] = {
                "label": described.description or words(column.name),
                "unit": site.column_unit(column.name),
                "is_real": column.base in REALS,
                "codes": texts["column_codes"].get(column.name.lower()),
            }
    return {
        "columns": columns,
        "themes": {code: site.theme_name(code) for code in site.tables if code != site.properties},
        "references": {it.name: it.label for it in screening.references},
        "rules": {it.name: it.label for it in screening.rules},
        "unit": unit_symbol(site.kpis.area_unit_of_measurement),
        "base_map": site.publisher.base_map,
        "least_overlap": site.least_overlap,
        "is_lagging": totals.get("is_lagging", False),
        "left_out": left_out if site.has_filter else None,
        "texts": texts["report"] | {"screening": texts["screening"], "lagging": texts["lagging"]},
    }
