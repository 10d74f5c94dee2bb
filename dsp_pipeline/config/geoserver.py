"""The `geoserver` block."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field, PositiveInt, SecretStr

from dsp_pipeline.config.base import Block, Text
from dsp_pipeline.config.connections import Datasource, HttpUrl


def check_name(name: str) -> str:
    """Refuses a name that cannot serve as a folder, a file, an object key and a layer alike."""
    if not re.fullmatch(r"\w[\w.-]*", name) or len(name.encode()) > 100:
        raise ValueError(
            "names files or layers. Use letters, digits, _, - and dots, starting with a letter or "
            "digit, in at most 100 bytes"
        )
    return name


Name = Annotated[Text, AfterValidator(check_name)]


class Portal(Block):
    """The layers of the migrated tables."""

    enabled: bool = False
    workspace: Name = "dsp"
    store: Name = "dsp-geo-target"
    #: This is how GeoServer reaches geo-target, if that differs from how the pipeline does.
    datasource: Datasource | None = None


class GeoServerSettings(Block):
    #: If it is true, the exporter registers its shapefiles.
    enabled: bool = False
    #: There may be several servers. They share the login, and each gets the same layers.
    base_url: list[HttpUrl] = Field(default_factory=list)
    workspace: Name = "cd"
    username: Text | None = None
    password: SecretStr | None = None
    overwrite_existing: bool = True
    #: Both timeouts are in milliseconds.
    connection_timeout: PositiveInt = 30_000
    read_timeout: PositiveInt = 60_000
    portal: Portal = Portal()
