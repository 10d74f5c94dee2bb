"""Who publishes the catalogue, and on what terms."""

import re
from importlib.resources import files
from typing import Any

import yaml
from packaging.licenses import InvalidLicenseExpression, canonicalize_license_expression
from pydantic import Field, field_validator

from dsp_pipeline.config.base import Block, Text

_WEB_ADDRESS = re.compile(r"(?i)https?://[^\s/]+\S*")
_EMAIL_ADDRESS = re.compile(r"(?i)(?:mailto:)?([^\s@:/]+@[^\s@:/]+\.[^\s@:/]+)")
#: The site has one file of texts for each language, named by the language's code.
TEXTS = files("dsp_pipeline") / "publishing" / "outputs" / "site" / "texts"


def language_codes() -> list[str]:
    names = [file.name for file in TEXTS.iterdir()]
    return sorted(name.removesuffix(".yaml") for name in names if name.endswith(".yaml"))


def language_texts(code: str) -> dict[str, Any]:
    return dict(yaml.safe_load((TEXTS / f"{code}.yaml").read_text("utf-8")))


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
