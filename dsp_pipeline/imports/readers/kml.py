"""Reads KML. GDAL is given only the geometries, as it drops values that no schema declares."""

import re
from collections.abc import Callable, Iterator
from copy import copy
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO
from xml.etree.ElementTree import Element, SubElement, tostring

import pyogrio
import shapely
from numpy import nan_to_num

from dsp_pipeline.errors import ConfigError
from dsp_pipeline.imports.datasets import Dataset
from dsp_pipeline.imports.layer import ImportLayer
from dsp_pipeline.imports.options import LAYER
from dsp_pipeline.imports.readers.xml import BATCH_FEATURES, local_name, parsing, stream, text_of
from dsp_pipeline.imports.spool import Feature, Spool
from dsp_pipeline.runtime.progress import Progress

_TYPES = dict.fromkeys(("int", "uint", "short", "ushort"), "bigint")
_TYPES |= {"float": "double precision", "double": "double precision", "bool": "boolean"}
_GEOMETRIES = ("Point", "LineString", "Polygon", "MultiGeometry")
#: These are the path of a placemark's folder and the name of its schema. Either may be empty.
Group = tuple[str, str]


class KmlContents:
    """Walks through a file, and notes its folders and schemas on the way."""

    def __init__(self) -> None:
        self.folders: dict[Element, str] = {}
        #: It holds the columns that each schema declares, by the schema's name.
        self.schemas: dict[str, dict[str, str | None]] = {}
        self.has_links = False

    def placemarks(self, file: IO[bytes]) -> Iterator[tuple[Group, Element]]:
        schema_names = {}
        for *parents, element in stream(file, _is_wanted):
            if local_name(element) == "name":
                self.folders[parents[-1]] = (element.text or "").strip()
            elif local_name(element) == "Schema":
                name = schema_names[element.get("id")] = element.get("name", "")
                self.schemas[name] = {
                    it.get("name", ""): _TYPES.get(it.get("type", "").removeprefix("xsd:"), "text")
                    for it in element.iterfind("{*}SimpleField")
                }
            elif local_name(element) == "NetworkLink":
                self.has_links = True
            else:
                folder = " ".join(self.folders[it] for it in parents if it in self.folders)
                data = element.find("{*}ExtendedData/{*}SchemaData")
                id = "" if data is None else data.get("schemaUrl", "").rpartition("#")[2]
                yield (folder, schema_names.get(id, "")), element

    def layer_name(self, group: Group, groups: list[Group]) -> str:
        """Returns what tells a group from the others, which is nothing if a file is one layer."""
        folder, schema = group
        if len({folder for folder, _ in groups}) > 1:
            has_several_schemas = sum(it == folder for it, _ in groups) > 1
            return f"{folder} {schema}".strip() if has_several_schemas else folder
        return schema if len(groups) > 1 or len(self.schemas) > 1 else ""


def _is_wanted(path: list[Element]) -> bool:
    if local_name(path[-1]) == "name":
        # The outermost container stands for the file itself.
        return len(path) > 3 and local_name(path[-2]) in ("Folder", "Document")
    return local_name(path[-1]) in ("Schema", "Placemark", "NetworkLink")


def find_layers(
    dataset: Dataset, _: str | None, folder: Path, progress: Progress
) -> dict[str, Callable[[], ImportLayer]]:
    """Returns an opener for each layer. Each folder is one, and so is each schema within it."""
    origin = dataset.file.origin
    contents = KmlContents()
    spools = dict[Group, Spool]()
    with parsing(origin), dataset.file.open() as content:
        placemarks = contents.placemarks(content)
        while batch := list(islice(placemarks, BATCH_FEATURES)):
            shapes = _shapes([it for _, it in batch], folder / "geometries.kml", origin)
            for (group, placemark), shape in zip(batch, shapes, strict=True):
                if group not in spools:
                    spools[group] = Spool(folder, contents.schemas.get(group[1], {}), is_text=True)
                spools[group].add(Feature(_values(placemark), shape))
    if contents.has_links:
        progress.warn(f"{origin} links to other files or addresses, which are not read.")
    named = {contents.layer_name(it, list(spools)) or dataset.stem: spools[it] for it in spools}
    if len(named) < len(spools):
        raise ConfigError(f"{origin} has two layers of one name. Rename the file or a folder.")
    described = {"progress": progress, "crs": "EPSG:4326", "dataset": dataset}
    return {
        name: partial(spool.layer, name=name, origin=origin + LAYER + name, **described)
        for name, spool in named.items()
    }


