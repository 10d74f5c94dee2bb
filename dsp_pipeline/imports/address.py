"""Tells what kind of source the user has named, and keeps its secrets out of all that is shown."""

import os
import re
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path
from urllib.parse import parse_qsl, quote, quote_plus, unquote, urlencode, urlsplit

from dsp_pipeline.errors import ConfigError, shorten

_URL = re.compile(r"(?is)(?:(WFS|OAPIF|ESRIJSON):\s*)?([a-z][a-z0-9_+]+://.*)")
#: Such text may hold a password or a token, so it is not repeated as a path would be.
_MEANT_AS_ADDRESS = re.compile(r"(?s)\w\w:|[=@]")
_ARCGIS = re.compile(r"(?i)/(FeatureServer|MapServer)(/[0-9]+(/query)?)?/?$")
_OGC_ITEMS = re.compile(r"/collections/[^/]+/items/?$")
_SECRET_PARAMETER = re.compile(
    r"(?i)token|secret|passw|senha|signature|credential|(api|auth|access|subscription)[-_]?key"
    r"|^(key|auth|pass|pwd|sig|odbc_connect)$|^x-amz-|^x-goog-"
)
#: In a signed address, these change with each signature.
_SIGNED_PARAMETERS = ("expires", "policy", "se", "st")
_SECRET_VARIABLE = re.compile(r"(?i)token|secret|password|senha|_key$|apikey")
#: A shorter value of a variable could be any word of an address.
_MIN_SECRET = 16


class AddressKind(Enum):
    PATH = "path"
    FILE = "file"
    WFS = "WFS"
    OGC_API = "OAPIF"
    ARCGIS = "ArcGIS"
    DATABASE = "database"


@dataclass(frozen=True)
class Address:
    kind: AddressKind
    #: This form may be shown and stored. A secret in it is written as `${NAME}`.
    origin: str
    #: This form has no user, password or query.
    location: str = field(repr=False)
    query_text: str = field(default="", repr=False)
    username: str | None = None
    password: str | None = field(default=None, repr=False)
    token: str | None = field(default=None, repr=False)

    @property
    def is_service(self) -> bool:
        return self.kind not in (AddressKind.PATH, AddressKind.FILE)

    @property
    def query(self) -> list[tuple[str, str]]:
        return parse_qsl(self.query_text, keep_blank_values=True)

    @property
    def secret_parameters(self) -> dict[str, str]:
        return {name: value for name, value in self.query if _SECRET_PARAMETER.search(name)}

    def scrubbed(self, message: object) -> str:
        """Returns a message without the secrets, which servers and libraries may repeat."""
        text = str(message)
        for secret in filter(None, [self.password, self.token, *self.secret_parameters.values()]):
            for spelling in secret, quote(secret, safe=""), quote_plus(secret):
                text = text.replace(spelling, "...")
        return shorten(" ".join(_without_variables(text).split()).rstrip("."))


def _without_variables(text: str) -> str:
    for name, value in sorted(os.environ.items()):
        if len(value) >= _MIN_SECRET and _SECRET_VARIABLE.search(name):
            text = text.replace(value, f"${{{name}}}")
    return text


def parse_address(
    written: str,
    username: str | None = None,
    password: str | None = None,
    token: str | None = None,
) -> Address:
    if not (match := _URL.fullmatch(written.strip())):
        if _MEANT_AS_ADDRESS.search(written) and not os.path.lexists(written):
            raise ConfigError(
                "The source is no file, and needs a whole address, such as WFS:https://host/wfs, "
                "OAPIF:https://host/api or mariadb://user@host/database."
            )
        return Address(AddressKind.PATH, str(Path(written).resolve()), written)
    try:
        parts = urlsplit(match[2])
        # An unescaped / ? or # in a password spills the rest of it into parts that are shown.
        is_spilled = ":" in parts.netloc and "@" in parts.path + parts.query + parts.fragment
        if parts.port == 0 or is_spilled:
            raise ValueError
    except ValueError:
        raise ConfigError(
            "The source has a host or port that cannot be read. If it holds a password, give that "
            "as DSP_IMPORT_PASSWORD, or as the key `password` of an entry."
        ) from None
    query = parse_qsl(parts.query, keep_blank_values=True)
    is_signed = any(name.lower() in ("sig", "signature") for name, _ in query)
    kind = _kind((match[1] or "").upper(), parts.scheme, parts.path, query)
    location = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
    shown = [
        f"{quote(name)}=${{DSP_IMPORT_{re.sub('[^A-Z0-9]', '_', name.upper())}}}"
        if _SECRET_PARAMETER.search(name) or (is_signed and name.lower() in _SIGNED_PARAMETERS)
        else urlencode({name: value}, safe="/:")
        for name, value in query
    ]
    prefix = f"{kind.value}:" if kind in (AddressKind.WFS, AddressKind.OGC_API) else ""
    shown_url = f"{location}?{'&'.join(shown)}" if shown else location
    return Address(
        kind,
        prefix + _without_variables(shown_url),
        location,
        parts.query,
        unquote(parts.username) if parts.username else username,
        unquote(parts.password) if parts.password else password,
        token,
    )


def _kind(prefix: str, scheme: str, path: str, query: list[tuple[str, str]]) -> AddressKind:
    if scheme not in ("http", "https"):
        if prefix or scheme in ("ftp", "sftp", "file", "gs", "az"):
            raise ConfigError(f"{scheme}:// is not supported here. Use https://, s3:// or a path.")
        return AddressKind.FILE if scheme == "s3" else AddressKind.DATABASE
    if prefix in ("WFS", "OAPIF"):
        return AddressKind(prefix)
    if _ARCGIS.search(path):
        return AddressKind.ARCGIS
    # A service's answer looks like a file, but it is only one page.
    if _OGC_ITEMS.search(path):
        return AddressKind.OGC_API
    asked = {(name.lower(), value.lower()) for name, value in query}
    return (
        AddressKind.WFS
        if asked & {("service", "wfs"), ("request", "getfeature")}
        else AddressKind.FILE
    )
