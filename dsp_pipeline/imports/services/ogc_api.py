"""OGC API - Features."""

import math
import re
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, quote, unquote, urlencode, urlsplit

import requests
import shapely
from shapely.geometry import shape

from dsp_pipeline.errors import ServiceError
from dsp_pipeline.imports.names import plain_name
from dsp_pipeline.imports.options import ImportOptions
from dsp_pipeline.imports.services.conditions import equalities
from dsp_pipeline.imports.services.json_answers import read_json
from dsp_pipeline.imports.services.service import (
    FIRST_PAGE_ROWS,
    Page,
    Paging,
    Service,
    choose_layer,
    next_page_size,
)
from dsp_pipeline.imports.spool import Feature
from dsp_pipeline.imports.web import BadAnswerError, RefusedError, Web

_COLLECTION = re.compile(r"(.*?)(?:/collections(?:/([^/]+)(?:/items)?)?)?/?")


class OgcApi(Service):
    crs = "EPSG:4326"
    filters = False

    def __init__(self, web: Web, options: ImportOptions) -> None:
        self._web = web
        web.session.headers["Accept"] = "application/geo+json, application/json"
        ours = "f", "limit", "offset", "crs"
        web.parameters = {k: v for k, v in web.parameters.items() if k not in ours}
        root, named = _COLLECTION.fullmatch(web.address.location).groups()  # type: ignore[union-attr]
        self.name = (
            unquote(named)
            if named
            else choose_layer(options.layers, self._collections(root), web.address.origin)
        )
        self._url = f"{root}/collections/{quote(self.name, safe=':')}"
        self.full_name = self.name
        queryables = self._queryables()
        self._queryable = {name for name, it in queryables.items() if "type" in it}
        roles = (name for name, it in queryables.items() if it.get("x-ogc-role") == "id")
        #: This column takes the features' ids, which some servers take out of the properties.
        self._id = next(roles, "id")
        self.declared = {}
        self._where: dict[str, str] = {}
        if options.where:
            for written, value in equalities(options.where):
                for column in self._queryable:
                    is_named = plain_name(column) == plain_name(written)
                    if is_named and queryables[column]["type"] == "string":
                        self._where[column] = value
        self._sample = self._items({"limit": FIRST_PAGE_ROWS}, with_ids=False)[0]
        names = dict.fromkeys(name for it in self._sample for name in it.values)
        ids = [it.id for it in self._sample]
        self._has_id_column = self._id not in names and not (
            None in ids
            or any(ids == [str(it.values.get(name)) for it in self._sample] for name in names)
        )
        self.declared = dict.fromkeys(names)
        if self._has_id_column:
            self.declared = dict.fromkeys([self._id, *names])
            self._sample = [
                it._replace(values=it.values | {self._id: it.id}) for it in self._sample
            ]

    def _collections(self, root: str) -> list[str]:
        """Lists the collections of features, until a page adds none or their count is reached."""
        types: dict[str, str] = {}
        url: str | None = f"{root}/collections"
        while url:
            answer = self._web.ask(lambda path, _: read_json(path, "collections"), url)
            before = len(types)
            types |= {it["id"]: it.get("itemType", "feature") for it in answer["collections"]}
            if len(types) == before or len(types) >= (answer.get("numberMatched") or math.inf):
                break
            url = self._next(url, answer)
        return [id for id, type in types.items() if type == "feature"]

    def _queryables(self) -> dict[str, Any]:
        """Returns the properties that can be queried, or {} if the server does not list them."""

        def read(path: Path, answer: requests.Response) -> dict[str, Any]:
            return read_json(path, "properties")["properties"] if answer.ok else {}

        try:
            accept = {"Accept": "application/schema+json, application/json"}
            return self._web.ask(
                read, f"{self._url}/queryables", headers=accept, expected=(400, 404, 406, 500, 501)
            )
        except RefusedError:
            return {}

    def _next(self, url: str, answer: dict[str, Any]) -> str | None:
        """Puts the next page's query on our address. Behind a proxy, a server may name any host."""
        links = {it.get("rel"): it.get("href") for it in reversed(answer.get("links", []))}
        if not links.get("next"):
            return None
        given = urlsplit(links["next"])
        query = [(k, v) for k, v in parse_qsl(given.query) if k not in self._web.parameters]
        return urlsplit(url)._replace(query=urlencode(query)).geturl()

    def _feature(self, given: dict[str, Any], with_ids: bool) -> Feature:
        id = given.get("id")
        values = given.get("properties") or {}
        try:
            drawn = shape(given["geometry"]).wkb_hex if given.get("geometry") else None
        except (
            shapely.errors.ShapelyError,
            ValueError,
            TypeError,
            LookupError,
            AttributeError,
        ) as error:
            raise BadAnswerError(f"a bad geometry for the feature {id} ({error})") from None
        values = {self._id: id} | values if with_ids and self._has_id_column else values
        return Feature(values, drawn, None if id is None or ".fid-" in str(id) else str(id))

    def _items(
        self, parameters: dict[str, object], url: str | None = None, with_ids: bool = True
    ) -> tuple[Page, dict[str, Any]]:
        def read(path: Path, _: object) -> tuple[Page, dict[str, Any]]:
            answer = read_json(path, "features")
            return [self._feature(it, with_ids) for it in answer.pop("features")], answer

        return self._web.ask(
            read, url or f"{self._url}/items", {} if url else self._where | parameters
        )

    def sample(self) -> Page:
        return self._sample

    def pagings(self, key: str | None) -> list[Paging]:
        """Returns the ways to read all rows, the safest first.

        Sorting, leaving out columns and `offset` are no part of the standard's core, so any of them
        may fail.
        """
        ordered: list[dict[str, object]] = [{"sortby": key}] if key in self._queryable else []
        return [
            partial(way, order)
            for order in (*ordered, {})
            for way in (self._by_links, self._by_offset)
        ]

    def _asked(self, order: dict[str, object], only: list[str] | None) -> dict[str, object]:
        if not (only and set(only) <= self._queryable):
            return order
        return order | {"skipGeometry": "true", "properties": ",".join(only)}

    def _by_links(self, order: dict[str, object], only: list[str] | None) -> Iterator[Page]:
        size = (
            5000
            if only
            else next_page_size(len(self._sample), sum(len(it.shape or "") for it in self._sample))
        )
        page, answer = self._items(self._asked(order, only) | {"limit": min(size, 1000)})
        followed = set()
        while page:
            yield page
            url = self._next(f"{self._url}/items", answer)
            if not url or url in followed:
                return
            followed.add(url)
            page, answer = self._items({}, url)

    def _by_offset(self, order: dict[str, object], only: list[str] | None) -> Iterator[Page]:
        done = 0
        asked = self._asked(order, only) | {"limit": FIRST_PAGE_ROWS}
        while page := self._items(asked | {"offset": done})[0]:
            done += len(page)
            yield page

    def count(self, read: int) -> int:
        matched = self._items({"limit": 1})[1].get("numberMatched")
        if not isinstance(matched, int):
            raise ServiceError(
                f"{self._web.address.origin} gives no count (numberMatched) that its rows can be "
                "checked by. Nothing was changed. Have the count turned on, or import a file."
            )
        return matched

    def find(self, key: str, values: Sequence[str]) -> Page | None:
        def read(path: Path, answer: requests.Response) -> Page:
            return [self._feature(read_json(path, "properties"), True)] if answer.ok else []

        found: Page = []
        for value in values:
            if key == self._id and self._has_id_column:
                url = f"{self._url}/items/{quote(value, safe='')}"
                page = self._web.ask(read, url, expected=(404,))
                found += [
                    it
                    for it in page
                    if all(str(it.values.get(k)) == v for k, v in self._where.items())
                ]
            elif key in self._queryable and key not in self._where:
                page = self._items({key: value, "limit": 10})[0]
                if any(str(it.values.get(key)) != value for it in page):
                    return None
                found += page
            else:
                return None
        return found

    def close(self) -> None:
        self._web.session.close()
