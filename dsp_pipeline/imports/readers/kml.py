"""Reads KML. GDAL's driver would hold the whole file in memory, and follow its links."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

import shapely

from dsp_pipeline.errors import ConfigError
from dsp_pipeline.imports.datasets import Dataset
from dsp_pipeline.imports.layer import ImportLayer
from dsp_pipeline.imports.options import LAYER
from dsp_pipeline.imports.readers.xml import local_name, parsing, stream, text_of
from dsp_pipeline.imports.spool import Feature, Spool
from dsp_pipeline.runtime.progress import Progress

_TYPES = dict.fromkeys(("int", "uint", "short", "ushort"), "bigint")
_TYPES |= {"float": "double precision", "double": "double precision", "bool": "boolean"}
_SEVERAL = {"Point": shapely.MultiPoint, "LineString": shapely.MultiLineString}
_SEVERAL |= {"Polygon": shapely.MultiPolygon}
_WANTED = ("Schema", "Placemark", "NetworkLink")


def find_layers(
    dataset: Dataset, _: str | None, folder: Path, progress: Progress
) -> dict[str, Callable[[], ImportLayer]]:
    """Returns an opener for each layer. A file is one layer, unless it has several schemas."""
    origin = dataset.file.origin
    schemas = {}
    spools = dict[str, Spool]()
    with parsing(origin), dataset.file.open() as content:
        wanted = stream(content, lambda path: local_name(path[-1]) in _WANTED)
        for element in (path[-1] for path in wanted):
            if local_name(element) == "Schema":
                schemas[element.get("id", "")] = element.get("name"), _fields(element)
            elif local_name(element) == "NetworkLink":
                progress.warn(f"{origin} links to other files or addresses, which are not read.")
            else:
                data = element.find("{*}ExtendedData/{*}SchemaData")
                id = "" if data is None else data.get("schemaUrl", "").rpartition("#")[2]
                name, declared = schemas.get(id, (None, {}))
                if (name := name or dataset.stem) not in spools:
                    spools[name] = Spool(folder, declared, is_text=True)
                spools[name].add(_feature(element, origin))
    if len(spools) == 1 and len(schemas) < 2:
        spools = {dataset.stem: spools.popitem()[1]}
    return {
        name: partial(
            spool.layer,
            name=name,
            origin=origin + LAYER + name,
            progress=progress,
            crs="EPSG:4326",
            dataset=dataset,
        )
        for name, spool in spools.items()
    }


def _fields(schema: Element) -> dict[str, str | None]:
    fields = schema.iterfind("{*}SimpleField")
    return {
        it.get("name", ""): _TYPES.get(it.get("type", "").removeprefix("xsd:"), "text")
        for it in fields
    }


def _feature(placemark: Element, origin: str) -> Feature:
    own = (placemark.find(f"{{*}}{name}") for name in ("name", "description"))
    values = {local_name(it): text_of(it) for it in own if it is not None}
    for data in placemark.iterfind(".//{*}Data"):
        values[data.get("name", "")] = text_of(data.find("{*}value"))
    for data in placemark.iterfind(".//{*}SimpleData"):
        values[data.get("name", "")] = text_of(data)
    try:
        shape = _geometry(placemark)
    except (ValueError, IndexError, shapely.errors.GEOSException) as error:
        named = next(filter(None, values.values()), "")
        raise ConfigError(
            f"{origin}: the placemark {named[:60]!r} has bad coordinates ({error}). Mend it."
        ) from None
    return Feature(values, shape.wkb_hex if shape else None)


def _geometry(placemark: Element) -> Any:
    def rings(polygon: Element, side: str) -> list[Any]:
        return [_points(it) for it in polygon.iterfind(f"{{*}}{side}BoundaryIs/{{*}}LinearRing")]

    parts = [shapely.Point(_points(it)[0]) for it in placemark.iterfind(".//{*}Point")]
    parts += [shapely.LineString(_points(it)) for it in placemark.iterfind(".//{*}LineString")]
    parts += [shapely.Polygon(_points(it)) for it in placemark.iterfind("{*}LinearRing")]
    parts += [
        shapely.Polygon(rings(it, "outer")[0], rings(it, "inner"))
        for it in placemark.iterfind(".//{*}Polygon")
    ]
    if not parts:
        return None
    kinds = {part.geom_type for part in parts}
    shape = parts[0]
    if placemark.find("{*}MultiGeometry") is not None:
        shape = (_SEVERAL[kinds.pop()] if len(kinds) == 1 else shapely.GeometryCollection)(parts)
    # Google Earth gives every point a height, which is 0 unless it means something.
    has_heights = shapely.get_coordinates(shape, include_z=True)[:, 2].any()
    return shape if has_heights else shapely.force_2d(shape)


def _points(element: Element) -> list[list[float]]:
    text = re.sub(r"\s*,\s*", ",", element.findtext("{*}coordinates", ""))
    return [[*map(float, point.split(",")), 0][:3] for point in text.split()]
