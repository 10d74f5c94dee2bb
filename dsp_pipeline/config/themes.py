"""downloadThemesConfig.json: what the portal offers for download."""

import json
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    ValidationError,
    field_validator,
    model_validator,
)
from pydantic.alias_generators import to_camel

from dsp_pipeline.config.base import Text, describe
from dsp_pipeline.config.spring import read_text
from dsp_pipeline.config.tables import layer_table
from dsp_pipeline.errors import ConfigError

_Lowered = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)


class _Entry(BaseModel):
    model_config = ConfigDict(frozen=True, alias_generator=to_camel, populate_by_name=True)


class TerritoryFilter(_Entry):
    strategy: Annotated[Literal["direct", "aoi_linked"], _Lowered]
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
    formats: list[Annotated[str, _Lowered]]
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
    enabled: bool | None = False


class _Catalogue(_Entry):
    themes: list[Theme | None]

    @field_validator("themes", mode="before")
    @classmethod
    def _blank_the_disabled(cls, themes: Any) -> Any:
        """A disabled theme may be incomplete. It keeps its place so that errors count right."""
        if not isinstance(themes, list):
            return themes
        return [theme if _Switch.model_validate(theme).enabled else None for theme in themes]


def load_themes(path: Path) -> list[Theme]:
    """The enabled themes, in file order."""
    text = read_text(path, "Name the themes file with DSP_DOWNLOAD_THEMES_FILE.")
    try:
        themes = [theme for theme in _Catalogue.model_validate(json.loads(text)).themes if theme]
    except json.JSONDecodeError as error:
        raise ConfigError(
            f"{path}, line {error.lineno}: {error.msg}. Mend the JSON: it is one {{...}} block, "
            "with no comments, and no comma before a closing bracket."
        ) from None
    except RecursionError:
        raise ConfigError(f"{path} nests too deeply to be a themes file.") from None
    except ValidationError as error:
        raise ConfigError(*(f"{path}: {line}" for line in describe(error))) from None
    if not themes:
        raise ConfigError(f'{path} has no enabled theme. Set "enabled": true on at least one.')
    codes = [theme.code for theme in themes]
    if repeated := sorted({code for code in codes if codes.count(code) > 1}):
        raise ConfigError(f"{path}: several themes have the code {repeated[0]!r}. Rename one.")
    return themes
