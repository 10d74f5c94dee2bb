"""GeoServer's REST API. No layer is deleted to replace it, so its style stays and it stays up."""

import json
import re
from collections.abc import Container, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote, unquote
from xml.sax.saxutils import escape

import requests

from dsp_pipeline.config.geoserver import GeoServerSettings
from dsp_pipeline.errors import ConfigError, ServiceError
from dsp_pipeline.runtime import http


@dataclass(frozen=True)
class Backing:
    """Where a layer's features are."""

    store: str
    #: It names the table, or the shapefile without its extension.
    native_name: str


class Envelope(NamedTuple):
    """A layer's bounds in its own CRS, named as GeoServer names them."""

    minx: float
    miny: float
    maxx: float
    maxy: float


def _as_text(value: object) -> str:
    """Returns a value of GeoServer's JSON as text.

    GeoServer drops the quotes of any text that reads as a number, true or false.
    """
    return value if isinstance(value, str) else json.dumps(value)


def _segment(name: str) -> str:
    return quote(name, safe="")


def _root(url: str) -> str:
    return url.rstrip("/").removesuffix("/web").removesuffix("/rest")


def distinct_urls(settings: GeoServerSettings) -> list[str]:
    """Returns the servers' URLs as they are written. A server that is listed twice counts once."""
    by_root: dict[str, str] = {}
    for url in settings.base_url:
        by_root.setdefault(_root(url), url)
    return list(by_root.values())


def geoservers(settings: GeoServerSettings, workspace: str) -> list["GeoServer"]:
    """Returns a client for the workspace on each server. Nothing is contacted yet."""
    if not settings.base_url:
        raise ConfigError("geoserver.base-url: is required. Give the URL ending /geoserver.")
    return [GeoServer(settings, workspace, url) for url in distinct_urls(settings)]


