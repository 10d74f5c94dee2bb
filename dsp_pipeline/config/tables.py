"""The `batch` and `kpis` blocks: which tables to copy and what to measure."""

from functools import cache
from typing import Annotated, Literal, Self
from zoneinfo import available_timezones

from pydantic import (
    AfterValidator,
    Field,
    NonNegativeInt,
    PositiveInt,
    model_validator,
)

from dsp_pipeline.config.base import Block, Lowered, Text

_SQUARE_METRES = {"m2": 1.0, "ha": 10_000.0, "km2": 1_000_000.0, "ft2": 0.09290304}
#: `dsp import` stamps each row with these.
_IMPORTED_AT, _REIMPORTED_AT = "import_created_at", "import_updated_at"
#: `dsp init` adds this constant to a table that has no date, since the portal requires one.
PLACEHOLDER_DATE = "dsp_created"


def _known_unit(unit: str) -> str:
    name = unit.lower().replace("²", "2")
    if name not in _SQUARE_METRES:
        raise ValueError(f"{unit!r} is not a unit. Use m², ha, km² or ft²")
    return name


def _known_zone(name: str) -> str:
    """Returns a zone's name as the time zone database spells it, whatever its case."""
    if not (known := _zones().get(name.lower())):
        raise ValueError(f"{name!r} is not a time zone. Use one like America/Sao_Paulo")
    return known


@cache
def _zones() -> dict[str, str]:
    return {name.lower(): name for name in available_timezones()}


def square_metres(unit: str) -> float:
    return _SQUARE_METRES[unit]


Unit = Annotated[Text, AfterValidator(_known_unit)]
Zone = Annotated[Text, AfterValidator(_known_zone)]


class TableSettings(Block):
    source_table: Text
    primary_key: Text
    geometry_column: Text
    creation_date_column: Text | None = None
    updated_at_column: Text | None = None
    source_timezone: Zone | None = None
    where_clause: Text = "1=1"
    layer_name: Text | None = None


class TerritorySettings(TableSettings):
    ignored = ("partition-column", "comparison-columns", "change-detection-strategy")

    creation_date_column: Text
    target_table: Text
    srid: PositiveInt
    sync_key: Text | None = None
    persist_columns: list[Text]
    column_mapping: dict[Text, Text] = Field(default_factory=dict)

    @property
    def has_borders(self) -> bool:
        """Tells whether its outlines are borders, and not boxes that its query draws round rows."""
        return "st_extent(" not in self.source_table.lower()


class FeatureSettings(TableSettings):
    """What the properties and the layers have in common."""

    creation_date_column: Text
    additional_columns: list[Text] = Field(default_factory=list)
    registration_date_column: Text | None = None
    registration_date_order: Annotated[Literal["day-first", "month-first"], Lowered] = "day-first"

    @property
    def is_imported(self) -> bool:
        return self.creation_date_column == _IMPORTED_AT

    @property
    def stand_in_dates(self) -> dict[str, str]:
        """Returns the target's date columns that are not what their names say, and what each is."""
        dates = {}
        if self.is_imported:
            dates["created_at"] = "imported_at"
        elif self.creation_date_column in (PLACEHOLDER_DATE, self.updated_at_column):
            dates["created_at"] = "placeholder_date"
        if self.updated_at_column == _REIMPORTED_AT:
            dates["updated_at"] = "reimported_at"
        return dates

    @model_validator(mode="after")
    def _registration_date_is_copied(self) -> Self:
        column = self.registration_date_column
        if column and column not in self.additional_columns:
            raise ValueError(
                f"registration-date-column is {column!r}, which is not in additional-columns. "
                "Add it there, or remove this key"
            )
        return self


class PropertySettings(FeatureSettings):
    ignored = (
        "commune-id-column",
        "persist-columns",
        "business-only-persist-columns",
        *TerritorySettings.ignored,
    )

    target_table: Text = "dsp.area_of_interest"
    srid: PositiveInt
    sync_key: Text | None = None
    territory_level_3_column: Text | None = None
    total_area_column: Text | None = None


class LayerSettings(FeatureSettings):
    srid: PositiveInt | None = None
    area_of_interest_id_column: Text
    label_column: Text | None = None
    enabled: bool = True

    @property
    def table(self) -> str:
        """Returns the layer's table in schema `dsp`, which is its asset's name too."""
        return layer_table(self.layer_name or self.source_table.rpartition(".")[2].strip('"'))


def layer_table(layer_name: str) -> str:
    return layer_name.replace("-", "_").lower()


def figure_column(theme: str, figure: str) -> str:
    """Returns the column of a theme's figure, shortened to fit PostgreSQL's 63 bytes."""
    return f"{layer_table(theme).encode()[:51].decode(errors='ignore')}_{figure}"


class AdminUnit(Block):
    level_1: TerritorySettings | None = None
    level_2: TerritorySettings | None = None
    level_3: TerritorySettings | None = None

    @property
    def levels_without_borders(self) -> list[int]:
        blocks = enumerate((self.level_1, self.level_2, self.level_3), 1)
        return [level for level, block in blocks if block and not block.has_borders]


class Batch(Block):
    ignored = ("reconciliation",)

    source_timezone: Zone | None = None
    admin_unit: AdminUnit = AdminUnit()
    area_of_interest: PropertySettings | None = None
    layers: list[LayerSettings] = Field(default_factory=list)

    @property
    def features(self) -> dict[str, FeatureSettings]:
        """Returns the blocks of the properties and the layers, by their tables in schema `dsp`."""
        blocks: dict[str, FeatureSettings] = {it.table: it for it in self.layers if it.enabled}
        if self.area_of_interest:
            blocks["area_of_interest"] = self.area_of_interest
        return blocks

    def is_imported(self, table: str) -> bool:
        """Tells whether a table was imported, and so may cover only a part of the country."""
        return table in self.features and self.features[table].is_imported


class KpiTheme(Block):
    ignored = ("slot", "label")

    layer_name: Text | None = None
    unit_of_measurement: Unit | None = None
    method: Annotated[Literal["sum", "union"], Lowered] = "sum"

    @model_validator(mode="after")
    def _has_a_unit(self) -> Self:
        if self.layer_name and not self.unit_of_measurement:
            raise ValueError("needs unit-of-measurement. Use m², ha, km² or ft²")
        return self


class Kpis(Block):
    theme_count: NonNegativeInt = 0
    area_unit_of_measurement: Unit = "m2"
    themes: list[KpiTheme] = Field(default_factory=list)

    @property
    def units(self) -> dict[str, str]:
        """Returns each theme's unit by its name. A theme with no layer name is an unused slot."""
        return {
            theme.layer_name: theme.unit_of_measurement
            for theme in self.themes
            if theme.layer_name and theme.unit_of_measurement
        }

    @property
    def united(self) -> list[str]:
        """Returns the themes whose features are united before they are measured."""
        return sorted(t.layer_name for t in self.themes if t.layer_name and t.method == "union")

    @model_validator(mode="after")
    def _counts_agree(self) -> Self:
        if self.theme_count != len(self.units):
            raise ValueError(
                f"theme-count is {self.theme_count}, but themes names {len(self.units)} different "
                "layers. Make them agree"
            )
        return self
