"""Makes a shapefile a GeoServer layer of a given name."""

import math
import struct
import zipfile
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import unquote

from dsp_pipeline.config.exporter import ExporterSettings
from dsp_pipeline.config.geoserver import check_name
from dsp_pipeline.errors import ConfigError, ServiceError
from dsp_pipeline.formats.shapefile import zip_files
from dsp_pipeline.geoserver.client import Backing, Envelope, GeoServer, geoservers
from dsp_pipeline.runtime.progress import Progress
from dsp_pipeline.runtime.scratch import scratch

_REQUIRED = (".shp", ".shx", ".dbf")
_OPTIONAL = (".prj", ".cpg")
_HEADER_BYTES, _BOUNDS_OFFSET = 100, 36


def register_shapefile(
    settings: ExporterSettings, shp: Path, layer: str, progress: Progress
) -> str:
    """Gives the layer's full name. A server that fails holds up no other."""
    try:
        check_name(layer)
    except ValueError as error:
        raise ConfigError(f"--layer: {error}.") from None
    servers = geoservers(settings.geoserver, settings.geoserver.workspace)
    members = _members(shp)
    srs = _srs(members[".prj"]) if ".prj" in members else settings.converter.crs
    bounds = _bounds(shp)
    failures = []
    for server in servers:
        try:
            server.require_workspace()
            backing = _destination(server, layer, settings.geoserver.overwrite_existing)
            _upload(server, backing, members, progress)
            server.publish(layer, backing, srs, bounds)
        except ServiceError as error:
            failures.append(str(error))
    if failures:
        if reached := len(servers) - len(failures):
            failures.append(f"The layer is registered on {reached} of {len(servers)} servers.")
        raise ServiceError(" ".join(failures))
    return f"{settings.geoserver.workspace}:{layer}"


def _upload(
    server: GeoServer, backing: Backing, members: Mapping[str, Path], progress: Progress
) -> None:
    named = {backing.native_name + suffix: file for suffix, file in members.items()}
    with scratch(None, progress) as folder:
        archive = members[".shp"].with_suffix(".zip")
        if not _is_zip_of(archive, named):
            archive = folder / "layer.zip"
            zip_files(named, archive)
        server.upload_shapefile(backing.store, archive)


def _bounds(shp: Path) -> Envelope | None:
    """Reads the bounds from the file's header. It returns None for a file with no feature."""
    with shp.open("rb") as file:
        start = file.read(_HEADER_BYTES + 1)
    if len(start) <= _HEADER_BYTES:
        return None
    bounds = Envelope(*struct.unpack_from("<4d", start, _BOUNDS_OFFSET))
    return bounds if all(map(math.isfinite, bounds)) else None


def _members(shp: Path) -> dict[str, Path]:
    if shp.suffix.lower() != ".shp" or not shp.is_file():
        raise ConfigError(f"--upload-shp: {shp} is not a .shp file. Name an existing one.")
    beside = {file.suffix.lower(): file for file in shp.parent.iterdir() if file.stem == shp.stem}
    if missing := [suffix for suffix in _REQUIRED if suffix not in beside]:
        raise ConfigError(f"--upload-shp: {shp} has no {missing[0]} beside it. Copy that too.")
    return {suffix: beside[suffix] for suffix in (*_REQUIRED, *_OPTIONAL) if suffix in beside}


def _srs(prj: Path) -> str:
    import pyproj

    try:
        code = pyproj.CRS(prj.read_text(encoding="utf-8-sig", errors="replace")).to_epsg()
    except pyproj.exceptions.CRSError:
        code = None
    if code is None:
        raise ConfigError(
            f"--upload-shp: {prj} matches no EPSG code, which GeoServer needs. Remove it, and "
            "name the CRS with --converter.crs."
        )
    return f"EPSG:{code}"


def _is_zip_of(archive: Path, members: Mapping[str, Path]) -> bool:
    """Tells whether the archive already holds these files, so that it need not be made again."""
    if not zipfile.is_zipfile(archive):
        return False
    with zipfile.ZipFile(archive) as opened:
        sizes = {member.filename: member.file_size for member in opened.infolist()}
    files = {name: file.stat() for name, file in members.items()}
    return sizes == {name: file.st_size for name, file in files.items()} and all(
        file.st_mtime_ns <= archive.stat().st_mtime_ns for file in files.values()
    )


def _destination(server: GeoServer, layer: str, overwrite: bool) -> Backing:
    present = server.backing_of(layer)
    if present and not overwrite:
        raise ServiceError(
            f"The layer {server.workspace}:{layer} exists at {server.address} and keeps its old "
            "data, since geoserver.overwrite-existing is false. Set it to true, or use another "
            "name."
        )
    backing = present or Backing(layer, layer)
    parameters = server.store_parameters(backing.store)
    uploaded = f"data/{server.workspace}/{backing.store}"
    # An upload would append to a database's table, and cut a folder's other layers off.
    if parameters is not None and uploaded not in unquote(parameters.get("url", "")):
        raise ServiceError(
            f"The store {backing.store!r} in {server.workspace} at {server.address} does not hold "
            "an uploaded shapefile, so it is left alone. Use another name for the layer."
        )
    return backing
