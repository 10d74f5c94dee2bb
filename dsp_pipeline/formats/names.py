"""Column names for formats that limit their length or ignore their case."""

from collections.abc import Collection, Iterable
from itertools import count


def unique_names(names: list[str], max_bytes: int = 255, taken: Iterable[str] = ()) -> list[str]:
    """Makes the names unique and short enough.

    A name that fits is kept. The others are cut between characters and numbered if need be.
    """
    used = {name.lower() for name in taken}
    given: dict[int, str] = {}
    for index in sorted(range(len(names)), key=lambda i: len(names[i].encode()) > max_bytes):
        for number in count(1):
            suffix = f"_{number}" if number > 1 else ""
            stem = names[index].encode()[: max_bytes - len(suffix)].decode(errors="ignore")
            if (stem + suffix).lower() not in used:
                break
        given[index] = stem + suffix
        used.add(given[index].lower())
    return [given[index] for index in range(len(names))]


def names_beside(own: Collection[str], names: Iterable[str]) -> list[str]:
    """Makes the names unique. One that is among the format's own gets the suffix `_attr`."""
    wanted = [f"{name}_attr" if name.lower() in own else name for name in names]
    return unique_names(wanted, taken=own)
