"""A Web Feature Service of version 1.1 or 2.0."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any, TypeVar
from xml.etree.ElementTree import ParseError, iterparse, parse

import pyproj
import shapely
from pyogrio.errors import DataLayerError, DataSourceError

from dsp_pipeline.errors import ConfigError
from dsp_pipeline.imports.options import ImportOptions
from dsp_pipeline.imports.readers import gml
from dsp_pipeline.imports.readers.xml import local_name, stream, text_of
from dsp_pipeline.imports.services import service
from dsp_pipeline.imports.services.conditions import FilterEncoding, joined
from dsp_pipeline.imports.services.service import FIRST_PAGE_ROWS, Page, Paging, Service
from dsp_pipeline.imports.spool import Spool
from dsp_pipeline.imports.web import BadAnswerError, Web
from dsp_pipeline.runtime.progress import Progress

T = TypeVar("T")
#: Users paste the address of a whole request. These parts of it are ours to set.
_OUR_PARAMETER = re.compile(
    r"(?i)service|request|version|acceptversions|typenames?|outputformat|count|maxfeatures"
    r"|startindex|sortby|srsname|resulttype|propertyname"
)


class Wfs(Service):
    is_text = True
    # So many fit in an address.
    keys_at_once = 15

    def __init__(self, web: Web, options: ImportOptions, folder: Path, progress: Progress) -> None:
        self._web, self._progress = web, progress
        # Tomcat allows 8 kB for the address and the headers together.
        web.max_query_bytes = 6000
        given = {name.lower(): value for name, value in web.params.items()}
        web.params = {k: v for k, v in web.address.query if not _OUR_PARAMETER.fullmatch(k)}
        if {"filter", "cql_filter", "bbox", "featureid", "resourceid"} & given.keys():
            raise ConfigError("The address has a filter of its own. Give the condition as --where.")
        self._version = "1.1.0" if given.get("version", "").startswith("1") else "2.0.0"
        offered = self._ask("GetCapabilities", "WFS_Capabilities", self._read_capabilities)
        pasted = given.get("typenames") or given.get("typename", "")
        wanted = options.layers or ([pasted] if pasted else [])
        self.full_name = service.choose_layer(wanted, offered, web.address.origin)
        self.name = self.full_name.rpartition(":")[2]
        self.crs, self._box = offered[self.full_name]
        self._is_2 = self._version == "2.0.0"
        self._layer = {"TYPENAMES" if self._is_2 else "TYPENAME": self.full_name}
        described = self._ask("DescribeFeatureType", "schema", _read_schema, self._layer)
        self.declared = gml.attributes_of(described.get(self.name, {}))
        self._gml = gml.GmlReader(described, folder, is_urn_order=True)
        self._encoding = FilterEncoding(self._is_2, self.declared)
        self._where = [self._encoding.translate(options.where)] if options.where else []
        #: It holds the last read's key, and values of it that divide the rows into short runs.
        self._bounds: tuple[str, list[str]] | None = None
        self._order: dict[str, str] = {}
        self._is_swapped: bool | None = None

    def _ask(self, request: str, root: str, read: Callable[[Path], T], parameters: Any = None) -> T:
        def checked(path: Path) -> T:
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
        return self._web.ask(checked, self._web.address.location, asked | (parameters or {}))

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

    def _get_features(self, read: Callable[[Path], T], tests: list[str], **more: object) -> T:
        parameters = self._layer | more
        if tests := [*self._where, *tests]:
            parameters["FILTER"] = self._encoding.filter(tests)
        return self._ask("GetFeature", "FeatureCollection", read, parameters)

    def _page(self, tests: list[str], size: int, only: list[str] | None, **more: object) -> Page:
        # In this spelling every server gives the axes in EPSG's order, which GDAL then turns round.
        more["SRSNAME"] = f"urn:ogc:def:crs:{str(self.crs).replace(':', '::')}"
        more["COUNT" if self._is_2 else "MAXFEATURES"] = size
        if only:
            more["PROPERTYNAME"] = ",".join(only)
        return self._get_features(self._read_page, tests, **more)

    def _read_page(self, path: Path) -> Page:
        with path.open("rb") as file:
            page = [it._replace(id=service.lasting_id(it.id)) for _, it in self._gml.features(file)]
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
        by_offset = [partial(self._pages, order, None, False) for order in ([], [*self.declared])]
        by_key = [partial(self._pages, [key], key, seek) for seek in (True, False) if key]
        return [*by_key, *by_offset]

    def _pages(
        self, order: list[str], key: str | None, seek: bool, only: list[str] | None
    ) -> Iterator[Page]:
        """Yields the pages in this order, and notes the bounds of their keys for the count.

        With `seek`, each begins after the last key, so that no edit can shift a row out.
        """

        def ask(size: int, offset: int, before: Page) -> Page:
            if not (key and seek and before):
                return self._page([], size, only, STARTINDEX=offset or None, **self._order)
            if (last := before[-1].values.get(key)) is None:
                return []
            after = self._encoding.compare(key, "GreaterThan", last)
            return self._page([after], size, only, **self._order)

        ascending = ",".join(f"{column} {'ASC' if self._is_2 else 'A'}" for column in order)
        self._order = {"SORTBY": ascending} if order else {}
        bounds = list[str]()
        self._bounds = (key, bounds) if key else None
        for page in service.pages(self._web, ask):
            keys = [it.values[key] for it in page if key and it.values.get(key)]
            bounds.extend(dict.fromkeys(keys[len(keys) // 2 :][:1] + keys[-1:]))
            yield page

    def _hits(self, tests: list[str], **more: object) -> int | None:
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
        keyless = self._hits([self._encoding.compare(key, "Null")])
        if total and bounds and hits(bounds[-1], None) == keyless == 0:
            return total
        runs = [hits(low, high) for low, high in pairwise([None, *bounds, None])]
        if bounds:
            runs.append(keyless)
        return None if None in runs else sum(filter(None, runs))

    def find(self, key: str, values: Sequence[str]) -> Page:
        test = joined("Or", (self._encoding.compare(key, "EqualTo", it) for it in values))
        return self._page([test], FIRST_PAGE_ROWS, None)

    def finish(self, spool: Spool) -> None:
        self._gml.finish(self.name, spool, self._web.address.origin, self._progress)


def _read_schema(path: Path) -> dict[str, gml.Declared]:
    with path.open("rb") as file:
        return gml.read_schema(file)


def _swapped(shapes: Any) -> Any:
    def turned(points: Any) -> Any:
        points[:, :2] = points[:, 1::-1].copy()
        return points

    return shapely.transform(shapes, turned, include_z=None)