class GeoServer:
    """One workspace. Reads name their format, since a dot in a name would pass for one."""

    def __init__(self, settings: GeoServerSettings, workspace: str, url: str = "") -> None:
        password = settings.password.get_secret_value() if settings.password else ""
        if not settings.base_url:
            raise ConfigError("geoserver.base-url: is required. Give the URL ending /geoserver.")
        if not settings.username or not password or "${" in settings.username:
            raise ConfigError(
                "geoserver.username, geoserver.password: are required. Set GEOSERVER_USERNAME and "
                "GEOSERVER_PASSWORD."
            )
        self.workspace = workspace
        self._settings = settings
        self._secrets = [password]
        self.url = url or settings.base_url[0]
        #: Messages show this address, which holds no credentials.
        self.address = _root(self.url)
        self._path = f"/rest/workspaces/{_segment(workspace)}"
        self._session = requests.Session()
        self._session.auth = (settings.username.encode(), password.encode())  # type: ignore[assignment]
        self._session.mount(self.address, http.retrying())

    def _call(
        self, method: str, path: str, also: Container[int] = (), **options: Any
    ) -> requests.Response:
        """Sends a request, and raises unless the status is 200, 201 or one of `also`.

        An upload's 202 is no success: it means that nothing was configured.
        """
        limits = self._settings.connection_timeout / 1000, self._settings.read_timeout / 1000
        try:
            answer = self._session.request(
                method, self.address + path, timeout=limits, allow_redirects=False, **options
            )
        except requests.RequestException as error:
            silent = "timed out" in str(error).lower()
            raise ServiceError(
                f"GeoServer at {self.address} did not answer in time. Raise geoserver.read-timeout."
                if silent
                else f"GeoServer at {self.address} is unreachable ({type(error).__name__}). Check "
                "geoserver.base-url, and that the server is up."
            ) from None
        status = answer.status_code
        if status in (200, 201) or status in also:
            return answer
        said = answer.text
        for secret in filter(None, self._secrets):
            said = said.replace(secret, "***")
        remedy = {
            3: "It redirects: correct geoserver.base-url.",
            4: "Check geoserver.base-url and GeoServer's log.",
        }.get(status // 100, "See GeoServer's log.")
        if status in (401, 403):
            remedy = "Check GEOSERVER_USERNAME and GEOSERVER_PASSWORD; it must be an administrator."
        said = " ".join(re.sub(r"(?s)<style.*?</style>|<[^>]*>", " ", said).split())[:200]
        raise ServiceError(
            f"GeoServer answered {status} to {method} {self.address}{path} ({said}). {remedy}"
        )

    def _get(self, path: str, root: str) -> Any:
        answer = self._call("GET", f"{path}.json", (404,), params={"quietOnNotFound": "true"})
        if answer.status_code == 404:
            return None
        try:
            # A number may be a name, so it keeps its spelling.
            return answer.json(parse_int=str, parse_float=str)[root]
        except (ValueError, KeyError, TypeError):
            raise ServiceError(
                f"{self.address} does not answer as GeoServer does. Correct geoserver.base-url."
            ) from None

    def _store(self, store: str) -> str:
        return f"{self._path}/datastores/{_segment(store)}"

    def _feature_type(self, store: str, name: str) -> str:
        return f"{self._store(store)}/featuretypes/{_segment(name)}"

    def has_workspace(self) -> bool:
        return self._get(self._path, "workspace") is not None

    def require_workspace(self) -> None:
        if not self.has_workspace():
            raise ServiceError(
                f"GeoServer at {self.address} has no workspace {self.workspace!r} that this user "
                "may see. Create it, or correct geoserver.workspace or geoserver.base-url."
            )

    def create_workspace(self) -> None:
        self._call("POST", "/rest/workspaces", (409,), json={"workspace": {"name": self.workspace}})

    def backing_of(self, layer: str) -> Backing | None:
        found = self._get(f"{self._path}/layers/{_segment(layer)}", "layer")
        if found is None:
            return None
        match = re.search(r"/datastores/([^/]+)/featuretypes/", found["resource"]["href"])
        if match is None:
            raise ServiceError(
                f"{self.workspace}:{layer} at {self.address} is not a vector layer. Use another "
                "name."
            )
        store = unquote(match[1])
        described = self._get(self._feature_type(store, layer), "featureType") or {}
        native_name = described.get("nativeName")
        # As a number, the name 2.0 comes back as 2.
        if native_name is None or f"{native_name}.0" == layer:
            return Backing(store, layer)
        return Backing(store, _as_text(native_name))

    def store_parameters(self, store: str) -> dict[str, str] | None:
        found = self._get(self._store(store), "dataStore")
        if found is None:
            return None
        entries = found.get("connectionParameters", {}).get("entry", [])
        # A list of one is sent as that one.
        listed = entries if isinstance(entries, list) else [entries]
        return {entry["@key"]: _as_text(entry.get("$", "")) for entry in listed}

    def save_store(self, store: str, parameters: Mapping[str, str]) -> None:
        self._secrets.append(parameters.get("passwd", ""))
        present = self.store_parameters(store)
        entries = [{"@key": k, "$": v} for k, v in {**(present or {}), **parameters}.items()]
        body = {"name": store, "enabled": True, "connectionParameters": {"entry": entries}}
        if present is None:
            self._call("POST", f"{self._path}/datastores", json={"dataStore": body})
        else:
            self._call("PUT", f"{self._store(store)}.json", json={"dataStore": body})

    def upload_shapefile(self, store: str, archive: Path) -> None:
        """Uploads a shapefile without configuring a layer.

        GeoServer would name the layer itself, and renumber it without a word.
        """
        with archive.open("rb") as body:
            self._call(
                "PUT",
                f"{self._store(store)}/file.shp",
                params={"configure": "none"},
                headers={"Content-Type": "application/zip"},
                data=body,
            )

    def publish(
        self, layer: str, backing: Backing, srs: str, bounds: Envelope | None = None
    ) -> None:
        """Creates the layer or refreshes its columns, bounds and tiles, and confirms it.

        Without `bounds`, GeoServer reads every feature to find them.
        """
        path = self._feature_type(backing.store, layer)
        body: dict[str, object] = {
            "name": layer,
            "nativeName": backing.native_name,
            "srs": srs,
            "enabled": True,
        }
        if bounds:
            body["nativeBoundingBox"] = bounds._asdict() | {"crs": srs}
        if self.backing_of(layer) is None:
            # A feature type whose layer was deleted would stand in the way of the new one.
            self._call("DELETE", f"{path}.json", (404,), params={"recurse": "true"})
            self._call("POST", path.rpartition("/")[0], json={"featureType": body})
        # Servers before 2.22 lack this call, and forget the old columns at the next one.
        self._call("POST", f"{path}/reset", (404, 405))
        # `latlonbbox` only converts our box to degrees. With nothing named here, GeoServer would
        # choose for itself, and it scans the table when the box is the same as before.
        recalculate = {"recalculate": "latlonbbox" if bounds else "nativebbox,latlonbbox"}
        self._call("PUT", f"{path}.json", params=recalculate, json={"featureType": body})
        if self.backing_of(layer) != backing:
            raise ServiceError(
                f"GeoServer at {self.address} took the data, but has no layer "
                f"{self.workspace}:{layer} on store {backing.store!r}. See its log."
            )
        name = escape(f"{self.workspace}:{layer}")
        self._call(
            "POST",
            "/gwc/rest/masstruncate",
            # Its answer for a layer that is not cached.
            (400,),
            headers={"Content-Type": "text/xml"},
            data=f"<truncateLayer><layerName>{name}</layerName></truncateLayer>".encode(),
        )
