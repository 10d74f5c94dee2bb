"""A layer of an ArcGIS FeatureServer or MapServer."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import shapely

from dsp_pipeline.errors import ConfigError
from dsp_pipeline.imports.options import ImportOptions
from dsp_pipeline.imports.services.arcgis_login import generate_token
from dsp_pipeline.imports.services.json_answers import TokenError, read_json
from dsp_pipeline.imports.services.service import (
    FIRST_PAGE_ROWS,
    Page,
    Paging,
    Service,
    choose_layer,
    next_page_size,
)
from dsp_pipeline.imports.spool import Feature
from dsp_pipeline.imports.web import BadAnswerError, Web

_DATE, _LOCAL_DATE = "timestamp with time zone", "timestamp without time zone"
_TYPES = dict.fromkeys(("OID", "SmallInteger", "Integer", "BigInteger"), "bigint")
_TYPES |= {"Single": "double precision", "Double": "double precision", "DateOnly": "date"}
_TYPES |= {"Date": _DATE, "TimestampOffset": _DATE}
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_EPOCHS = {_DATE: _EPOCH, _LOCAL_DATE: _EPOCH.replace(tzinfo=None)}
#: A longer query is posted, since IIS allows 2 kB.
_MAX_QUERY_BYTES = 1500
_IDS_AT_ONCE = 100


class ArcGis(Service):
    def __init__(self, web: Web, options: ImportOptions) -> None:
        self._web = web
        self._url = re.sub(r"(?i)(/query)?/?$", "", web.address.location)
        given = {name.lower(): value for name, value in web.parameters.items()}
        # A pasted query's other parts would change what the answers look like.
        web.parameters = {k: v for k, v in web.address.secret_parameters.items() if k != "token"}
        self._always = {"f": "json"}
        if "gdbversion" in given:
            self._always["gdbVersion"] = given["gdbversion"]
        web.address = replace(web.address, token=web.address.token or given.get("token"))
        self._where = [f"({it})" for it in (given.get("where"), options.where) if it]
        if not self._url[-1].isdigit():
            offered = {it["name"]: it["id"] for it in self._ask("", "layers")["layers"]}
            by_id = [name for name, id in offered.items() if str(id) in options.layers]
            self._url += (
                f"/{offered[choose_layer(by_id or options.layers, offered, web.address.origin)]}"
            )
        layer = self._ask("", "fields")
        fields = {
            it["name"]: it["type"].removeprefix("esriFieldType") for it in layer["fields"] or []
        }
        self._oid: str = next(
            (name for name, type in fields.items() if type == "OID"), layer.get("objectIdField", "")
        )
        if not self._oid:
            raise ConfigError(f"{web.address.origin} has no object ids. Name a layer of features.")
        self.name = layer.get("name") or "layer"
        self._has_z = bool(layer.get("hasZ"))
        self.full_name = self._url.rpartition("/")[2]
        self.declared = {
            name: _TYPES.get(type, "text") for name, type in fields.items() if type != "Geometry"
        }
        if layer.get("datesInUnknownTimezone"):
            self._always["timeReferenceUnknownClient"] = "true"
            # The dates that ArcGIS itself sets on an edit are in UTC all the same.
            tracked = (layer.get("editFieldsInfo") or {}).values()
            local = [
                name for name, type in fields.items() if type == "Date" and name not in tracked
            ]
            self.declared |= dict.fromkeys(local, _LOCAL_DATE)
        self.own_keys = [], [self._oid]
        self._max_rows = layer.get("maxRecordCount") or FIRST_PAGE_ROWS

    def _ask(self, path: str, required: str, **parameters: object) -> dict[str, Any]:
        """Asks the server, and logs in when it wants a token or the token has expired."""
        try:
            return self._send(path, required, parameters)
        except TokenError:
            if not self._web.address.username:
                raise
        # As part of the address, the token is kept out of every message.
        self._web.address = replace(self._web.address, token=generate_token(self._web))
        return self._send(path, required, parameters)

    def _send(self, path: str, required: str, parameters: dict[str, object]) -> dict[str, Any]:
        def read(body: Path, _: object) -> dict[str, Any]:
            answer = read_json(body, required)
            if answer.get("exceededTransferLimit") and answer.get("features") == []:
                raise BadAnswerError("an empty page, although it says that it has more")
            return answer

        sent = parameters | self._always
        if token := self._web.address.token:
            sent["token"] = token
        post = bool(token) or len(urlencode(sent)) > _MAX_QUERY_BYTES
        return self._web.ask(read, self._url + path, sent, post=post, expected=(498, 499))

    def _query(self, required: str, tests: list[str], **parameters: object) -> dict[str, Any]:
        where = " AND ".join([*self._where, *tests]) or "1=1"
        return self._ask("/query", required, where=where, **parameters)

    def _page(self, tests: list[str], only: list[str] | None, **parameters: object) -> Page:
        parameters["outFields"] = ",".join(dict.fromkeys([self._oid, *only])) if only else "*"
        parameters["returnGeometry"] = str(not only).lower()
        if self._has_z:
            parameters["returnZ"] = "true"
        answer = self._query("features", tests, **parameters)
        if reference := answer.get("spatialReference"):
            code = reference.get("latestWkid") or reference.get("wkid")
            self.crs = (
                f"{'EPSG' if code < 32768 else 'ESRI'}:{code}" if code else reference.get("wkt")
            )
        return list(map(self._feature, answer["features"]))

    def _feature(self, given: dict[str, Any]) -> Feature:
        values = given["attributes"]
        for name, value in values.items():
            epoch = _EPOCHS.get(self.declared.get(name) or "")
            if epoch and isinstance(value, int | float):
                # As text, one that is no date is counted in a warning.
                values[name] = f"{value} ms"
                with suppress(OverflowError):
                    values[name] = epoch + timedelta(milliseconds=value)
        try:
            drawn = _geometry(given.get("geometry") or {}, 2 + self._has_z)
        except (ValueError, TypeError, shapely.errors.GEOSException) as error:
            raise ConfigError(
                f"{self._web.address.origin}: the geometry of {self._oid} {values.get(self._oid)} "
                f"cannot be read ({error}). Have it mended, or leave it out with --where."
            ) from None
        return Feature(values, drawn.wkb_hex if drawn else None)

    def pagings(self, key: str | None) -> list[Paging]:
        return [self._after_id, self._by_listed_ids]

    def sample(self) -> Page:
        """Returns no rows. Object ids keep the pages apart, so no key has to be guessed."""
        return []

    def _after_id(self, only: list[str] | None) -> Iterator[Page]:
        size = FIRST_PAGE_ROWS
        after = list[str]()
        order = {"orderByFields": f"{self._oid} ASC"}
        while page := self._page(after, only, resultRecordCount=min(size, self._max_rows), **order):
            size = next_page_size(len(page), self._web.bytes_received)
            after = [f"{self._oid} > {max(int(it.values[self._oid]) for it in page)}"]
            yield page

    def _by_listed_ids(self, only: list[str] | None) -> Iterator[Page]:
        """Lists the object ids and asks for them in batches, if a server cannot sort or page."""
        ids = sorted(self._query("objectIds", [], returnIdsOnly="true")["objectIds"] or [])
        for start in range(0, len(ids), _IDS_AT_ONCE):
            wanted = set(ids[start : start + _IDS_AT_ONCE])
            while wanted and (
                page := self._page([], only, objectIds=",".join(map(str, sorted(wanted))))
            ):
                wanted -= {it.values[self._oid] for it in page}
                yield page

    def count(self, read: int) -> int:
        return int(self._query("count", [], returnCountOnly="true")["count"])

    def find(self, key: str, values: Sequence[str]) -> Page:
        found: Page = []
        for start in range(0, len(values), size := min(_IDS_AT_ONCE, self._max_rows)):
            wanted = values[start : start + size]
            quoted = ["'" + it.replace("'", "''") + "'" for it in wanted]
            listed = ",".join(quoted if self.declared[key] == "text" else wanted)
            found += self._page([f"{key} IN ({listed})"], None)
        return found

    def close(self) -> None:
        self._web.session.close()


def _geometry(given: dict[str, Any], dimensions: int) -> Any:
    def points(path: list[list[float | None]]) -> list[list[float]]:
        return [[number or 0 for number in point[:dimensions]] for point in path]

    if given.get("x") not in (None, "NaN"):
        return shapely.Point([given.get(axis) or 0 for axis in "xyz"[:dimensions]])
    if given.get("points"):
        return shapely.MultiPoint(points(given["points"]))
    if paths := [shapely.LineString(points(it)) for it in given.get("paths") or ()]:
        return paths[0] if len(paths) == 1 else shapely.MultiLineString(paths)
    if rings := [shapely.LinearRing(points(it)) for it in given.get("rings") or ()]:
        return polygon_of(rings)
    if given.keys() & {"curveRings", "curvePaths"}:
        raise ValueError("it has curves")
    return None


def polygon_of(rings: list[Any]) -> Any:
    """Builds a polygon or a multipolygon from Esri's rings.

    They come in any order: a clockwise one is an outer border, and any other a hole. A hole belongs
    to the smallest border around it. With none around it, it is a border itself.
    """
    borders = [shapely.Polygon(ring) for ring in rings if not ring.is_ccw]
    holes: list[list[Any]] = [[] for _ in borders]
    for ring in sorted((it for it in rings if it.is_ccw), key=lambda it: -shapely.Polygon(it).area):
        own = shapely.Polygon(ring)
        spot = own.point_on_surface()
        around = [i for i, it in enumerate(borders) if it.area > own.area and it.intersects(spot)]
        if around:
            holes[min(around, key=lambda i: borders[i].area)].append(ring)
        else:
            borders.append(own)
            holes.append([])
    parts = [shapely.Polygon(it.exterior, its) for it, its in zip(borders, holes, strict=True)]
    return parts[0] if len(parts) == 1 else shapely.MultiPolygon(parts)
