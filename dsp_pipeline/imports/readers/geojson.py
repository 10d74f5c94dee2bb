"""Counts what GDAL alters or drops, unsaid, when it reads GeoJSON."""

from codecs import BOM_UTF8
from collections import Counter
from decimal import Decimal
from typing import Any

import ijson

from dsp_pipeline.imports.folders_and_zips import File
from dsp_pipeline.imports.stored_values import needs_numeric

#: A position lies within this many lists, by the geometry's type.
_DEPTHS = {"Point": 0, "MultiPoint": 1, "LineString": 1}
_DEPTHS |= {"MultiLineString": 2, "Polygon": 2, "MultiPolygon": 3}
_BAD_POSITION = "geometry have a bad position in a ring or a part"
_ALTERED = "have too many digits, a NUL, or another type than the rest"
LOST_IDS = "the features' id are lost. Put them in a property"


def count_losses(file: File, types: dict[str, str]) -> tuple[int, Counter[str]]:
    """Returns the number of features, and how many values suffer each kind of loss."""
    losses = Counter[str]()
    numbers = set[int]()
    features = 0
    with file.open() as content:
        if file.start(len(BOM_UTF8)) == BOM_UTF8:
            content.read(len(BOM_UTF8))
        for features, feature in enumerate(ijson.items(content, "features.item"), 1):  # noqa: B007
            if not isinstance(feature, dict):
                continue
            losses[_BAD_POSITION] += not _is_intact(feature.get("geometry"))
            id = feature.get("id")
            given = feature.get("properties")
            properties = given if isinstance(given, dict) else {}
            for name, value in properties.items():
                losses[f"{name} {_ALTERED}"] += _is_altered(value, types.get(name, "text"))
            if isinstance(id, int) and id not in numbers:
                numbers.add(id)
            elif id is not None and ("id" not in types or properties.get("id", id) != id):
                losses[LOST_IDS] += 1
    return features, +losses


def _is_intact(geometry: Any) -> bool:
    if not isinstance(geometry, dict):
        return True
    if (depth := _DEPTHS.get(str(geometry.get("type")))) is not None and "coordinates" in geometry:
        return _are_positions(geometry["coordinates"], depth)
    return all(map(_is_intact, geometry.get("geometries") or ()))


def _are_positions(items: Any, depth: int) -> bool:
    if depth and isinstance(items, list):
        return all(_are_positions(item, depth - 1) for item in items)
    return isinstance(items, list) and len(items) != 1 and {*map(type, items)} <= {int, Decimal}


def _is_altered(value: Any, type: str | None) -> bool:
    """Tells whether GDAL alters the value.

    Inside a list or an object, a value has no column's type to fit.
    """
    if isinstance(value, dict | list):
        items = value.values() if isinstance(value, dict) else value
        return any(_is_altered(item, None) for item in items)
    if value is None or type == "jsonb":
        return value is not None
    if isinstance(value, str):
        return "\0" in value
    if isinstance(value, bool):
        return type in ("bigint", "double precision")
    if isinstance(value, Decimal) and type == "text":
        return f"{float(value):.17g}" != str(value)
    is_whole = isinstance(value, int) and type != "double precision"
    return needs_numeric(str(value), "bigint" if is_whole else "double precision")
