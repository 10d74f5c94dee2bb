"""GeoJSON as the EU's deforestation system takes it: six decimals, valid, and without holes."""

import json
from collections.abc import Iterator
from pathlib import Path

import shapely
from pyproj import Geod

from dsp_pipeline.db.sql import column_list, fragment
from dsp_pipeline.formats import arrow, geojson
from dsp_pipeline.formats.extract import Extract, Written

_DECIMALS = 6
_GRID = 10**-_DECIMALS
_WGS_84 = Geod(ellps="WGS84")


def write_eudr(extract: Extract, path: Path) -> Written:
    """Writes a feature for each row, or several with the same name if it had to be cut."""
    layer, written = extract.layer, Written()
    place = fragment("concat_ws('.', {})", column_list(layer.key))
    surface = fragment("ST_AsBinary(dsp_pipeline.lonlat_surface({}))", layer.geometry)
    cut = too_small = 0
    with geojson.collection(path) as append:
        for batch in extract.snapshot.arrow(extract.select([place, surface])):
            for name, wkb in zip(*(column.to_pylist() for column in batch.columns), strict=True):
                shapes = list(accepted_shapes(shapely.from_wkb(wkb))) if wkb else []
                written.rows += append([memoryview(_feature(name, it)) for it in shapes])
                cut += len(shapes) > 1
                too_small += not shapes
            extract.on_rows(len(batch))
    if cut:
        written.notes.append(arrow.counted("cut through its holes into several features", cut))
    if too_small:
        written.notes.append(arrow.counted("no area at six decimals, left out", too_small))
    return written


def accepted_shapes(surface: shapely.Geometry) -> Iterator[shapely.Geometry]:
    """Yields a valid surface as it is once rounded, or else its parts, cut so as to have no hole.

    Such parts share edges, so they cannot be one multipolygon.
    """
    rounded = shapely.set_precision(surface, _GRID)
    polygons = _polygons(rounded)
    if any(polygon.interiors for polygon in polygons):
        for polygon in polygons:
            yield from _without_holes(polygon)
    elif polygons:
        yield polygons[0] if len(polygons) == 1 else rounded


def _polygons(shape: shapely.Geometry) -> list[shapely.Polygon]:
    return [part for part in shapely.get_parts(shape) if part.area]


def _without_holes(polygon: shapely.Polygon) -> Iterator[shapely.Polygon]:
    # No line of the grid runs through a hole that is only one step wide and high. It is filled.
    holes = [ring for ring in polygon.interiors if max(_size(ring)) > 1.5 * _GRID]
    polygon = shapely.Polygon(polygon.exterior, holes)
    if not holes:
        yield polygon
        return
    west, south, east, north = shapely.box(*polygon.bounds).buffer(1).bounds
    hole = holes[len(holes) // 2]
    x, y = (round(it, _DECIMALS) for it in hole.envelope.centroid.coords[0])
    width, height = _size(hole)
    sides = [(west, south, x, north), (x, south, east, north)]
    if height > width:
        sides = [(west, south, east, y), (west, y, east, north)]
    for side in sides:
        for part in _polygons(shapely.intersection(polygon, shapely.box(*side), grid_size=_GRID)):
            yield from _without_holes(part)


def _size(ring: shapely.LinearRing) -> tuple[float, float]:
    west, south, east, north = ring.bounds
    return east - west, north - south


def _feature(name: str, shape: shapely.Geometry) -> bytes:
    shape = shapely.transform(shapely.orient_polygons(shape), lambda it: it.round(_DECIMALS))
    hectares = round(_WGS_84.geometry_area_perimeter(shape)[0] / 10_000, 4)
    feature = {
        "type": "Feature",
        "properties": {"ProductionPlace": name, "Area": hectares},
        "geometry": shape.__geo_interface__,
    }
    return f"{json.dumps(feature, ensure_ascii=False, separators=(',', ':'))}\n".encode()
