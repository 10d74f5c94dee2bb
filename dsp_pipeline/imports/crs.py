"""Which SRID a layer's geometries are stored in."""

from contextlib import suppress
from dataclasses import dataclass

import pyproj

from dsp_pipeline.db.introspection import find_crs
from dsp_pipeline.db.postgres import Connection, value
from dsp_pipeline.db.sql import fragment
from dsp_pipeline.errors import ConfigError
from dsp_pipeline.imports.layer import ImportLayer

_WGS_84 = 4326


@dataclass(frozen=True)
class LayerCrs:
    srid: int
    #: This is the file's own CRS as WKT, if it has no SRID and the geometries must be transformed.
    transform_from: str | None = None


def crs_of(source: Connection, layer: ImportLayer, given: int | None) -> LayerCrs:
    """Chooses the layer's SRID.

    `given` serves only where the file has no CRS that the database knows.
    """
    origin = layer.origin
    own = None
    with suppress(pyproj.exceptions.CRSError):
        own = pyproj.CRS(layer.crs) if layer.crs else None
    # A CRS from an ESRI .prj would lose its code in this step, and never has a third axis.
    if own and len(own.axis_info) > 2:
        own = own.to_2d()
    if own and own.equals("OGC:CRS84"):
        own = pyproj.CRS(_WGS_84)
    west, south, east, north = layer.bounds or (0, 0, 0, 0)
    all_in_degrees = max(map(abs, (west, south, east, north))) <= 360
    problem = "has no CRS (a shapefile or a CSV file keeps it in a .prj file)"
    # GeoJSON with no CRS counts as WGS 84, whatever its numbers are.
    if own and own.is_geographic and not all_in_degrees:
        own, problem = None, "claims to be in degrees, but its coordinates are not"
    elif own and not (own.is_geographic or own.is_projected):
        problem = f"has a CRS, {own.name!r}, that is tied to no place on Earth"
        own = None
    if own and (srid := _srid_of(source, own)):
        return LayerCrs(srid)
    if given:
        named = find_crs(source, given)
        if named is None:
            raise ConfigError(f"{origin}: the database does not know EPSG:{given}. Correct --crs.")
        none_in_degrees = west > 360 or east < -360 or south > 90 or north < -90
        if own is None and named.in_degrees and none_in_degrees:
            raise ConfigError(
                f"--crs: EPSG:{given} is in degrees, but {origin} lies at {west:.0f}, {south:.0f}. "
                "Name the projected CRS that it was drawn in."
            )
        if own is None or own.is_geographic == named.in_degrees:
            return LayerCrs(given)
    if own:
        layer.progress.warn(
            f"{origin}: the database has no code for its CRS, {own.name!r}, so its coordinates "
            "are transformed to WGS 84."
        )
        return LayerCrs(_WGS_84, own.to_wkt())
    example = "EPSG:4674 for SIRGAS 2000" if all_in_degrees else "EPSG:31983 for UTM zone 23 south"
    raise ConfigError(f"{origin} {problem}. Name the CRS that it was drawn in, as --crs {example}.")


def _srid_of(source: Connection, crs: pyproj.CRS) -> int | None:
    query = "SELECT min(srid) FROM spatial_ref_sys WHERE auth_name = {} AND auth_srid::text = {}"
    for authority in "EPSG", "ESRI":
        code = crs.to_authority(authority)
        if code and (srid := value(source, fragment(query, *code))):
            return int(srid)
    return None
