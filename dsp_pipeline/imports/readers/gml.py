"""Reads GML. GDAL is given only the geometries, as it would fetch what a schema imports."""

import json
import re
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from itertools import groupby, islice
from pathlib import Path
from typing import IO, Any
from xml.etree.ElementTree import Element, ParseError, parse, tostring

import pyogrio

from dsp_pipeline.errors import ConfigError, shorten
from dsp_pipeline.imports.datasets import Dataset
from dsp_pipeline.imports.layer import ImportLayer
from dsp_pipeline.imports.options import LAYER
from dsp_pipeline.imports.readers.pages import require_all_pages
from dsp_pipeline.imports.readers.xml import BATCH_FEATURES, local_name, parsing, stream, text_of
from dsp_pipeline.imports.spool import Feature, Spool
from dsp_pipeline.runtime.progress import Progress

GEOMETRY = "geometry"
_GML = "{http://www.opengis.net/gml"
_LINK = "{http://www.w3.org/1999/xlink}href"
_MEMBERS = ("featureMember", "featureMembers", "member")
_ZONED_DATE = re.compile(r"\d{4}-\d\d-\d\d(Z|[-+]\d\d:\d\d)")
_TYPES = dict.fromkeys(("int", "integer", "long", "short", "byte"), "bigint")
_TYPES |= dict.fromkeys(("double", "float", "decimal"), "double precision")
_TYPES |= {"boolean": "boolean", "date": "date"}
#: It maps each column to PostgreSQL's type, to GEOMETRY, or to None if the values must show it.
Declared = dict[str, str | None]


def read_schema(file: IO[bytes]) -> dict[str, Declared]:
    """Returns the declared columns of each feature type."""
    root = parse(file).getroot()
    named = {it.get("name"): it for it in root.iterfind("{*}complexType")}
    return {
        it.get("name", ""): {
            field.get("name", ""): _declared_type(field)
            for field in named.get(it.get("type", "").rpartition(":")[2], it).iterfind(
                ".//{*}element[@name]"
            )
        }
        for it in root.iterfind("{*}element")
    }


def _declared_type(field: Element) -> str | None:
    restriction = field.find(".//{*}restriction")
    written = field.get("type") or ("" if restriction is None else restriction.get("base", ""))
    prefix, _, name = written.rpartition(":")
    if prefix.startswith("gml") and name.endswith("PropertyType"):
        return GEOMETRY
    return None if name == "dateTime" else _TYPES.get(name, "text")


def attributes_of(declared: Declared) -> Declared:
    return {name: type for name, type in declared.items() if type != GEOMETRY}


class GmlReader:
    def __init__(self, schema: dict[str, Declared], folder: Path, is_urn_order: bool) -> None:
        """With `is_urn_order`, a CRS that is written `EPSG:n` has EPSG's order of axes too."""
        self._path = Path(tempfile.mkdtemp(dir=folder), "geometries.gml")
        self._options = {"WRITE_GFS": "NO", "CONSIDER_EPSG_AS_URN": "YES" if is_urn_order else "NO"}
        #: It holds each feature type's geometry properties. The first is the one that is read.
        self._geometries = {
            kind: [name for name, type in columns.items() if type == GEOMETRY]
            for kind, columns in schema.items()
        }
        #: It holds each feature type's CRS, once a geometry has been read.
        self.crs: dict[str, str | None] = {}
        #: These are the attributes of the last collection's root element.
        self.attributes: dict[str, str] = {}

    def features(self, file: IO[bytes]) -> Iterator[tuple[str, Feature]]:
        """Yields each feature with its type's name, and raises ParseError for a broken file."""
        inherited: dict[str, str] = {}

        def is_wanted(path: list[Element]) -> bool:
            return len(path) == 3 and local_name(path[1]) in (*_MEMBERS, "boundedBy")

        def members() -> Iterator[Element]:
            for root, parent, element in stream(file, is_wanted):
                self.attributes = root.attrib
                if local_name(parent) == "boundedBy":
                    inherited.update((k, v) for k, v in element.items() if k.startswith("srs"))
                else:
                    yield element

        for kind, run in groupby(members(), local_name):
            while batch := list(islice(run, BATCH_FEATURES)):
                yield from ((kind, it) for it in self._read(kind, batch, inherited))

    def _read(
        self, kind: str, batch: list[Element], inherited: dict[str, str]
    ) -> Iterator[Feature]:
        read = list(map(_properties, batch))
        names = self._geometries.setdefault(kind, [])
        names += dict.fromkeys(name for _, its in read for name in its if name not in names)
        drawn = [its.get(names[0]) if names else None for _, its in read]
        by_crs = groupby((it for it in drawn if it is not None), _crs_name)
        shapes = (it for _, run in by_crs for it in self._shapes(kind, list(run), inherited))
        for element, (values, _), geometry in zip(batch, read, drawn, strict=True):
            id = next((v for k, v in element.items() if k.endswith(("}id", "fid"))), None)
            shape = None if geometry is None else next(shapes, None)
            if geometry is not None and not shape:
                raise ParseError(f"the geometry of feature {id or ''} is not valid GML")
            yield Feature(values, shape.hex() if shape else None, id)

    def _shapes(self, kind: str, geometries: list[Element], inherited: dict[str, str]) -> list[Any]:
        """Has GDAL turn the geometries into WKB, through a file that has nothing else in it."""
        with self._path.open("wb") as file:
            file.write(b'<FeatureCollection xmlns:gml="http://www.opengis.net/gml">')
            for geometry in geometries:
                geometry.attrib = inherited | geometry.attrib
                file.write(
                    b"<gml:featureMember><f><g>%s</g></f></gml:featureMember>" % tostring(geometry)
                )
            file.write(b"</FeatureCollection>")
        described, table = pyogrio.read_arrow(self._path, columns=[], **self._options)
        known = self.crs.get(kind)
        own = described["crs"]
        if known and own not in (None, known):
            raise ConfigError(
                f"{kind} has geometries in {shorten(known, 60)} and in {shorten(own, 60)}. Export "
                "them all in one CRS."
            )
        self.crs[kind] = known or own
        return list(table.columns[-1].to_pylist()) if table.num_columns else []

    def finish(self, kind: str, spool: Spool, origin: str, progress: Progress) -> None:
        """Drops the geometries from the attributes, and warns if there are several.

        An empty geometry has looked like an attribute with no value.
        """
        names = self._geometries.get(kind, [])
        for name in names:
            spool.types.pop(name, None)
        if names[1:]:
            progress.warn(
                f"{origin}: the geometry is {names[0]}. Left out: {', '.join(names[1:])}."
            )


