"""Who publishes the catalogue, and on what terms."""

import re
from typing import Literal

from packaging.licenses import InvalidLicenseExpression, canonicalize_license_expression
from pydantic import Field, field_validator

from dsp_pipeline.config.base import Block, Text

_WEB_ADDRESS = re.compile(r"(?i)https?://[^\s/]+\S*")
_EMAIL_ADDRESS = re.compile(r"(?i)(?:mailto:)?([^\s@:/]+@[^\s@:/]+\.[^\s@:/]+)")
_LANGUAGES = {"english": "en", "portuguese": "pt", "português": "pt", "portugues": "pt"}


class Publisher(Block):
    title: Text | None = None
    name: Text | None = None
    #: It may be an SPDX identifier, a web address, or any other text.
    licence: Text | None = None
    license: Text | None = None
    #: It may be an email address, a web address, or any other text.
    contact: Text | None = None
    language: Literal["en", "pt"] = "en"
    #: It maps a column's name to a description of what the column holds.
    columns: dict[Text, Text] = Field(default_factory=dict)

    @field_validator("language", mode="before")
    @classmethod
    def _by_name_or_tag(cls, written: object) -> str:
        word = re.split(r"[-_ ]", str(written).strip().lower())[0]
        if word not in (*_LANGUAGES, *_LANGUAGES.values()):
            raise ValueError("is not a language of the site. Use en or pt")
        return _LANGUAGES.get(word, word)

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
