"""What every document shares: the publisher, the language, the themes and the templates."""

import re
from collections.abc import Iterable
from datetime import date
from decimal import Decimal
from functools import cache, cached_property
from importlib.resources import files
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined, pass_context, select_autoescape

from dsp_pipeline.config.publisher import language_codes, language_texts, theme_title
from dsp_pipeline.config.settings import Settings
from dsp_pipeline.db.introspection import Column
from dsp_pipeline.formats.geoparquet import attribute_names
from dsp_pipeline.portal.screening import PublicScreening
from dsp_pipeline.publishing.keys import slug
from dsp_pipeline.publishing.outputs import catalogue_keys as keys
from dsp_pipeline.publishing.outputs import dataset
from dsp_pipeline.publishing.themes import Themes

_FOLDER = files(__package__)


class DescribedColumn(NamedTuple):
    name: str
    type: str
    description: str | None


def static_files() -> dict[str, bytes]:
    """Returns the styles, scripts and icon of the site by their keys."""
    shipped = sorted((_FOLDER / "static").iterdir(), key=lambda file: file.name)
    return {f"site/{file.name}": file.read_bytes() for file in shipped}


def unit_symbol(name: str) -> str:
    return name.replace("2", "²")


def markdown_text(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>#|&!])", r"\\\1", " ".join(text.split()))


@cache
def _templates() -> Environment:
    """All languages share these, so that each template is compiled once."""
    templates = Environment(
        loader=PackageLoader(__package__),
        autoescape=select_autoescape(["html"]),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        auto_reload=False,
    )
    templates.globals |= {"keys": keys, "link": keys.link}
    templates.filters |= {
        "number": pass_context(lambda page, *given: page["site"].number(*given)),
        "size": pass_context(lambda page, bytes: page["site"].size(bytes)),
        "day": pass_context(lambda page, day: page["site"].day(day)),
        "markdown": markdown_text,
        "slug": slug,
    }
    templates.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": ",:"}
    return templates


class Site:
    def __init__(self, settings: Settings, themes: Themes, language: str | None = None) -> None:
        """Its `language` is the publisher's, unless another is named."""
        self._settings, self._themes = settings, themes
        self.publisher = settings.pipeline.publisher
        self.kpis = settings.kpis
        self.batch = settings.batch
        self.least_overlap = settings.pipeline.min_overlap_square_metres
        self.has_filter = bool(settings.pipeline.statistics_filter)
        self.screening = PublicScreening.of(settings)
        self.language = language or self.publisher.language
        self.is_translation = self.language != self.publisher.language
        self.texts = language_texts(self.language)
        label = settings.pipeline.statistics_filter_label or "unnamed"
        #: This says why the statistics leave out the properties that they do.
        self.filter_reason: str = self.texts["left_out_as"].get(label, label)
        self.title: str = self.publisher.title or self.texts["title"]
        self.tables = {table.theme.code: table for table in themes.tables}
        #: The code of the theme that publishes the properties.
        self.properties = themes.properties.theme.code if themes.properties else None

    @cached_property
    def translations(self) -> list["Site"]:
        """Gives the same site in each other language."""
        others = (code for code in language_codes() if code != self.language)
        return [Site(self._settings, self._themes, code) for code in others]

    def render(self, template: str, **values: object) -> bytes:
        return _templates().get_template(template).render(values, site=self, t=self.texts).encode()

    def theme_name(self, code: str) -> str:
        name = (self.tables[code].theme.name or "").strip()
        if not name and code == self.properties:
            return str(self.texts["properties"])
        return theme_title(name or code, self.language)

    def column_unit(self, name: str) -> str | None:
        """A column that the publisher has labelled may hold something else, so it gets none."""
        if name in self.publisher.columns:
            return None
        if name == "area" and "area_unit_of_measurement" in self.kpis.model_fields_set:
            return unit_symbol(self.kpis.area_unit_of_measurement)
        unit: str | None = self.texts["column_unit"].get(name.lower())
        return unit

    def described(self, theme: str, columns: Iterable[Column]) -> list[DescribedColumn]:
        given, usual = self.publisher.columns, dict(self.texts["column"])
        if block := self.batch.features.get(self.tables[theme].theme.table):
            if block.registration_date_column:
                usual[block.registration_date_column] = self.texts["registered_on"]
            usual |= {name: self.texts[kind] for name, kind in block.stand_in_dates.items()}

        def description(name: str) -> str | None:
            return given.get(name) or usual.get(name) or usual.get(name.lower())

        return [DescribedColumn(it.name, it.type, description(it.name)) for it in columns]

    def parquet_columns(self, theme: str, in_dataset: bool) -> list[DescribedColumn]:
        """Describes a theme's columns under the names that they have in GeoParquet."""
        layer, columns = self.tables[theme].layer, list(self.tables[theme].layer.columns)
        if in_dataset:
            layer, columns = dataset.layout(self.tables[theme])
        names = dict(zip(layer.attributes, attribute_names(layer), strict=True))
        pairs = zip(self.described(theme, columns), layer.columns, strict=True)
        return [it._replace(name=names.get(written, "geometry")) for it, written in pairs]

    def number(self, value: float | Decimal, digits: int = 0) -> str:
        return f"{value:,.{digits}f}".translate(str.maketrans(",.", self.texts["separators"]))

    def size(self, bytes: int) -> str:
        power = min((len(str(bytes)) - 1) // 3, 3)
        return f"{self.number(bytes / 1000**power, min(power, 1))} {('B', 'kB', 'MB', 'GB')[power]}"

    def day(self, day: date | str) -> str:
        day = date.fromisoformat(day) if isinstance(day, str) else day
        month = self.texts["months"][day.month - 1]
        return str(self.texts["date"].format(day=day.day, month=month, year=day.year))
