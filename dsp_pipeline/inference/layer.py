"""Makes a shapefile a GeoServer layer of a given name."""

import zipfile
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import unquote

from dsp_pipeline.config.exporter import ExporterSettings
from dsp_pipeline.config.geoserver import check_name
from dsp_pipeline.errors import ConfigError, ServiceError
from dsp_pipeline.formats.shapefile import zip_files
from dsp_pipeline.services.geoserver import Backing, GeoServer
from dsp_pipeline.services.scratch import scratch

_REQUIRED, _OPTIONAL = (".shp", ".shx", ".dbf"), (".prj", ".cpg")


def register_shapefile(settings: ExporterSettings, shp: Path, layer: str) -> str:
    """Gives the layer's full name."""
    try:
        check_name(layer)
    except ValueError as error:
        raise ConfigError(f"--layer: {error}.") from None
    server = GeoServer(settings.geoserver, settings.geoserver.workspace)
    members = _members(shp)
    srs = _srs(members[".prj"]) if ".prj" in members else settings.converter.crs
    server.require_workspace()
    backing = _destination(server, layer, settings.geoserver.overwrite_existing)
    named = {backing.native_name + suffix: file for suffix, file in members.items()}
    with scratch(None) as folder:
        archive = shp.with_suffix(".zip")
        if not _is_zip_of(archive, named):
            archive = folder / "layer.zip"
            zip_files(named, archive)
        server.upload_shapefile(backing.store, archive)
    server.publish(layer, backing, srs)
    return f"{server.workspace}:{layer}"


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
    """An export's own zip need not be made a second time."""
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
            f"The layer {server.workspace}:{layer} exists and keeps its old data, since "
            "geoserver.overwrite-existing is false. Set it to true, or use another name."
        )
    backing = present or Backing(layer, layer)
    parameters = server.store_parameters(backing.store)
    uploaded = f"data/{server.workspace}/{backing.store}"
    # An upload would append to a database's table, and cut a folder's other layers off.
    if parameters is not None and uploaded not in unquote(parameters.get("url", "")):
        raise ServiceError(
            f"The store {backing.store!r} in {server.workspace} does not hold an uploaded "
            "shapefile, so it is left alone. Use another name for the layer."
        )
    return backing
