"""Bounding boxes in degrees. As in GeoJSON, one that crosses 180° begins east of its end."""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

from pyproj import Transformer

from dsp_pipeline.publishing.places import DataFile, Holding

WORLD = [-180.0, -90.0, 180.0, 90.0]


@cache
def _to_degrees(crs: str) -> Transformer:
    return Transformer.from_crs(crs, "EPSG:4326", always_xy=True)


def in_degrees(held: Iterable[DataFile | Holding]) -> list[float] | None:
    boxes = []
    for crs, extent in {(it.crs, tuple(it.extent)) for it in held if it.crs and it.extent}:
        west, south, east, north = extent
        boxes.append(_to_degrees(crs).transform_bounds(west, south, east, north))
    return union(boxes)


def union(boxes: Sequence[Sequence[float]]) -> list[float] | None:
    """Gives the narrowest box around all. It leaves out the widest gap between their longitudes."""
    if not boxes:
        return None
    spans = []
    for west, _, east, _ in boxes:
        if east > 180:
            east -= 360
        if west <= east:
            spans.append((west, east))
        else:
            spans += [(west, 180.0), (-180.0, east)]
    spans.sort()
    west, east = spans[0][0], max(end for _, end in spans)
    widest_gap, reached = 360 - (east - west), spans[0][1]
    for start, end in spans:
        if start - reached > widest_gap:
            widest_gap, west, east = start - reached, start, reached
        reached = max(reached, end)
    south, north = min(box[1] for box in boxes), max(box[3] for box in boxes)
    return [max(west, -180.0), max(south, -90.0), min(east, 180.0), min(north, 90.0)]


def width(box: Sequence[float]) -> float:
    west, _, east, _ = box
    return east - west if west <= east else east - west + 360


def geometry(box: Sequence[float]) -> dict[str, Any]:
    """GeoJSON has a shape that crosses 180° cut in two."""
    west, south, east, north = box

    def polygon(left: float, right: float) -> list[list[list[float]]]:
        return [[[left, south], [right, south], [right, north], [left, north], [left, south]]]

    if west <= east:
        return {"type": "Polygon", "coordinates": polygon(west, east)}
    return {"type": "MultiPolygon", "coordinates": [polygon(west, 180.0), polygon(-180.0, east)]}