def _crs_name(geometry: Element) -> str | None:
    return next(filter(None, (it.get("srsName") for it in geometry.iter())), None)


def _value(element: Element) -> str | None:
    """Returns an element's value. Several values within it become JSON, with their names."""
    leaves = [it for it in element.iterfind(".//*") if not len(it)]
    if len(leaves) < 2 or any((it.tail or "").strip() for it in element):
        return text_of(element) or element.get(_LINK)
    return json.dumps(_nested(element), ensure_ascii=False)


def _nested(element: Element) -> object:
    if not len(element):
        return element.text or element.get(_LINK)
    by_name = defaultdict(list)
    for child in element:
        by_name[local_name(child)].append(_nested(child))
    return {name: its if its[1:] else its[0] for name, its in by_name.items()}


def _properties(feature: Element) -> tuple[dict[str, str | None], dict[str, Element]]:
    """Returns a feature's values and its geometries, each by name."""
    values = dict[str, str | None]()
    geometries = dict[str, Element]()
    for child in feature:
        name = local_name(child)
        inner = [it for it in child.iterfind(".//*") if it.tag.startswith(_GML)]
        if name == "boundedBy":
            continue
        if any(local_name(it) in ("pos", "posList", "coordinates", "coord") for it in inner):
            geometries.setdefault(name, inner[0])
        elif (text := _value(child)) and values.get(name):
            values[name] = f"{values[name]}, {text}"
        else:
            # A date may come with a zone, as 2021-03-15Z.
            plain = text[:10] if text and _ZONED_DATE.fullmatch(text) else text
            values[name] = plain or values.get(name)
    return values, geometries


def find_layers(
    dataset: Dataset, _: str | None, folder: Path, progress: Progress
) -> dict[str, Callable[[], ImportLayer]]:
    origin = dataset.file.origin
    schema = dict[str, Declared]()
    spools = dict[str, Spool]()
    with parsing(origin):
        if xsd := dataset.parts.get(".xsd"):
            with xsd.open() as content:
                schema = read_schema(content)
        reader = GmlReader(schema, folder, is_urn_order=False)
        with dataset.file.open() as content:
            for kind, feature in reader.features(content):
                if kind not in spools:
                    spools[kind] = Spool(folder, attributes_of(schema.get(kind, {})), is_text=True)
                spools[kind].add(feature)
    if (matched := reader.attributes.get("numberMatched", "")).isdigit():
        require_all_pages(origin, int(matched) > sum(it.count for it in spools.values()))
    for kind, spool in spools.items():
        reader.finish(kind, spool, origin, progress)
        if kind not in reader.crs:
            progress.warn(f"{origin}: {kind} has no geometries, and is passed over.")
    return {
        kind: partial(
            spools[kind].layer,
            name=kind,
            origin=origin + LAYER + kind,
            progress=progress,
            crs=crs,
            dataset=dataset,
        )
        for kind, crs in reader.crs.items()
    }
