"""Streams XML. The parser fetches no schema and no external entity."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO
from xml.etree.ElementTree import Element, ParseError, iterparse

from dsp_pipeline.errors import ConfigError


def local_name(element: Element) -> str:
    return element.tag.rpartition("}")[2]


def text_of(element: Element | None) -> str | None:
    """Returns an element's text, or None if the element is missing or empty."""
    if element is None:
        return None
    return (" ".join("".join(element.itertext()).split()) if len(element) else element.text) or None


def stream(file: IO[bytes], is_wanted: Callable[[list[Element]], bool]) -> Iterator[list[Element]]:
    """Yields the path from the root to each wanted element, once that element is whole."""
    path: list[Element] = []
    depth = None
    for event, element in iterparse(file, ("start", "end")):
        if event == "start":
            path.append(element)
            depth = depth or (len(path) if is_wanted(path) else None)
            continue
        if len(path) == depth:
            yield path
            depth = None
        path.pop()
        if path and not depth:
            path[-1].remove(element)


@contextmanager
def parsing(origin: str) -> Iterator[None]:
    try:
        yield
    except ParseError as error:
        raise ConfigError(
            f"{origin} cannot be read: {error}. Download or export it again."
        ) from None
    except (ValueError, LookupError) as error:
        raise ConfigError(f"{origin} cannot be read: {error}. Save it as UTF-8.") from None
