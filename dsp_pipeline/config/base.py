"""What every block of settings shares, and how its errors read."""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from typing import Annotated, ClassVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, StringConstraints, ValidationError

Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Lowered = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)


def kebab(name: str) -> str:
    """Returns a field's key, without the underscore that ends a field named as a Python keyword."""
    return name.removesuffix("_").replace("_", "-")


def relaxed(key: str) -> str:
    """Returns the spelling that `source-table`, `sourceTable` and `SOURCE_TABLE` share."""
    return re.sub(r"[-_]", "", key.strip()).lower()


def nearest(word: str, known: Iterable[str]) -> str:
    """Returns a sentence that offers the closest known word, or "" if none is close."""
    matches = get_close_matches(word, list(known), n=1)
    return f" Did you mean {matches[0]!r}?" if matches else ""


class Block(BaseModel):
    model_config = ConfigDict(frozen=True, alias_generator=kebab, hide_input_in_errors=True)

    #: These keys of the Java jobs mean nothing here, and are accepted without a warning.
    ignored: ClassVar[tuple[str, ...]] = ()


def key_path(parts: Iterable[str | int]) -> str:
    return "".join(f"[{p}]" if isinstance(p, int) else f".{p}" for p in parts).lstrip(".")


def describe(error: ValidationError) -> list[str]:
    """Returns a line for each mistake. Values are left out, since any of them may be a secret."""
    lines = []
    for item in error.errors():
        message = {
            "missing": "is required. Add this key",
            "string_too_short": "is blank. Give it a value",
            "model_type": "must be a block of keys. Check the indentation",
            "list_type": "must be a list",
            "bool_parsing": "must be true or false",
            "int_parsing": "must be a whole number",
        }.get(item["type"], item["msg"].removeprefix("Value error, "))
        lines.append(f"{key_path(item['loc'])}: {message.rstrip('.')}.".removeprefix(": "))
    return lines


def epsg_code(crs: str) -> int:
    if not (match := re.fullmatch(r"(?i)(?:EPSG: ?)?([1-9][0-9]{0,5})", crs.strip())):
        raise ValueError("must be an EPSG code, such as EPSG:5186")
    return int(match[1])
