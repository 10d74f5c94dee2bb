"""An entry of `pipeline.imports`."""

import codecs
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, field_validator

from dsp_pipeline.config.base import Block, Text, epsg_code
from dsp_pipeline.config.connections import Datasource
from dsp_pipeline.config.timetable import Cron


def encoding_name(written: str) -> str:
    try:
        return codecs.lookup(written).name
    except LookupError:
        raise ValueError(f"{written!r} is unknown. Try utf-8 or cp1252") from None


class ImportEntry(Block):
    #: It is a secret, since an address may hold a password or a token.
    from_: SecretStr
    table: Text
    #: None stands for the word `source`: spring.datasource.source, with its user.
    database: Datasource | None
    layer: list[Text] = Field(default_factory=list)
    key: Text | None = None
    where: Text | None = None
    crs: Annotated[int, BeforeValidator(lambda written: epsg_code(str(written)))] | None = None
    encoding: Annotated[Text, AfterValidator(encoding_name)] | None = None
    cron: Cron | None = None
    updated_at: Text | None = None
    username: Text | None = None
    password: SecretStr | None = None
    token: SecretStr | None = None

    @field_validator("database", mode="before")
    @classmethod
    def _by_address_or_name(cls, written: Any) -> Any:
        if not isinstance(written, str):
            return written
        return None if written.strip().lower() == "source" else {"url": written}
