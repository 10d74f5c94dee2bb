"""A layer of an ArcGIS FeatureServer or MapServer."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urljoin

import shapely

from dsp_pipeline.errors import ConfigError, ServiceError
from dsp_pipeline.imports.options import ImportOptions
from dsp_pipeline.imports.services import service
from dsp_pipeline.imports.services.service import Page, Paging, Service, read_json
from dsp_pipeline.imports.spool import Feature
from dsp_pipeline.imports.web import CHECK_LOGIN, BadAnswerError, TokenError, Web

_DATE, _LOCAL_DATE = "timestamp with time zone", "timestamp without time zone"
_TYPES = dict.fromkeys(("OID", "SmallInteger", "Integer", "BigInteger"), "bigint")
_TYPES |= {"Single": "double precision", "Double": "double precision", "DateOnly": "date"}
_TYPES |= {"Date": _DATE, "TimestampOffset": _DATE}
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_EPOCHS = {_DATE: _EPOCH, _LOCAL_DATE: _EPOCH.replace(tzinfo=None)}
#: A token is tied to this name, which every request then gives as its Referer.
_CLIENT = "dsp-pipeline"


class ArcGis(Service):
    def __init__(self, web: Web, options: ImportOptions) -> None:
        self._web = web
        # IIS allows a query of 2 kB.
        web.max_query_bytes = 1500
        self._url = re.sub(r"(?i)(/query)?/?$", "", web.address.location)
        given = {name.lower(): value for name, value in web.params.items()}
        # A pasted query's other parts would change what the answers look like.
        web.params = {k: v for k, v in web.address.secret_parameters.items() if k != "token"}
        self._always = {"f": "json"}
        if "gdbversion" in given:
            self._always["gdbVersion"] = given["gdbversion"]
        web.address = replace(web.address, token=web.address.token or given.get("token"))
        self._where = [f"({it})" for it in (given.get("where"), options.where) if it]
        if not self._url[-1].isdigit():
            offered = {it["name"]: it["id"] for it in self._ask("", "layers")["layers"]}
            by_id = [name for name, id in offered.items() if str(id) in options.layers]
            chosen = service.choose_layer(by_id or options.layers, offered, web.address.origin)
            self._url += f"/{offered[chosen]}"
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
        self._max_rows = layer.get("maxRecordCount") or service.FIRST_PAGE_ROWS
        self.keys_at_once = min(100, self._max_rows)

    def _ask(self, path: str, required: str, **parameters: object) -> dict[str, Any]:
        """Asks the server, and logs in when it wants a token or the token has expired."""

        def read(body: Path) -> dict[str, Any]:
            answer = read_json(body, required)
            if answer.get("exceededTransferLimit") and answer.get("features") == []:
                raise BadAnswerError("an empty page, although it says that it has more")
            return answer

        def send(token: str | None) -> dict[str, Any]:
            sent = parameters | self._always | {"token": token}
            return self._web.ask(read, self._url + path, sent, post=bool(token))

        try:
            return send(self._web.address.token or None)
        except TokenError:
            if not self._web.address.username:
                raise
        # As part of the address, the token is kept out of every message.
        self._web.address = replace(self._web.address, token=_generate_token(self._web))
        return send(self._web.address.token)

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

    def _after_id(self, only: list[str] | None) -> Iterator[Page]:
        def ask(size: int, _: int, before: Page) -> Page:
            ids = [int(it.values[self._oid]) for it in before]
            after = [f"{self._oid} > {max(ids)}"] if ids else []
            order = f"{self._oid} ASC"
            size = min(size, self._max_rows)
            return self._page(after, only, resultRecordCount=size, orderByFields=order)

        return service.pages(self._web, ask)

    def _by_listed_ids(self, only: list[str] | None) -> Iterator[Page]:
        """Lists the object ids and asks for them in batches, if a server cannot sort or page."""
        ids = sorted(self._query("objectIds", [], returnIdsOnly="true")["objectIds"] or [])
        for start in range(0, len(ids), self.keys_at_once):
            wanted = set(ids[start : start + self.keys_at_once])
            while wanted and (
                page := self._page([], only, objectIds=",".join(map(str, sorted(wanted))))
            ):
                wanted -= {it.values[self._oid] for it in page}
                yield page

    def count(self, read: int) -> int:
        return int(self._query("count", [], returnCountOnly="true")["count"])

    def find(self, key: str, values: Sequence[str]) -> Page:
        if self.declared[key] == "text":
            values = ["'" + it.replace("'", "''") + "'" for it in values]
        return self._page([f"{key} IN ({','.join(values)})"], None)


def _generate_token(web: Web) -> str:
    """Logs in at the address that the server names for it, and returns the token."""
    address = web.address

    def read(body: Path) -> str:
        try:
            return str(read_json(body, "token")["token"])
        # This is not tried again, since a few wrong passwords lock an account.
        except BadAnswerError:
            raise ServiceError(
                f"{address.origin} refused the login. Nothing was changed. {CHECK_LOGIN}."
            ) from None

    info = re.sub(r"(?i)/rest/services/.*", "/rest/info", address.location)
    login = web.ask(partial(read_json, required="authInfo"), info, {"f": "json"})["authInfo"]
    # A server names the folder of generateToken, and a portal names generateToken itself.
    named = re.sub(r"(/generateToken)?/?$", "", login.get("tokenServicesUrl") or "")
    url = urljoin(info, f"{named}/generateToken")
    if not named or (info.startswith("https:") and not url.startswith("https:")):
        raise ServiceError(
            f"{address.origin} offers no login over HTTPS. Give a token as DSP_IMPORT_TOKEN."
        )
    web.headers["Referer"] = _CLIENT
    form = {"username": address.username, "password": address.password or "", "f": "json"}
    return web.ask(read, url, form | {"client": "referer", "referer": _CLIENT}, post=True)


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
