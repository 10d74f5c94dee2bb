"""downloadThemesConfig.json: what the portal offers for download."""

import json
import re
from collections.abc import Callable
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    ValidationError,
    field_validator,
    model_validator,
)
from pydantic.alias_generators import to_camel

from dsp_pipeline.config.base import Lowered, Text, describe, relaxed
from dsp_pipeline.config.spring import read_text
from dsp_pipeline.config.tables import layer_table
from dsp_pipeline.errors import ConfigError

_FORMAT_NAMES = {
    "geopackage": "gpkg",
    "shapefile": "shp",
    "esrishapefile": "shp",
    "shapezip": "shp",
    "geoparquet": "parquet",
}


def _format_name(written: str) -> str:
    name = written.strip().lower().removeprefix(".")
    return _FORMAT_NAMES.get(re.sub(r"[ _-]", "", name), name)


def _refuse_repeated_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    seen: dict[str, Any] = {}
    for key, value in pairs:
        decides_files = relaxed(key) in ("themes", "enabled", "formats")
        if decides_files and seen.setdefault(relaxed(key), value) != value:
            raise ValueError(f"the key {key!r} has two values in one block. Remove one")
    return dict(pairs)


class _Entry(BaseModel):
    model_config = ConfigDict(frozen=True, alias_generator=to_camel, populate_by_name=True)

    @model_validator(mode="before")
    @classmethod
    def _respell(cls, entry: Any) -> Any:
        """Takes keys in any case. The file also has keys for the portal, which are passed over."""
        if not isinstance(entry, dict):
            return entry
        known = {relaxed(name): to_camel(name) for name in cls.model_fields}
        return {known.get(relaxed(key), key): value for key, value in entry.items()}


class TerritoryFilter(_Entry):
    strategy: Annotated[Literal["direct", "aoi_linked"], Lowered]
    level3_field: str | None = None
    aoi_link_field: str | None = None

    @property
    def column(self) -> str:
        named = self.level3_field if self.strategy == "direct" else self.aoi_link_field
        return (named or "").strip()

    @model_validator(mode="after")
    def _names_its_column(self) -> Self:
        if not self.column:
            key = "level3Field" if self.strategy == "direct" else "aoiLinkField"
            raise ValueError(f"strategy {self.strategy} needs {key}. Name the column there")
        return self


class Theme(_Entry):
    code: Text
    name: str | None = None
    formats: list[Annotated[str, AfterValidator(_format_name)]]
    type_name: Text
    native_name: str | None = None
    territory_filter: TerritoryFilter

    @field_validator("code")
    @classmethod
    def _fits_a_key(cls, code: str) -> str:
        if not re.fullmatch(r"[A-Za-z0-9_-]+", code):
            raise ValueError(f"{code!r} goes into file names. Use only A-Z, a-z, 0-9, _ and -")
        return code

    @property
    def local_name(self) -> str:
        return self.type_name.split(":", 1)[-1]

    @property
    def table(self) -> str:
        return layer_table((self.native_name or "").strip() or self.local_name)


class _Switch(_Entry):
    enabled: bool | None = None


def _unless_disabled(entry: Any) -> Any:
    """Returns None in place of a disabled theme, which may be incomplete.

    The theme keeps its place in the list, so that errors give the right index.
    """
    switch = _Switch.model_validate(entry)
    if not switch.model_fields_set:
        # Taken for off, the theme would lose its published files.
        for key in entry:
            if entry[key] and get_close_matches("enabled", [relaxed(key)], cutoff=0.75):
                raise ValueError(f"has the unknown key {key!r}. Did you mean 'enabled'?")
    return entry if switch.enabled else None


class _Switches(_Entry):
    themes: list[_Switch]


class _Catalogue(_Entry):
    themes: list[Annotated[Theme | None, BeforeValidator(_unless_disabled)]]


def load_themes(path: Path, warn: Callable[[str], object] = lambda _: None) -> list[Theme]:
    """Reads the themes file, and returns the enabled themes in its order."""
    text = read_text(path, "Name the themes file with DSP_DOWNLOAD_THEMES_FILE.")
    try:
        written = json.loads(text, object_pairs_hook=_refuse_repeated_keys)
        themes = [theme for theme in _Catalogue.model_validate(written).themes if theme]
        for number, switch in enumerate(_Switches.model_validate(written).themes):
            if switch.enabled is None:
                warn(f'themes[{number}] is off and gets no files, as it has no "enabled": true.')
    except json.JSONDecodeError as error:
        raise ConfigError(
            f"{path}, line {error.lineno}: {error.msg}. Mend the JSON: it is one {{...}} block, "
            "with no comments, and no comma before a closing bracket."
        ) from None
    except RecursionError:
        raise ConfigError(f"{path} nests too deeply to be a themes file.") from None
    except ValidationError as error:
        raise ConfigError(*(f"{path}: {line}" for line in describe(error))) from None
    except ValueError as error:
        raise ConfigError(f"{path}: {error}.") from None
    if not themes:
        raise ConfigError(f'{path} has no enabled theme. Set "enabled": true on at least one.')
    codes = [theme.code for theme in themes]
    if repeated := sorted({code for code in codes if codes.count(code) > 1}):
        raise ConfigError(f"{path}: several themes have the code {repeated[0]!r}. Rename one.")
    return themes
