"""Ties each enabled theme to its table on geo-target."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from functools import cached_property

from psycopg.sql import SQL, Composable, Identifier

from dsp_pipeline.config.base import nearest
from dsp_pipeline.config.settings import Settings
from dsp_pipeline.config.themes import Theme, load_themes
from dsp_pipeline.errors import ConfigError
from dsp_pipeline.formats import FORMATS
from dsp_pipeline.formats.cut import Format, Layer
from dsp_pipeline.services import catalogue
from dsp_pipeline.services.catalogue import Crs, dsp_table
from dsp_pipeline.services.digest import row_digest
from dsp_pipeline.services.postgres import Connection, run, value
from dsp_pipeline.services.sql import column_list, fragment, statement
from dsp_pipeline.services.state import signature

#: Raise it when a writer's output changes, so that published files are written again.
_LAYOUT_VERSION = 1


def known_formats(theme: Theme) -> list[str]:
    return [name for name in dict.fromkeys(theme.formats) if name in FORMATS]


@dataclass(frozen=True)
class Contents:
    """What a theme holds in a territory."""

    rows: int
    #: Those that have a geometry.
    drawn_rows: int
    digest: Decimal
    extent: list[float] | None
    data_date: datetime | None

    def rows_in(self, format: Format) -> int:
        return self.drawn_rows if format.needs_geometry else self.rows


def combined(parts: Sequence[Contents]) -> Contents:
    boxes = [part.extent for part in parts if part.extent]
    picks = (min, min, max, max)
    return Contents(
        rows=sum(part.rows for part in parts),
        drawn_rows=sum(part.drawn_rows for part in parts),
        digest=Decimal(sum(int(part.digest) for part in parts)),
        extent=[pick(box[i] for box in boxes) for i, pick in enumerate(picks)] if boxes else None,
        data_date=max((part.data_date for part in parts if part.data_date), default=None),
    )


@dataclass(frozen=True)
class Offer:
    theme: Theme
    layer: Layer
    filter_column: str

    @cached_property
    def signature(self) -> str:
        """Of all that decides a file's bytes, besides its rows."""
        layer = self.layer
        return signature(
            _LAYOUT_VERSION,
            [self.theme.table, self.theme.territory_filter.strategy, self.filter_column],
            [layer.name, layer.id_prefix, layer.key, layer.crs, layer.escape_formulas],
            [(column.name, column.type) for column in layer.columns],
        )

    def file_digest(self, contents: Contents) -> str:
        return signature(self.signature, contents.rows, contents.digest)

    @property
    def _is_direct(self) -> bool:
        return self.theme.territory_filter.strategy == "direct"

    def within(self, level_3_ids: Sequence[str]) -> Composable:
        column, ids = Identifier("t", self.filter_column), list(level_3_ids)
        if self._is_direct:
            return fragment("{}::text = ANY ({}::text[])", column, ids)
        linked = (
            "{}::text IN (SELECT id FROM dsp.area_of_interest "
            "WHERE territory_level_3_id = ANY ({}::text[]))"
        )
        return fragment(linked, column, ids)

    def contents(self, geo: Connection, level_3_ids: Sequence[str]) -> dict[str, Contents]:
        """By level 3, leaving out the empty ones."""
        layer, column = self.layer, Identifier("t", self.filter_column)
        dates = [
            c.name
            for c in layer.columns
            if c.name in ("created_at", "updated_at") and c.base == "timestamptz"
        ]
        join = (
            "JOIN (SELECT id, territory_level_3_id FROM dsp.area_of_interest) "
            'AS a ("id ", "in ") ON "id " = {}::text'
        )
        query = statement(
            "downloads/summarise_theme",
            table=layer.table,
            join=SQL("") if self._is_direct else fragment(join, column),
            territory=fragment("{}::text", column if self._is_direct else Identifier("in ")),
            ids=list(level_3_ids),
            geometry=layer.geometry,
            digest=row_digest(
                column_list((c.name for c in layer.attributes), "t"),
                Identifier("t", layer.geometry_column.name),
            ),
            date=fragment("greatest({})", column_list(dates, "t"))
            if dates
            else SQL("NULL::timestamptz"),
        )
        return {row[0]: Contents(*row[1:]) for row in run(geo, query)}


@dataclass(frozen=True)
class Catalogue:
    """A theme with a problem has no offer. It holds back the flags, but not the other themes."""

    themes: list[Theme]
    offers: list[Offer]
    problems: list[str]
    warnings: list[str]

    @cached_property
    def signature(self) -> str:
        return signature(sorted((o.signature, sorted(known_formats(o.theme))) for o in self.offers))

    @cached_property
    def files(self) -> set[tuple[str, str]]:
        """The format and the theme's code of each file that a territory may have."""
        return {(name, theme.code) for theme in self.themes for name in known_formats(theme)}


def read_catalogue(settings: Settings, geo: Connection) -> Catalogue:
    themes = load_themes(settings.themes_file)
    warnings = [
        f"Theme {theme.code}: format {name!r} is not exported. Known: {', '.join(FORMATS)}."
        for theme in themes
        for name in theme.formats
        if name not in FORMATS
    ]
    themes = [theme for theme in themes if known_formats(theme)]
    if not themes:
        raise ConfigError(
            f"{settings.themes_file}: no enabled theme lists a known format. "
            f"Use {', '.join(FORMATS)}."
        )
    offers, problems = [], []
    for theme in themes:
        try:
            offers.append(_offer(theme, geo, settings.pipeline.escape_csv_formulas))
        except ConfigError as error:
            problems.append(f"Theme {theme.code}: {error}")
    return Catalogue(themes, offers, problems, warnings)


def _offer(theme: Theme, geo: Connection, escape_formulas: bool) -> Offer:
    table, name = dsp_table(theme.table), f"dsp.{theme.table}"
    columns = catalogue.table_columns(geo, table)
    if not columns:
        raise ConfigError(
            f"geo-target has no table {name}. Migrate it first, or correct typeName or nativeName."
        )
    key = catalogue.primary_key(geo, table)
    geometry = next((column for column in columns.values() if column.base == "geometry"), None)
    if not key or not geometry:
        raise ConfigError(f"{name} has no {'geometry column' if key else 'primary key'}. Add one.")
    wanted = theme.territory_filter.column
    filter_column = catalogue.resolve_name(wanted, columns)
    if filter_column is None:
        hint = nearest(wanted, columns) or f" Use one of: {', '.join(columns)}."
        raise ConfigError(f"territoryFilter names {wanted!r}, which {name} does not have.{hint}")
    first = "SELECT ST_SRID({0}) FROM {1} WHERE {0} IS NOT NULL ORDER BY {2} LIMIT 1"
    srid = geometry.srid or value(
        geo, fragment(first, Identifier(geometry.name), table, column_list(key))
    )
    crs = catalogue.find_crs(geo, srid or 0) or Crs(0, None, False)
    layer = Layer(
        theme.code,
        theme.local_name,
        table,
        tuple(columns.values()),
        tuple(key),
        crs,
        escape_formulas,
    )
    return Offer(theme, layer, filter_column)
