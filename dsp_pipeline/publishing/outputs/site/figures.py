"""The figures that a page shows of a territory, and what it says of their limits."""

from collections.abc import Iterator
from decimal import Decimal
from typing import NamedTuple

from dsp_pipeline.config.publisher import words
from dsp_pipeline.config.screening import Screen
from dsp_pipeline.config.tables import figure_column, layer_table, square_metres
from dsp_pipeline.publishing.outputs.site.rendering import Site, unit_symbol
from dsp_pipeline.publishing.places import Place, Statistics

_QUALITY_COUNTS = (
    "overlapping_properties",
    "identical_outlines",
    "invalid_outlines",
    "mostly_outside",
    "declared_area_differs",
)


class Figure(NamedTuple):
    name: str
    label: str
    #: It is None if nobody knows it.
    value: float | None
    unit: str = ""
    digits: int = 0
    #: Without a value, such a figure is shown as "No data". Any other is then left off the page.
    is_expected: bool = False

    @property
    def is_shown(self) -> bool:
        return self.is_expected or self.value is not None


def figures(site: Site, place: Place) -> Iterator[Figure]:
    """Lists a place's figures, with the most telling first.

    The rows are counted as they are published. The statistics may be from another moment, so a
    figure of theirs that cannot be true of those rows is left out.
    """
    totals, rows = place.statistics, None
    if site.properties:
        rows = place.rows.get(site.properties)
        if rows and totals and totals["properties_left_out"]:
            rows = max(0, rows - totals["properties_left_out"])
        yield Figure("rows", site.theme_name(site.properties), rows, is_expected=True)
    if totals and not _counts_other_rows(site, place):
        yield from _statistics(site, totals)
    elif totals and rows:
        for figure in _statistics(site, totals):
            if figure.unit or (figure.value or 0) <= rows:
                yield figure
    for code in site.tables:
        if code != site.properties:
            yield _feature_count(site, place, code)


def _counted(totals: Statistics) -> int:
    return int((totals["properties"] or 0) + (totals["properties_left_out"] or 0))


def _counts_other_rows(site: Site, place: Place) -> bool:
    """Says whether the statistics are of more or fewer properties than are published."""
    if not (place.statistics and site.properties):
        return False
    return _counted(place.statistics) != place.rows.get(site.properties, 0)


def _statistics(site: Site, totals: Statistics) -> Iterator[Figure]:
    texts = site.texts["figure"]

    def area(name: str, label: str, unit: str = site.kpis.area_unit_of_measurement) -> Figure:
        digits = int(square_metres(unit) > 10_000)
        return Figure(name, label, _number(totals[name]), unit_symbol(unit), digits)

    def share(name: str, percent: float | None) -> Figure:
        return Figure(name, texts[name], percent, "%", 1)

    overlapping = None
    if totals["properties"]:
        overlapping = round(100 * totals["overlapping_properties"] / totals["properties"], 6)
    yield area("net_area", texts["net_area"])
    yield share("registered_share", _number(totals["registered_percent"]))
    yield share("overlapping_share", overlapping)
    for name in "summed_area", "territory_area", "inside_area":
        yield area(name, texts[name])
    names = {table.theme.table: site.theme_name(code) for code, table in site.tables.items()}
    for theme, unit in site.kpis.units.items():
        label = texts["theme_area"].format(theme=names.get(layer_table(theme), words(theme)))
        figure = area(figure_column(theme, "net_area"), label, unit)
        yield figure._replace(is_expected=totals["properties"] is not None)
    yield from (Figure(name, texts[name], totals[name]) for name in _QUALITY_COUNTS)
    yield from (_screened(site, totals, it, "touching") for it in site.screening.references)
    yield from (_screened(site, totals, it, "meeting") for it in site.screening.rules)


def _screened(site: Site, totals: Statistics, screen: Screen, text: str) -> Figure:
    """Counts the properties that touch a reference or meet a rule.

    That is not said to be none while the result of some property that counts is unknown.
    """
    counts, count = totals.get("screening", {}).get(screen.name), None
    if counts and (
        counts["properties"] or counts["unknown"] <= (totals["properties_left_out"] or 0)
    ):
        count = counts["properties"]
    label = site.texts["screening"][text].format(title=screen.label)
    return Figure(f"screening_{screen.name}", label, count)


def _feature_count(site: Site, place: Place, code: str) -> Figure:
    """Counts a layer's features, less those of the properties that the statistics leave out.

    The statistics know only the KPI themes, so the label of another says what its count covers.
    """
    table, totals = site.tables[code].theme.table, place.statistics
    text, rows = "theme_rows", place.rows.get(code)
    if rows is None and place.rows and not site.batch.is_imported(table):
        rows = 0
    if totals and totals["properties_left_out"]:
        if table in map(layer_table, site.kpis.units) and not totals["is_lagging"]:
            rows = totals[figure_column(table, "features")]
        else:
            text = "theme_rows_in_files"
    label = site.texts["figure"][text].format(theme=site.theme_name(code))
    return Figure(f"rows_of_{code}", label, rows, is_expected=bool(place.rows))


def _number(value: Decimal | None) -> float | None:
    return None if value is None else float(value)


def caveats(site: Site, place: Place) -> Iterator[str]:
    """Yields a sentence for each part of a territory's registry that its figures lack."""
    totals, texts = place.statistics, site.texts
    if not totals:
        return
    if totals["is_lagging"]:
        yield texts["lagging"]
    if _counts_other_rows(site, place):
        published = place.rows.get(site.properties or "", 0)
        counts = {"counted": site.number(_counted(totals)), "published": site.number(published)}
        yield texts["other_rows"].format(**counts)
    if left_out := totals["properties_left_out"]:
        sentence = texts["left_out"][0 if left_out == 1 else 1]
        yield sentence.format(count=site.number(left_out), reason=site.filter_reason)
    if totals.get("screening"):
        yield texts["screening"]["notice"]
    with_data, municipalities = totals["municipalities_with_data"], totals["municipalities"]
    if place.level == 3 and not with_data and totals["properties"] is not None:
        yield texts["strays"]
    elif place.level < 3 and with_data < municipalities:
        yield texts["coverage"].format(count=site.number(with_data), of=site.number(municipalities))
