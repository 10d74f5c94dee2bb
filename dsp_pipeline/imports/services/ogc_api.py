"""OGC API - Features."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, quote, unquote, urlencode, urlsplit

import shapely
from shapely.geometry import shape

from dsp_pipeline.errors import ServiceError
from dsp_pipeline.imports.names import plain_name
from dsp_pipeline.imports.options import ImportOptions
from dsp_pipeline.imports.services import service
from dsp_pipeline.imports.services.conditions import equalities
from dsp_pipeline.imports.services.service import FIRST_PAGE_ROWS, Page, Paging, Service, read_json
from dsp_pipeline.imports.spool import Feature
from dsp_pipeline.imports.web import BadAnswerError, RefusedError, Web

_COLLECTION = re.compile(r"(.*?)(?:/collections(?:/([^/]+)(?:/items)?)?)?/?")
_BAD_GEOMETRY = (shapely.errors.ShapelyError, ValueError, TypeError, LookupError, AttributeError)
Answer = dict[str, Any]


class OgcApi(Service):
    crs = "EPSG:4326"
    filters = False
    keys_at_once = 1

    def __init__(self, web: Web, options: ImportOptions) -> None:
        self._web = web
        web.headers["Accept"] = "application/geo+json, application/json"
        ours = "f", "limit", "offset", "crs"
        web.params = {k: v for k, v in web.params.items() if k not in ours}
        root, named = _COLLECTION.fullmatch(web.address.location).groups("")  # type: ignore[union-attr]
        self.name = self.full_name = unquote(named) or service.choose_layer(
            options.layers, self._collections(root), web.address.origin
        )
        collection = f"{root}/collections/{quote(self.name, safe=':')}"
        self._url = f"{collection}/items"
        queryables = self._queryables(collection)
        self._queryable = {name: it["type"] for name, it in queryables.items() if "type" in it}
        texts = {plain_name(name): name for name, it in self._queryable.items() if it == "string"}
        tests = equalities(options.where) if options.where else ()
        self._where = {texts[plain_name(k)]: v for k, v in tests if plain_name(k) in texts}
        #: This column takes the features' ids, if the server leaves them out of the properties.
        self._id: str | None = None
        self._sample: Page = self._items({"limit": FIRST_PAGE_ROWS})["features"]
        self.declared = dict.fromkeys(name for it in self._sample for name in it.values)
        id = next((name for name, it in queryables.items() if it.get("x-ogc-role") == "id"), "id")
        ids = [it.id for it in self._sample]
        columns = ([str(it.values.get(name)) for it in self._sample] for name in self.declared)
        if not (id in self.declared or None in ids or ids in columns):
            self._id, self.declared = id, {id: None} | self.declared
            self._sample = [it._replace(values=it.values | {id: it.id}) for it in self._sample]

    def _follow(self, read: Callable[[Path], Answer], url: str, asked: Answer) -> Iterator[Answer]:
        """Yields an answer, and those that its `next` links lead to.

        Only a link's query is used. Behind a proxy, a server may name any host.
        """
        while True:
            answer = self._web.ask(read, url, asked)
            yield answer
            links = {it.get("rel"): it.get("href") for it in reversed(answer.get("links", []))}
            if not (given := parse_qsl(urlsplit(links.get("next") or "").query)):
                return
            query = urlencode([(k, v) for k, v in given if k not in self._web.params])
            url, asked = f"{url.partition('?')[0]}?{query}", {}

    def _collections(self, root: str) -> list[str]:
        """Lists the collections of features, until a page adds none or their count is reached."""
        types: dict[str, str] = {}
        read = partial(read_json, required="collections")
        for answer in self._follow(read, f"{root}/collections", {}):
            before = len(types)
            types |= {it["id"]: it.get("itemType", "feature") for it in answer["collections"]}
            if len(types) == before or len(types) >= (answer.get("numberMatched") or math.inf):
                break
        return [id for id, type in types.items() if type == "feature"]

    def _queryables(self, collection: str) -> Any:
        """Returns the properties that can be queried, or {} if the server does not list them."""
        read = partial(read_json, required="properties")
        accept = {"Accept": "application/schema+json, application/json"}
        try:
            return self._web.ask(read, f"{collection}/queryables", headers=accept)["properties"]
        except RefusedError:
            return {}

    def _feature(self, given: Answer) -> Feature:
        id = given.get("id")
        try:
            drawn = shape(given["geometry"]).wkb_hex if given.get("geometry") else None
        except _BAD_GEOMETRY as error:
            raise BadAnswerError(f"a bad geometry for the feature {id} ({error})") from None
        values = ({self._id: id} if self._id else {}) | (given.get("properties") or {})
        return Feature(values, drawn, service.lasting_id(id))

    def _read_items(self, path: Path) -> Answer:
        answer = read_json(path, "features")
        return answer | {"features": list(map(self._feature, answer["features"]))}

    def _items(self, asked: Answer) -> Answer:
        return self._web.ask(self._read_items, self._url, self._where | asked)

    def sample(self) -> Page:
        return self._sample

    def pagings(self, key: str | None) -> list[Paging]:
        """Returns the ways to read all rows, the safest first.

        Sorting, leaving out columns and `offset` are no part of the standard's core, so any of them
        may fail.
        """
        orders = [{"sortby": key}, {}] if key in self._queryable else [{}]
        return [partial(way, it) for it in orders for way in (self._by_links, self._by_offset)]

    def _asked(self, order: Answer, only: list[str] | None) -> Answer:
        if not (only and set(only) <= self._queryable.keys()):
            return order
        return order | {"skipGeometry": "true", "properties": ",".join(only)}

    def _by_links(self, order: Answer, only: list[str] | None) -> Iterator[Page]:
        drawn = 0 if only else sum(len(it.shape or "") for it in self._sample)
        limit = min(service.next_page_size(len(self._sample), drawn), 1000)
        asked = self._where | self._asked(order, only) | {"limit": limit}
        answers = self._follow(self._read_items, self._url, asked)
        return takewhile(bool, (answer["features"] for answer in answers))

    def _by_offset(self, order: Answer, only: list[str] | None) -> Iterator[Page]:
        asked = self._asked(order, only) | {"limit": FIRST_PAGE_ROWS}
        return service.pages(
            self._web, lambda _, offset, __: self._items(asked | {"offset": offset})["features"]
        )

    def count(self, read: int) -> int:
        matched = self._items({"limit": 1}).get("numberMatched")
        if not isinstance(matched, int):
            raise ServiceError(
                f"{self._web.address.origin} gives no count (numberMatched) that its rows can be "
                "checked by. Nothing was changed. Have the count turned on, or import a file."
            )
        return matched

    def find(self, key: str, values: Sequence[str]) -> Page | None:
        [value] = values
        if key == self._id:
            return self._with_id(value)
        if key not in self._queryable or key in self._where:
            return None
        page: Page = self._items({key: value, "limit": 10})["features"]
        return page if all(str(it.values.get(key)) == value for it in page) else None

    def _with_id(self, id: str) -> Page:
        url = f"{self._url}/{quote(id, safe='')}"
        try:
            found = self._web.ask(lambda path: self._feature(read_json(path, "properties")), url)
        except RefusedError:
            if self._web.answer.status_code == 404:
                return []
            raise
        return [found] if all(str(found.values.get(k)) == v for k, v in self._where.items()) else []
