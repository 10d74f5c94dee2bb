"""Streams XML. The parser fetches no schema and no external entity."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, Any
from xml.etree.ElementTree import Element, ParseError, XMLPullParser
from xml.parsers.expat import errors

from dsp_pipeline.errors import ConfigError
from dsp_pipeline.imports.folders_and_zips import MAX_ROW_MB

#: GDAL is given so many geometries at a time.
BATCH_FEATURES = 200
_BLOCK_BYTES = 1_000_000


def local_name(element: Element) -> str:
    return element.tag.rpartition("}")[2]


def text_of(element: Element | None) -> str | None:
    """Returns an element's text, or None if the element is missing or empty."""
    if element is None:
        return None
    return (" ".join("".join(element.itertext()).split()) if len(element) else element.text) or None


def _events(file: IO[bytes]) -> Iterator[Any]:
    parser: XMLPullParser[Element] = XMLPullParser(("start", "end"))
    bytes_since_tag = 0
    while block := file.read(_BLOCK_BYTES):
        parser.feed(block)
        bytes_since_tag += len(block)
        for event in parser.read_events():
            bytes_since_tag = 0
            yield event
        if bytes_since_tag > MAX_ROW_MB * 1e6:
            raise ParseError(f"it has a value of over {MAX_ROW_MB} MB")
    parser.close()
    yield from parser.read_events()


def stream(file: IO[bytes], is_wanted: Callable[[list[Element]], bool]) -> Iterator[list[Element]]:
    """Yields the path from the root to each wanted element, once that element is whole."""
    path: list[Element] = []
    depth = None
    for event, element in _events(file):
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
        remedy = "Download or export it again."
        if str(error).startswith(errors.XML_ERROR_UNBOUND_PREFIX):
            remedy = (
                "Declare the prefix that is used there. For xsi, add "
                'xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" to the first element.'
            )
        raise ConfigError(f"{origin} cannot be read: {error}. {remedy}") from None
    except (ValueError, LookupError) as error:
        raise ConfigError(f"{origin} cannot be read: {error}. Save it as UTF-8.") from None
