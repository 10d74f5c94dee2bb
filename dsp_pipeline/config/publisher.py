"""Who publishes the catalogue, and on what terms."""

import re
from functools import cache
from importlib.resources import files
from typing import Any
from urllib.parse import urlsplit

import yaml
from packaging.licenses import InvalidLicenseExpression, canonicalize_license_expression
from pydantic import Field, field_validator

from dsp_pipeline.config.base import Block, Text

_WEB_ADDRESS = re.compile(r"(?i)https?://[^\s/]+\S*")
_EMAIL_ADDRESS = re.compile(r"(?i)(?:mailto:)?([^\s@:/]+@[^\s@:/]+\.[^\s@:/]+)")
_TILE_ADDRESS = re.compile(r"https?://[A-Za-z0-9.-]+(:[0-9]+)?/\S+")
#: The site has one file of texts for each language, named by the language's code.
TEXTS = files("dsp_pipeline") / "publishing" / "outputs" / "site" / "texts"


def language_codes() -> list[str]:
    names = [file.name for file in TEXTS.iterdir()]
    return sorted(name.removesuffix(".yaml") for name in names if name.endswith(".yaml"))


@cache
def language_texts(code: str) -> dict[str, Any]:
    return dict(yaml.safe_load((TEXTS / f"{code}.yaml").read_text("utf-8")))


def words(code: str) -> str:
    """Turns a name such as `legal_reserve` into `Legal reserve`."""
    return re.sub(r"[_-]+", " ", code).strip().capitalize() or code


def theme_title(name: str, language: str) -> str:
    """Gives a title for a table's name, and translates the known ones. Any other title stays."""
    code = name.lower().replace("-", "_")
    for texts in map(language_texts, language_codes()):
        for known, title in texts["themes"].items():
            if code == known or name == title:
                return str(language_texts(language)["themes"][known])
    is_raw = " " not in name and (name.islower() or "_" in name)
    return words(name) if is_raw else name


class PublisherBlock(Block):
    title: Text | None = None
    name: Text | None = None
    #: It may be an SPDX identifier, a web address, or any other text.
    licence: Text | None = None
    license: Text | None = None
    #: It may be an email address, a web address, or any other text.
    contact: Text | None = None
    language: str = "en"
    #: It maps a column's name to a description of what the column holds.
    columns: dict[Text, Text] = Field(default_factory=dict)
    #: This is the address of a map's tiles, with {z}, {x} and {y} in it.
    base_map: Text | None = None
    base_map_credit: Text | None = None

    @field_validator("base_map")
    @classmethod
    def _is_address_of_tiles(cls, address: str | None) -> str | None:
        if address and not (
            _TILE_ADDRESS.fullmatch(address)
            and set(re.findall(r"\{(.*?)\}", address)) == {"z", "x", "y"}
        ):
            raise ValueError(
                "must be the address of a map's tiles, with {z}, {x} and {y} and no other "
                "placeholder or password, as in https://tiles.example.org/{z}/{x}/{y}.png"
            )
        return address

    @property
    def base_map_origin(self) -> str | None:
        return self.base_map and "://".join(urlsplit(self.base_map)[:2])

    @field_validator("language", mode="before")
    @classmethod
    def _by_name_or_tag(cls, written: object) -> str:
        word = re.split(r"[-_ ]", str(written).strip().lower())[0]
        codes = language_codes()
        if word in codes:
            return word
        for code in codes:
            if word in language_texts(code)["language_names"]:
                return code
        raise ValueError(f"is not a language of the site. Use {' or '.join(codes)}")

    @property
    def terms(self) -> str | None:
        return self.licence or self.license

    @property
    def spdx_licence(self) -> str | None:
        """Returns the licence's SPDX expression, if it has one. It accepts `cc by 4.0` too."""
        try:
            return str(canonicalize_license_expression("-".join((self.terms or "").split())))
        except InvalidLicenseExpression:
            return None

    @property
    def licence_url(self) -> str | None:
        return self.terms if _WEB_ADDRESS.fullmatch(self.terms or "") else None

    @property
    def contact_url(self) -> str | None:
        return self.contact if _WEB_ADDRESS.fullmatch(self.contact or "") else None

    @property
    def email(self) -> str | None:
        match = _EMAIL_ADDRESS.fullmatch(self.contact or "")
        return match and match[1]
