"""The plan is the difference between the objects that an output wants and the ledger.

A run applies it. `dsp verify` and `dsp run --dry-run` print it. Nothing here reads or writes.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any, NamedTuple

from dsp_pipeline.errors import ServiceError
from dsp_pipeline.publishing.keys import Owner
from dsp_pipeline.publishing.ledger import Entry


class WrittenObject(NamedTuple):
    """Holds what is known of an object once its file has been written."""

    rows: int = 0
    details: Mapping[str, Any] = {}
    #: What the operator should know about it.
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Wanted:
    """Describes an object that the bucket should have."""

    key: str
    owner: Owner
    #: The digest of all that it is made from. It shows that the stored object can stay.
    digest: str
    #: Writes it to a file. This is called only if the stored object cannot stay.
    write: Callable[[Path], WrittenObject]
    theme: str | None = None
    #: Details for its entry that can change while its bytes stay the same.
    labels: Mapping[str, Any] = field(default_factory=dict)


def from_bytes(render: Callable[[], bytes], rows: int = 0) -> Callable[[Path], WrittenObject]:
    """Gives the `write` of an object that is small enough to be made in memory."""

    def write(path: Path) -> WrittenObject:
        path.write_bytes(render())
        return WrittenObject(rows)

    return write


def as_stored(entry: Entry) -> Wanted:
    """Wants an object that is already there, and that is not made again."""

    def write(path: Path) -> WrittenObject:
        raise ServiceError("it was damaged during this run. Run again")

    return Wanted(entry.key, entry.owner, entry.digest, write, entry.theme)


class Kind(StrEnum):
    RIGHT = "right"
    MISSING = "missing"
    #: The bucket has something else than the ledger says.
    DIFFERENT = "different"
    #: What it was made from has changed.
    STALE = "stale"
    #: Its bytes are right, but its entry's labels are not.
    MISLABELLED = "mislabelled"
    WITHOUT_HEADERS = "without headers"
    EXTRA = "extra"

    @property
    def needs_upload(self) -> bool:
        return self in (Kind.MISSING, Kind.DIFFERENT, Kind.STALE)


class PlanStep(NamedTuple):
    kind: Kind
    key: str
    output: str
    #: It is None for an extra object.
    wanted: Wanted | None
    entry: Entry | None


def judge(wanted: Wanted, entry: Entry | None) -> Kind:
    if entry is None or not entry.is_stored:
        return Kind.MISSING
    if not entry.is_intact:
        return Kind.DIFFERENT
    if (entry.digest, entry.owner) != (wanted.digest, wanted.owner):
        return Kind.STALE
    if not entry.has_headers:
        return Kind.WITHOUT_HEADERS
    if any(entry.details.get(name) != value for name, value in wanted.labels.items()):
        return Kind.MISLABELLED
    return Kind.RIGHT


def step_for(output: str, wanted: Wanted, entry: Entry | None) -> PlanStep:
    return PlanStep(judge(wanted, entry), wanted.key, output, wanted, entry)


def removal(entry: Entry) -> PlanStep:
    return PlanStep(Kind.EXTRA, entry.key, entry.output, None, entry)


def plan(
    output: str,
    wanted: Iterable[Wanted],
    entries: Mapping[str, Entry],
    keeps: Callable[[Entry], bool],
) -> Iterator[PlanStep]:
    """Yields a step for each wanted object, and then one for each entry that is left over."""
    left_over = dict(entries)
    for one in wanted:
        yield step_for(output, one, left_over.pop(one.key, None))
    for entry in left_over.values():
        if not keeps(entry):
            yield removal(entry)