def _values(placemark: Element) -> dict[str, str | None]:
    own = (placemark.find(f"{{*}}{name}") for name in ("name", "description"))
    values = {local_name(it): text_of(it) for it in own if it is not None}
    for data in placemark.iterfind(".//{*}Data"):
        values[data.get("name", "")] = text_of(data.find("{*}value"))
    for data in placemark.iterfind(".//{*}SimpleData"):
        values[data.get("name", "")] = text_of(data)
    return values


def _shapes(placemarks: list[Element], path: Path, origin: str) -> Iterator[str | None]:
    """Has GDAL turn the geometries into WKB, and raises unless each has all its points."""
    document = Element("Document")
    for placemark in placemarks:
        SubElement(document, "Placemark").extend(_geometries(placemark))
    path.write_bytes(b"<kml>%s</kml>" % tostring(document))
    read = pyogrio.read_arrow(path, columns=[])[1].columns[-1].to_pylist()
    for placemark, shape in zip(placemarks, shapely.from_wkb(read, on_invalid="fix"), strict=True):
        try:
            if _points(placemark) != set(map(tuple, shapely.get_coordinates(shape).tolist())):
                raise ValueError(
                    "it has two outer rings, too few points or parts with no MultiGeometry"
                )
        except ValueError as error:
            named = next(filter(None, _values(placemark).values()), "")
            raise ConfigError(
                f"{origin}: the placemark {named[:60]!r} cannot be read exactly: {error}. Mend it."
            ) from None
        # Google Earth gives every point a height, which is 0 unless it means something.
        has_heights = nan_to_num(shapely.get_coordinates(shape, include_z=True)[:, 2]).any()
        yield shapely.to_wkb(shape or None, hex=True, output_dimension=3 if has_heights else 2)


def _geometries(placemark: Element) -> list[Element]:
    """Returns a placemark's geometries, with each ring in the only place where GDAL reads it."""
    for element in placemark.iter():
        element.tag = local_name(element)
    for polygon in placemark.findall(".//Polygon"):
        holes = polygon.findall("innerBoundaryIs/LinearRing")
        polygon[:] = polygon.findall("outerBoundaryIs")
        for hole in holes:
            SubElement(polygon, "innerBoundaryIs").append(hole)
    for ring in placemark.findall("LinearRing") + placemark.findall(".//MultiGeometry/LinearRing"):
        outline = copy(ring)
        ring.clear()
        ring.tag = "Polygon"
        SubElement(ring, "outerBoundaryIs").append(outline)
    return [it for it in placemark if it.tag in _GEOMETRIES]


def _points(placemark: Element) -> set[tuple[float, ...]]:
    """Returns the longitude and latitude of each point that the placemark lists."""
    if any(it.tag in ("Track", "Model") for it in placemark.iter()):
        raise ValueError("it is a track or a model, and no point, line or polygon")
    listed = " ".join(it.text or "" for it in placemark.iter("coordinates"))
    points = set()
    for point in re.sub(r"\s*,\s*", ",", listed).split():
        numbers = tuple(map(float, point.split(",")))
        if len(numbers) not in (2, 3):
            raise ValueError(f"{point[:60]!r} is not one point. Spaces must separate the points")
        points.add(numbers[:2])
    return points
