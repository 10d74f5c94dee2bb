"""Works through many ids in flat memory, and finds the few that a database refuses."""

import json
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import TypeVar

from dsp_pipeline.errors import GuardError
from dsp_pipeline.services.postgres import ROW_ERRORS, first_line

T = TypeVar("T")
_MAX_REFUSALS = 1000


@contextmanager
def spooled(ids: Iterable[T], size: int) -> Iterator[Iterator[list[T]]]:
    """Drains `ids` to disk first, so that their query has ended before the work begins."""
    with tempfile.TemporaryFile("w+") as file:
        remaining = iter(ids)
        while batch := list(islice(remaining, size)):
            file.write(json.dumps(batch) + "\n")
        file.seek(0)
        yield map(json.loads, file)


def isolate(ids: Sequence[str], attempt: Callable[[Sequence[str]], None]) -> dict[str, str]:
    """Calls `attempt`, halving the ids wherever it fails. Gives each refused id's error."""
    refused: dict[str, str] = {}
    waiting = [ids]
    while waiting:
        batch = waiting.pop()
        try:
            attempt(batch)
        except ROW_ERRORS as error:
            if len(batch) > 1:
                waiting += [batch[len(batch) // 2 :], batch[: len(batch) // 2]]
                continue
            refused[batch[0]] = first_line(error)
            if len(refused) > _MAX_REFUSALS:
                raise GuardError(
                    f"The database refuses over {_MAX_REFUSALS} rows of one chunk, such as "
                    f"{batch[0]!r}: {first_line(error)}. Mend the cause and run again."
                ) from None
    return refused
