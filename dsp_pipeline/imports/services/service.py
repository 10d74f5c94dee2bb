"""What an import needs of any service, and what the web services have in common."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from dsp_pipeline.errors import ConfigError, ServiceError
from dsp_pipeline.imports.names import plain_name
from dsp_pipeline.imports.spool import Feature, Spool
from dsp_pipeline.imports.web import BadAnswerError, PassingError, TokenError, Web

Page = list[Feature]
#: It takes the columns to read with no geometry, or None for everything, and yields pages.
Paging = Callable[[list[str] | None], Iterator[Page]]
FIRST_PAGE_ROWS = 200
_MIN_PAGE_ROWS, _MAX_PAGE_ROWS = 10, 5000
_PAGE_BYTES = 8_000_000


class NotWholeError(ServiceError):
    """What was read is not shown to be all that the source has."""


class Service(ABC):
    name: str
    #: It includes the workspace or schema, in which alone the name is unique.
    full_name: str
    #: It is known at the latest once a geometry has been read.
    crs: str | None = None
    #: It maps each column to PostgreSQL's type, or to None if the service gives no type.
    declared: dict[str, str | None]
    #: It is true if all values come as text.
    is_text = False
    #: It is true if one read could give a row twice.
    may_repeat = True
    #: It is true if the service applies all of `where`. If not, the import does.
    filters = True
    #: These columns identify a row. The first list is preferred to a guess, and the second is the
    #: fallback.
    own_keys: tuple[list[str], list[str]] = ([], [])
    #: `find` is given at most so many keys.
    keys_at_once = 200

    @abstractmethod
    def pagings(self, key: str | None) -> list[Paging]:
        """Returns the ways to read all rows, the safest first."""

    @abstractmethod
    def count(self, read: int) -> int | None:
        """Returns the server's own count of the rows, given how many have been read."""

    @abstractmethod
    def find(self, key: str, values: Sequence[str]) -> Page | None:
        """Returns the rows that have these keys, or None if the server cannot be asked that."""

    def sample(self) -> Page:
        """Returns a few rows from which to guess the key, if its pages need one."""
        return []

    def finish(self, spool: Spool) -> None:  # noqa: B027
        """Lets the service correct the spool's columns, once all rows are read."""


def next_page_size(rows: int, bytes: int) -> int:
    """Sizes the next page by the last one, so that large outlines come a few at a time."""
    return min(max(rows * _PAGE_BYTES // max(bytes, 1), _MIN_PAGE_ROWS), _MAX_PAGE_ROWS)


def pages(web: Web, ask: Callable[[int, int, Page], Page]) -> Iterator[Page]:
    """Yields pages until one is empty, since a short page need not be the last.

    `ask` is given the size of the page, the number of rows so far, and the page before.
    """
    size, offset, page = FIRST_PAGE_ROWS, 0, Page()
    while page := ask(size, offset, page):
        size, offset = next_page_size(len(page), web.body.stat().st_size), offset + len(page)
        yield page


def lasting_id(id: object) -> str | None:
    """Returns a feature's id, unless GeoServer has made it up for a table with no primary key."""
    return None if id is None or ".fid-" in str(id) else str(id)


def read_json(path: Path, required: str) -> dict[str, Any]:
    """Reads a JSON answer, and raises unless it has the required member and no error."""
    try:
        answer = json.loads(path.read_bytes())
    except ValueError:
        raise BadAnswerError("an answer that is not whole JSON") from None
    match answer:
        # ArcGIS gives these statuses inside an answer that has status 200.
        case {"error": {"code": 429}}:
            raise PassingError("status 429 (too many requests)", pause=60)
        case {"error": {"code": 498 | 499}}:
            raise TokenError
        case dict() if required in answer and "error" not in answer:
            return answer
    raise BadAnswerError(f"no {required}, but this: {json.dumps(answer)[:2000]}")


def choose_layer(wanted: Sequence[str], offered: Iterable[str], origin: str) -> str:
    """Returns the one layer that is wanted. Its name may be in any case, and lack its prefix."""
    known = sorted(offered)
    if len(wanted) > 1:
        raise ConfigError(f"--layer: import one layer of {origin} at a time.")
    found = [it for it in known if it in wanted] or [
        it
        for it in known
        if not wanted or plain_name(wanted[0]) in map(plain_name, (it, it.rpartition(":")[2]))
    ]
    if len(found) != 1:
        cause = f"has no single layer {wanted[0]!r}" if wanted else f"has {len(known)} layers"
        more = f", and {len(known) - 60} more" if len(known) > 60 else ""
        raise ConfigError(f"--layer: {origin} {cause}. Use one of: {', '.join(known[:60])}{more}.")
    return found[0]


def find_column(written: str, columns: Iterable[str], option: str) -> str:
    """Returns the service's own spelling of a column, or raises if it has no such column."""
    known = list(columns)
    found = [it for it in known if it == written] or [
        it for it in known if plain_name(it) == plain_name(written)
    ]
    if not found:
        raise ConfigError(
            f"{option}: there is no column {written!r}. Use one of: {', '.join(known)}."
        )
    return found[0]
