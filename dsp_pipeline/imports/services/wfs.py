"""A Web Feature Service of version 1.1 or 2.0."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlencode
from xml.etree.ElementTree import Element, ParseError, iterparse, parse, tostring

import pyproj
import shapely
from pyogrio.errors import DataLayerError, DataSourceError

from dsp_pipeline.errors import ConfigError
from dsp_pipeline.imports.options import ImportOptions
from dsp_pipeline.imports.readers import gml
from dsp_pipeline.imports.readers.xml import local_name, stream, text_of
from dsp_pipeline.imports.services.conditions import FilterEncoding, joined
from dsp_pipeline.imports.services.service import (
    FIRST_PAGE_ROWS,
    Page,
    Paging,
    Service,
    choose_layer,
    next_page_size,
)
from dsp_pipeline.imports.spool import Spool
from dsp_pipeline.imports.web import BadAnswerError, Web
from dsp_pipeline.runtime.progress import Progress

T = TypeVar("T")
#: Users paste the address of a whole request. These parts of it are ours to set.
_OUR_PARAMETERS = (
    "service",
    "request",
    "version",
    "acceptversions",
    "typename",
    "typenames",
    "outputformat",
    "count",
    "maxfeatures",
    "startindex",
    "sortby",
    "srsname",
    "resulttype",
    "propertyname",
)
#: A longer query is posted, since Tomcat allows 8 kB for the address and the headers together.
_MAX_QUERY_BYTES = 6000
#: So many keys fit in an address.
_KEYS_AT_ONCE = 15
#: GeoServer makes these up anew in each answer, for a table with no primary key.
_PASSING_ID = re.compile(r"\.fid-")


class Wfs(Service):
    is_text = True

    def __init__(self, web: Web, options: ImportOptions, folder: Path, progress: Progress) -> None:
        self._web, self._progress = web, progress
        given = {name.lower(): value for name, value in web.parameters.items()}
        web.parameters = {
            k: v for k, v in web.parameters.items() if k.lower() not in _OUR_PARAMETERS
        }
        if {"filter", "cql_filter", "bbox", "featureid", "resourceid"} & given.keys():
            raise ConfigError("The address has a filter of its own. Give the condition as --where.")
        self._version = "1.1.0" if given.get("version", "").startswith("1") else "2.0.0"
        offered = self._ask("GetCapabilities", "WFS_Capabilities", self._read_capabilities)
        pasted = given.get("typenames") or given.get("typename", "")
        wanted = options.layers
        if pasted and not wanted:
            wanted = [pasted]
        self.full_name = choose_layer(wanted, offered, web.address.origin)
        self.name = self.full_name.rpartition(":")[2]
        self.crs, self._box = offered[self.full_name]
        self._is_2 = self._version == "2.0.0"
        self._layer = {"TYPENAMES" if self._is_2 else "TYPENAME": self.full_name}
        described = self._ask("DescribeFeatureType", "schema", _read_schema, self._layer)
        columns = described.get(self.name, {})
        self.declared = gml.attributes_of(columns)
        self._gml = gml.GmlReader(described, folder, is_urn_order=True)
        self._encoding = FilterEncoding(self._is_2, self.declared)
        self._where = [self._encoding.translate(options.where)] if options.where else []
        #: It holds the last read's key, and values of it that divide the rows into short runs.
        self._bounds: tuple[str, list[str]] | None = None
        self._order: dict[str, str] = {}
        self._is_swapped: bool | None = None

    def _ask(self, request: str, root: str, read: Callable[[Path], T], parameters: Any = None) -> T:
        def checked(path: Path, _: object) -> T:
            try:
                with path.open("rb") as file:
                    found = local_name(next(iterparse(file, ("start",)))[1])
                if found != root:
                    said = text_of(parse(path).getroot()) if "Exception" in found else found
                    raise BadAnswerError(f"no {root}, but this: {said}")
                return read(path)
            except (ParseError, UnicodeError, DataSourceError, DataLayerError) as error:
                raise BadAnswerError(f"an answer that is not a whole {root} ({error})") from None

        asked = {"SERVICE": "WFS", "VERSION": self._version, "REQUEST": request}
        asked |= parameters or {}
        is_long = len(urlencode(self._web.parameters | asked)) > _MAX_QUERY_BYTES
        return self._web.ask(checked, self._web.address.location, asked, post=is_long)

    def _read_capabilities(self, path: Path) -> dict[str, tuple[str, Any]]:
        """Returns each layer's CRS and its box in degrees."""
        offered = {}
        with path.open("rb") as file:
            for root, *_, layer in stream(file, lambda path: local_name(path[-1]) == "FeatureType"):
                self._version = "2.0.0" if root.get("version", "").startswith("2") else "1.1.0"
                written = layer.findtext("{*}DefaultCRS") or layer.findtext("{*}DefaultSRS") or ""
                code = re.search(r"(?i)EPSG.*\D(\d+)$", written.strip())
                corners = (text_of(layer.find("{*}WGS84BoundingBox")) or "").split()
                offered[layer.findtext("{*}Name", "").strip()] = (
                    f"EPSG:{code[1]}" if code else "EPSG:4326",
                    shapely.box(*map(float, corners)) if len(corners) == 4 else None,
                )
        return offered

    def _get_features(self, read: Callable[[Path], T], tests: list[Element], **more: object) -> T:
        parameters = self._layer | more
        if tests := [*self._where, *tests]:
            parameters["FILTER"] = tostring(self._encoding.filter(tests), "unicode")
        return self._ask("GetFeature", "FeatureCollection", read, parameters)

    def _page(
        self, tests: list[Element], size: int, only: list[str] | None, **more: object
    ) -> Page:
        # In this spelling every server gives the axes in EPSG's order, which GDAL then turns round.
        more["SRSNAME"] = f"urn:ogc:def:crs:{str(self.crs).replace(':', '::')}"
        more["COUNT" if self._is_2 else "MAXFEATURES"] = size
        if only:
            more["PROPERTYNAME"] = ",".join(only)
        return self._get_features(self._read_page, tests, **more)

    def _read_page(self, path: Path) -> Page:
        with path.open("rb") as file:
            page = [
                it._replace(id=None) if _PASSING_ID.search(it.id or "") else it
                for _, it in self._gml.features(file)
            ]
        return self._on_the_map(page)

    def _on_the_map(self, page: Page) -> Page:
        """Swaps the page's axes if more of the shapes then lie in the layer's box.

        Some servers keep to longitude and latitude whatever is asked.
        """
        drawn = [it.shape for it in page if it.shape]
        if self._is_swapped is None and drawn:
            self._is_swapped = False
            if self._box and pyproj.CRS(self.crs).is_geographic:
                with suppress(NotImplementedError, shapely.errors.GEOSException):
                    shapes = shapely.envelope(shapely.from_wkb(drawn))
                    inside = [self._box.intersects(it).sum() for it in (shapes, _swapped(shapes))]
                    self._is_swapped = bool(inside[1] > inside[0])
        if not self._is_swapped:
            return page
        return [
            it._replace(shape=it.shape and _swapped(shapely.from_wkb(it.shape)).wkb_hex)
            for it in page
        ]

    def sample(self) -> Page:
        return self._page([], FIRST_PAGE_ROWS, None)

    def pagings(self, key: str | None) -> list[Paging]:
        """Returns the ways to read all rows, the safest first.

        GeoServer pages a view that has no primary key only if it is told an order.
        """
        in_order = (
            [partial(self._after_key, key), partial(self._by_position, [key], key)] if key else []
        )
        return [*in_order, *(partial(self._by_position, it, None) for it in ([], [*self.declared]))]

    def _after_key(self, key: str, only: list[str] | None) -> Iterator[Page]:
        """Yields pages that each begin after the last key, so that no edit can shift a row out."""
        size = self._begin([key], key)
        after = list[Element]()
        while page := self._page(after, size, only, **self._order):
            size = self._note(page)
            yield page
            if (last := page[-1].values.get(key)) is None:
                return
            after = [self._encoding.compare(key, "GreaterThan", last)]

    def _by_position(
        self, order: list[str], key: str | None, only: list[str] | None
    ) -> Iterator[Page]:
        """Yields pages by their offset until one is empty. A short page need not be the last."""
        size = self._begin(order, key)
        done = 0
        start = dict[str, int]()
        while page := self._page([], size, only, **self._order, **start):
            size = self._note(page)
            done = done + len(page)
            start = {"STARTINDEX": done}
            yield page

    def _begin(self, order: list[str], key: str | None) -> int:
        """Starts a read in this order, and returns the size of the first page."""
        ascending = ",".join(f"{column} {'ASC' if self._is_2 else 'A'}" for column in order)
        self._order = {"SORTBY": ascending} if order else {}
        self._bounds = (key, []) if key else None
        return FIRST_PAGE_ROWS

    def _note(self, page: Page) -> int:
        """Takes note of a page, and returns the size of the next one."""
        if self._bounds:
            key, bounds = self._bounds
            keys = [it.values[key] for it in page if it.values.get(key)]
            bounds.extend(dict.fromkeys(keys[len(keys) // 2 :][:1] + keys[-1:]))
        return next_page_size(len(page), self._web.bytes_received)

    def _hits(self, tests: list[Element], **more: object) -> int | None:
        def read(path: Path) -> int | None:
            root = parse(path).getroot()
            said = root.get("numberMatched") or root.get("numberOfFeatures") or ""
            return int(said) if said.isdigit() else None

        return self._get_features(read, tests, RESULTTYPE="hits", **more)

    def count(self, read: int) -> int | None:
        """Returns the server's count of the rows, confirmed in a second way.

        A server that caps its answers may cap its count too, so that alone proves nothing.
        """
        total = self._hits([])
        if not read or (total is not None and total > read):
            return total
        if self._bounds:
            return self._count_by_runs(*self._bounds, total if total == read else None)
        # With no key to count by, it counts from the last row on, which must be the last.
        if len(self._page([], 2, None, STARTINDEX=read - 1, **self._order)) != 1:
            return None
        # Some servers then leave the rows before it out of the count, and others raise their cap.
        counted = self._hits([], STARTINDEX=read - 1, **self._order) or total
        return read if counted == 1 else counted

    def _count_by_runs(self, key: str, bounds: list[str], total: int | None) -> int | None:
        def hits(low: str | None, high: str | None) -> int | None:
            sides = ("GreaterThan", low), ("LessThanOrEqualTo", high)
            tests = [self._encoding.compare(key, how, it) for how, it in sides if it is not None]
            return self._hits(tests)

        # No comparison finds a row with no key.
        keyless = self._hits([self._encoding.is_null(key)])
        if total and bounds and hits(bounds[-1], None) == keyless == 0:
            return total
        runs = [hits(low, high) for low, high in pairwise([None, *bounds, None])]
        if bounds:
            runs.append(keyless)
        return None if None in runs else sum(filter(None, runs))

    def find(self, key: str, values: Sequence[str]) -> Page:
        found: Page = []
        for start in range(0, len(values), _KEYS_AT_ONCE):
            wanted = values[start : start + _KEYS_AT_ONCE]
            test = joined("Or", (self._encoding.compare(key, "EqualTo", it) for it in wanted))
            found += self._page([test], FIRST_PAGE_ROWS, None)
        return found

    def finish(self, spool: Spool) -> None:
        self._gml.finish(self.name, spool, self._web.address.origin, self._progress)

    def close(self) -> None:
        self._web.session.close()


def _read_schema(path: Path) -> dict[str, gml.Declared]:
    with path.open("rb") as file:
        return gml.read_schema(file)


def _swapped(shapes: Any) -> Any:
    def turned(points: Any) -> Any:
        points[:, :2] = points[:, 1::-1].copy()
        return points

    return shapely.transform(shapes, turned, include_z=None)
