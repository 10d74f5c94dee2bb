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
from dsp_pipeline.db import introspection
from dsp_pipeline.db.checksums import row_digest
from dsp_pipeline.db.introspection import Crs
from dsp_pipeline.db.postgres import Connection, run, value
from dsp_pipeline.db.sql import column_list, fragment, statement
from dsp_pipeline.errors import ConfigError
from dsp_pipeline.formats import FORMATS
from dsp_pipeline.formats.extract import FeatureTable, Format
from dsp_pipeline.formats.shared_read import SharedRead
from dsp_pipeline.portal.signatures import signature
from dsp_pipeline.portal.tables import LEVELS, PROPERTIES, dsp_table, link_of
from dsp_pipeline.portal.territories import OwnFilter
from dsp_pipeline.publishing.keys import NO_MUNICIPALITY

#: Raise it when a writer's output changes, so that published files are written again.
_LAYOUT_VERSION = 1


def known_formats(theme: Theme) -> list[str]:
    return [name for name in dict.fromkeys(theme.formats) if name in FORMATS]


def follows_links(theme: Theme) -> bool:
    """Says whether it finds a row's territory by the links that the journal records."""
    link = link_of(theme.table)
    return bool(link and theme.table not in LEVELS and theme.territory_filter.column == link.column)


@dataclass(frozen=True)
class Contents:
    """Says what a theme holds in a territory."""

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
class ThemeTable:
    theme: Theme
    layer: FeatureTable
    filter_column: str

    @cached_property
    def signature(self) -> str:
        """Returns a digest of all that decides a file's bytes, besides its rows."""
        layer = self.layer
        return signature(
            _LAYOUT_VERSION,
            [self.theme.table, self.theme.territory_filter.strategy, self.filter_column],
            [layer.name, layer.id_prefix, layer.key, layer.crs, layer.escape_formulas],
            [(column.name, column.type) for column in layer.columns],
        )

    @cached_property
    def shared_read(self) -> SharedRead:
        return SharedRead(self.layer, {name: FORMATS[name] for name in known_formats(self.theme)})

    def file_digest(self, contents: Contents) -> str:
        return signature(self.signature, contents.rows, contents.digest)

    @property
    def is_direct(self) -> bool:
        return self.theme.territory_filter.strategy == "direct"

    @property
    def row_digest(self) -> Composable:
        """Returns the SQL for the digest of the row `t`."""
        attributes = column_list((column.name for column in self.layer.attributes), "t")
        return row_digest(attributes, Identifier("t", self.layer.geometry_column.name))

    @property
    def property_column(self) -> str | None:
        """Names the column that has a property's id."""
        if self.theme.table == PROPERTIES:
            return "id"
        link = "area_of_interest_id" if self.is_direct else self.filter_column
        return link if any(column.name == link for column in self.layer.columns) else None

    @property
    def is_drawn_with_property(self) -> bool:
        """Says whether its rows are features that belong to properties."""
        return self.theme.table != PROPERTIES and self.property_column is not None

    def within(
        self, level_3_ids: Sequence[str], properties: Composable | None = None
    ) -> Composable:
        """Returns the condition that row `t` is in these level 3 territories.

        `properties` is read in place of the table of the properties.
        """
        column, ids = Identifier("t", self.filter_column), list(level_3_ids)
        if self.is_direct:
            return fragment("{}::text = ANY ({}::text[])", column, ids)
        members = "SELECT id FROM {} AS p WHERE territory_level_3_id = ANY ({}::text[])"
        properties = dsp_table(PROPERTIES) if properties is None else properties
        return fragment("{}::text IN ({})", column, fragment(members, properties, ids))

    @property
    def level_3_of_row(self) -> dict[str, Composable]:
        """Returns the expression `territory` for the row `t`, and the `join` that it needs."""
        column = Identifier("t", self.filter_column)
        if self.is_direct:
            return {"join": SQL(""), "territory": fragment("{}::text", column)}
        join = statement("publishing/join_properties", link=column)
        return {"join": join, "territory": SQL("dsp_pipeline_level_3")}

    def is_among(self, level_3_ids: Sequence[str]) -> Composable:
        """Gives the condition that the row `t`, joined as `level_3_of_row` says, is in these."""
        level_3 = self.level_3_of_row["territory"]
        condition = fragment("{} = ANY ({}::text[])", level_3, list(level_3_ids))
        if NO_MUNICIPALITY in level_3_ids:
            return fragment("({} OR {} IS NULL)", condition, level_3)
        return condition

    def contents(self, geo: Connection, level_3_ids: Sequence[str]) -> dict[str, Contents]:
        """Gives the contents of each level 3 that has any."""
        layer = self.layer
        dates = [
            c.name
            for c in layer.columns
            if c.name in ("created_at", "updated_at") and c.base == "timestamptz"
        ]
        query = statement(
            "publishing/summarise_theme",
            table=layer.table,
            **self.level_3_of_row,
            is_among=self.is_among(level_3_ids),
            geometry=layer.geometry,
            digest=self.row_digest,
            date=fragment("greatest({})", column_list(dates, "t"))
            if dates
            else SQL("NULL::timestamptz"),
        )
        return {row[0]: Contents(*row[1:]) for row in run(geo, query)}


