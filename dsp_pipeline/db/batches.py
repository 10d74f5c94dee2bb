"""Works through many ids in flat memory, and finds the few that a database refuses."""

import json
import random
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import TypeVar

from psycopg.errors import UniqueViolation
from psycopg.sql import Composable, Identifier

from dsp_pipeline.db.postgres import ROW_ERRORS, Connection, first_line, values
from dsp_pipeline.db.sql import statement
from dsp_pipeline.errors import GuardError

T = TypeVar("T")
_MAX_REFUSALS = 1000


def each_batch(ids: Iterable[T], size: int) -> Iterator[list[T]]:
    """Yields the ids in batches.

    It first drains them to disk, so that their query has ended before the work begins.
    """
    with tempfile.TemporaryFile("w+") as file:
        remaining = iter(ids)
        while batch := list(islice(remaining, size)):
            file.write(json.dumps(batch) + "\n")
        file.seek(0)
        yield from map(json.loads, file)


class Sample:
    """Some of the ids that pass through it, each as likely as any other. It is repeatable."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._random = random.Random(0)
        self.ids: list[str] = []
        self.total = 0

    def watch(self, ids: Iterable[str]) -> Iterator[str]:
        for id in ids:
            self.total += 1
            if self.total <= self._size:
                self.ids.append(id)
            elif (place := self._random.randrange(self.total)) < self._size:
                self.ids[place] = id
            yield id


def chunk_bounds(
    connection: Connection, rows: Composable, key: Identifier, size: int, condition: Composable
) -> list[str]:
    """Returns the keys at which the second and each later chunk of `size` rows begins."""
    parts = {"rows": rows, "key": key, "size": size, "condition": condition}
    return values(connection, statement("db/select_chunk_bounds", **parts))


def isolate(ids: Sequence[str], attempt: Callable[[Sequence[str]], None]) -> dict[str, str]:
    """Calls `attempt`, halving the ids wherever it fails. Gives each refused id's error."""
    refused: dict[str, str] = {}
    waiting = [ids]
    clashing = list[str]()
    while waiting:
        batch = waiting.pop()
        try:
            attempt(batch)
        except ROW_ERRORS as error:
            if len(batch) > 1:
                waiting += [batch[len(batch) // 2 :], batch[: len(batch) // 2]]
                continue
            refused[batch[0]] = first_line(error)
            if isinstance(error, UniqueViolation):
                clashing += batch
            if len(refused) > _MAX_REFUSALS:
                raise GuardError(
                    f"The database refuses over {_MAX_REFUSALS} rows of one chunk, such as "
                    f"{batch[0]!r}: {first_line(error)}. Mend the cause and run again."
                ) from None
    if 1 < len(clashing) < len(ids):
        # Rows that have swapped unique values can only be written together.
        with suppress(*ROW_ERRORS):
            attempt(clashing)
            return {id: error for id, error in refused.items() if id not in clashing}
    return refused
