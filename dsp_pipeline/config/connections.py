"""Where the databases and the bucket are."""

import re
from typing import Annotated, ClassVar, Self
from urllib.parse import parse_qsl, unquote, urlsplit

from psycopg import ProgrammingError
from psycopg.conninfo import conninfo_to_dict, make_conninfo
from pydantic import AfterValidator, SecretStr, ValidationError, field_validator, model_validator

from dsp_pipeline.config.base import Block, Text, describe
from dsp_pipeline.errors import ConfigError

# JDBC parameters that libpq has too. The others tune the Java driver.
_JDBC_PARAMETERS = {
    "user": "user",
    "password": "password",
    "options": "options",
    "sslmode": "sslmode",
    "sslcert": "sslcert",
    "sslkey": "sslkey",
    "sslpassword": "sslpassword",
    "sslrootcert": "sslrootcert",
    "connectTimeout": "connect_timeout",
    "currentSchema": "search_path",
}


def _parse_url(url: str) -> dict[str, str]:
    url = url.strip()
    parameters = {}
    if url.startswith("jdbc:"):
        url, _, query = url.removeprefix("jdbc:").partition("?")
        given = dict(parse_qsl(query))
        if given.get("ssl", "false").lower() != "false":
            parameters["sslmode"] = "verify-full"
        parameters |= {ours: given[its] for its, ours in _JDBC_PARAMETERS.items() if its in given}
        if url.startswith("postgresql:") and "//" not in url:
            return {"host": "localhost", "dbname": unquote(url.partition(":")[2])} | parameters
    try:
        return {key: str(value) for key, value in conninfo_to_dict(url).items()} | parameters
    except ProgrammingError:
        # libpq's own message repeats the URL, password included.
        raise ValueError(
            "is not a PostgreSQL address. Write jdbc:postgresql://host:5432/database or "
            "postgresql://host:5432/database"
        ) from None


class Datasource(Block):
    ignored: ClassVar[tuple[str, ...]] = ("driver-class-name", "hikari", "type", "name")

    url: SecretStr
    username: Text | None = None
    password: SecretStr | None = None

    @field_validator("url")
    @classmethod
    def _is_an_address(cls, url: SecretStr) -> SecretStr:
        parsed = _parse_url(url.get_secret_value())
        # An unescaped @ or / in a password spills it into parts that error messages show.
        spilled = "@" in parsed.get("host", "") + parsed.get("dbname", "")
        if spilled or not all(p.isdigit() for p in parsed.get("port", "").split(",") if p):
            raise ValueError(
                "has a host or port that cannot be read. If it holds a password, move that to "
                "the `password` key"
            )
        return url

    @model_validator(mode="after")
    def _keeps_its_password_apart(self) -> Self:
        """Refuses a password in a host, database or user name, which servers' errors repeat."""
        shown = (value for key, value in self.parameters().items() if "password" not in key)
        if any(re.search(r"(?i)(pass(word|wd)?|pwd|senha)\s*[=:]", value) for value in shown):
            raise ValueError(
                "has a password inside another part of its url or username. Move it to the "
                "`password` key. In a url, parameters follow `?` and are joined by `&`, not `;`"
            )
        return self

    @classmethod
    def given_as(cls, option: str, **keys: str) -> Self:
        """Builds a datasource from a command's option, which its errors then name."""
        try:
            return cls.model_validate({key: value for key, value in keys.items() if value})
        except ValidationError as error:
            raise ConfigError(*(f"{option}: {line}" for line in describe(error))) from None

    def parameters(self) -> dict[str, str]:
        """Returns libpq's parameters, with the password, and `search_path` if the URL sets one."""
        parameters = _parse_url(self.url.get_secret_value())
        if self.username:
            parameters["user"] = self.username
        if self.password:
            parameters["password"] = self.password.get_secret_value()
        return parameters

    def without_password(self) -> dict[str, str]:
        """Returns the block without its secrets, so that it may be written to a file."""
        hidden = ("password", "sslpassword", "search_path")
        shown = {key: value for key, value in self.parameters().items() if key not in hidden}
        return {"url": make_conninfo("", **shown)}


class Datasources(Block):
    # The exporter has its one datasource right here, and may share the file.
    ignored = ("batch", "url", "username", "password", *Datasource.ignored)

    source: Datasource | None = None
    target: Datasource
    geo_target: Datasource


def _plain_url(url: str) -> str:
    if not re.fullmatch(r"(?i)https?://([\w.-]+|\[[0-9a-f:.]+\])(:[0-9]{0,5})?(/[^?#;@=]*)?", url):
        raise ValueError("must look like http://host:8333, with no credentials in it")
    return url


HttpUrl = Annotated[Text, AfterValidator(_plain_url)]


class ObjectStorage(Block):
    endpoint: HttpUrl | None = None
    region: Text = "us-east-1"
    bucket: Text = "dsp-geo-files"
    access_key: SecretStr | None = None
    secret_key: SecretStr | None = None
    path_style_access: bool = True

    @property
    def is_blank(self) -> bool:
        """Tells whether the block is as the Java jobs' file leaves it when they use no storage."""
        is_default = self.bucket == ObjectStorage.model_fields["bucket"].default
        return is_default and not (self.endpoint or self.access_key)

    @model_validator(mode="after")
    def _has_keys(self) -> Self:
        keys = [key for key in (self.access_key, self.secret_key) if key]
        host = urlsplit(self.endpoint).hostname if self.endpoint else "s3.amazonaws.com"
        if len(keys) == 1 or not (keys or str(host).endswith(".amazonaws.com")):
            raise ValueError(
                "needs both access-key and secret-key. Set DSP_OBJECT_STORAGE_ACCESS_KEY and "
                "DSP_OBJECT_STORAGE_SECRET_KEY"
            )
        return self