@dataclass(frozen=True)
class Themes:
    """A theme with a problem has no table. It holds back the flags, but not the other themes."""

    enabled: list[Theme]
    tables: list[ThemeTable]
    problems: list[str]
    warnings: list[str]

    @cached_property
    def signature(self) -> str:
        return signature(sorted((o.signature, sorted(known_formats(o.theme))) for o in self.tables))

    @property
    def own_filters(self) -> set[OwnFilter]:
        tables = (table for table in self.tables if not follows_links(table.theme))
        return {OwnFilter(it.theme.table, it.filter_column, it.is_direct) for it in tables}

    @property
    def broken(self) -> list[Theme]:
        sound = [table.theme for table in self.tables]
        return [theme for theme in self.enabled if theme not in sound]

    def is_broken(self, code: str | None) -> bool:
        return any(theme.code == code for theme in self.broken)

    @property
    def properties(self) -> ThemeTable | None:
        """Returns the theme that publishes the properties themselves."""
        return next((table for table in self.tables if table.theme.table == PROPERTIES), None)

    @cached_property
    def files(self) -> set[tuple[str, str]]:
        """Lists the format and the theme's code of each file that a territory may have."""
        return {(name, theme.code) for theme in self.enabled for name in known_formats(theme)}


def read_theme_tables(settings: Settings, geo: Connection) -> Themes:
    warnings: list[str] = []
    themes = load_themes(settings.themes_file, warnings.append)
    warnings += [
        f"Theme {t.code} lists no format, so it gets no files." for t in themes if not t.formats
    ]
    warnings += [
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
    tables, problems = [], []
    for theme in themes:
        try:
            tables.append(_theme_table(theme, geo, settings.pipeline.escape_csv_formulas))
        except ConfigError as error:
            problems.append(f"Theme {theme.code}: {error}")
    return Themes(themes, tables, problems, warnings)


def _theme_table(theme: Theme, geo: Connection, escape_formulas: bool) -> ThemeTable:
    table, name = dsp_table(theme.table), f"dsp.{theme.table}"
    columns = introspection.table_columns(geo, table)
    if not columns:
        raise ConfigError(
            f"geo-target has no table {name}. Migrate it first, or correct typeName or nativeName."
        )
    key = introspection.primary_key(geo, table)
    geometry = next((column for column in columns.values() if column.base == "geometry"), None)
    if not key or not geometry:
        raise ConfigError(f"{name} has no {'geometry column' if key else 'primary key'}. Add one.")
    wanted = theme.territory_filter.column
    filter_column = introspection.resolve_name(wanted, columns)
    if filter_column is None:
        hint = nearest(wanted, columns) or f" Use one of: {', '.join(columns)}."
        raise ConfigError(f"territoryFilter names {wanted!r}, which {name} does not have.{hint}")
    first = "SELECT ST_SRID({0}) FROM {1} WHERE {0} IS NOT NULL ORDER BY {2} LIMIT 1"
    srid = geometry.srid or value(
        geo, fragment(first, Identifier(geometry.name), table, column_list(key))
    )
    crs = introspection.find_crs(geo, srid or 0) or Crs(0, None, False)
    layer = FeatureTable(
        theme.code,
        theme.local_name,
        table,
        tuple(columns.values()),
        tuple(key),
        crs,
        escape_formulas,
    )
    return ThemeTable(theme, layer, filter_column)
