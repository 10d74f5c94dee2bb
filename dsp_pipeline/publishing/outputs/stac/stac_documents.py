"""STAC: a collection for each theme, and in it a catalog for each state, with an item per place."""

import json
import re
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any

import pystac
from pyproj import CRS
from pystac.extensions.file import FileExtension
from pystac.extensions.projection import ProjectionExtension
from pystac.extensions.table import TableExtension

from dsp_pipeline.formats import FORMATS
from dsp_pipeline.publishing.outputs import catalogue_keys as keys
from dsp_pipeline.publishing.outputs.site.rendering import Site, markdown_text
from dsp_pipeline.publishing.outputs.stac import boxes
from dsp_pipeline.publishing.places import DATASET, DataFile, Holding, Place

_PROFILE = "https://schemas.portolan-sdi.org/portolan/v0.2.0/schema.json"
_PARTITIONS = "https://schemas.portolan-sdi.org/incubating/partition/v1.0.0/schema.json"
#: How a multihash begins that is a SHA-256.
_SHA256 = "1220"
#: The key and the title of each document that another links to.
Titled = Sequence[tuple[str, str]]


def root_catalog(site: Site, collections: Titled) -> bytes:
    catalog = pystac.Catalog("registry", site.texts["stac"]["root"], site.title)
    return _written(site, catalog, keys.CATALOG, None, children=collections)


def collection(
    site: Site,
    theme: str,
    holdings: Sequence[Holding],
    states: Titled,
    partitions: int,
    picture: tuple[int, str],
) -> bytes:
    """`picture` is the size and the checksum of its thumbnail."""
    key, publisher = keys.collection(theme), site.publisher
    latest = max((it.data_date for it in holdings if it.data_date), default=None)
    interval = [None, datetime.fromisoformat(f"{latest}T23:59:59Z") if latest else None]
    made = pystac.Collection(
        theme,
        site.texts["stac"]["collection"].format(theme=markdown_text(site.theme_name(theme))),
        pystac.Extent(
            pystac.SpatialExtent([boxes.in_degrees(holdings) or boxes.WORLD]),
            pystac.TemporalExtent([interval]),
        ),
        site.theme_name(theme),
        license=publisher.spdx_licence or "other",
        providers=_providers(site),
    )
    described = TableExtension.ext(made, add_if_missing=True)
    described.properties["table:columns"] = _columns(site, theme, has_level_3=True)
    described.primary_geometry = "geometry"
    described.row_count = sum(holding.rows for holding in holdings)
    if partitions:
        made.stac_extensions.append(_PARTITIONS)
        made.extra_fields |= {
            "partition:scheme": "hive",
            "partition:strategy": "attribute",
            "partition:keys": [{"name": "level_2", "type": "string"}],
            "partition:file_count": partitions,
            "partition:glob": f"../../dataset/{theme}/level_2=*/*.parquet",
        }
    made.stac_extensions.append(FileExtension.get_schema_uri())
    thumbnail = pystac.Asset("./thumbnail.png", None, None, "image/png", ["thumbnail"])
    thumbnail.extra_fields = {"file:size": picture[0], "file:checksum": _SHA256 + picture[1]}
    made.add_asset("thumbnail", thumbnail)
    terms = []
    if publisher.terms and not publisher.spdx_licence:
        # Terms that have neither an identifier nor an address are quoted in the README.
        address = publisher.licence_url or "./README.md"
        terms.append(pystac.Link("license", address, title=publisher.terms))
    return _written(site, made, key, keys.CATALOG, children=states, more=terms)


def _columns(site: Site, theme: str, has_level_3: bool) -> list[dict[str, str]]:
    """Uses their names in GeoParquet, as each format has its own for the geometry."""
    return [
        {field: it for field, it in column._asdict().items() if it}
        for column in site.parquet_columns(theme, has_level_3)
    ]


def _providers(site: Site) -> list[pystac.Provider] | None:
    publisher, roles = site.publisher, pystac.ProviderRole
    if not publisher.name:
        return None
    provider = pystac.Provider(publisher.name, url=publisher.contact_url)
    provider.roles = [roles.PRODUCER, roles.HOST]
    if publisher.terms:
        provider.roles.insert(1, roles.LICENSOR)
    provider.extra_fields = {"email": publisher.email} if publisher.email else {}
    return [provider]


def state_catalog(site: Site, theme: str, state: str, title: str, items: Titled) -> bytes:
    names = {"theme": markdown_text(site.theme_name(theme)), "state": markdown_text(title)}
    description = site.texts["stac"]["state"].format(**names)
    catalog = pystac.Catalog(f"{theme}-{keys.safe_name(state)}", description, title)
    key = keys.state_catalog(theme, state)
    return _written(site, catalog, key, keys.collection(theme), items=items)


def item(
    site: Site, state: str, place: Place, files: Sequence[DataFile], holdings: Sequence[Holding]
) -> bytes:
    """Takes the files and the holdings of one theme."""
    theme, box = files[0].theme, boxes.in_degrees(files)
    if box and boxes.width(box) > 180:
        # A file's extent runs from its least to its greatest longitude, even across 180°.
        box = boxes.in_degrees(holdings) or box
    key = keys.item(theme, state, *place.owner)
    made = pystac.Item(
        f"level-{place.level}-{keys.safe_name(place.id)}",
        boxes.geometry(box) if box else None,
        box,
        max(file.data_date or file.generated_at for file in files),
        {
            "title": f"{place.name}: {site.theme_name(theme)}",
            "table:columns": _columns(site, theme, has_level_3=False),
            "updated": pystac.utils.datetime_to_str(max(file.generated_at for file in files)),
        },
        stac_extensions=[
            it.get_schema_uri() for it in (FileExtension, ProjectionExtension, TableExtension)
        ],
        collection=theme,
    )
    for file in files:
        made.add_asset(file.format, _asset(site, key, file))
    links = [
        _link(key, "collection", keys.collection(theme), site.theme_name(theme)),
        _link(key, "alternate", keys.page(*place.owner), place.name, "text/html"),
    ]
    return _written(site, made, key, keys.state_catalog(theme, state), more=links)


def _asset(site: Site, origin: str, file: DataFile) -> pystac.Asset:
    format = FORMATS["parquet" if file.format == DATASET else file.format]
    has_code = re.fullmatch(r"\w+:\w+", file.crs or "")
    fields: dict[str, Any] = {
        "file:size": file.bytes,
        "file:checksum": _SHA256 + file.sha256,
        "table:row_count": file.rows,
        "proj:code": file.crs if has_code else None,
    }
    if file.crs and not has_code:
        fields["proj:wkt2"] = CRS(file.crs).to_wkt()
    if file.extent:
        fields["proj:bbox"] = file.extent
    title = site.texts["format"].get(file.format, file.format)
    media_type = format.content_type.partition(";")[0]
    return pystac.Asset(keys.link(origin, file.key), title, None, media_type, ["data"], fields)


def _link(
    origin: str, rel: str, key: str, title: str | None = None, type: str = "application/json"
) -> pystac.Link:
    return pystac.Link(rel, keys.link(origin, key), type, title)


def _written(
    site: Site,
    document: pystac.STACObject,
    key: str,
    parent: str | None,
    children: Titled = (),
    items: Titled = (),
    more: Iterable[pystac.Link] = (),
) -> bytes:
    """Links are set by hand, as pystac would need the whole tree in memory to work them out."""
    document.clear_links()
    document.add_link(_link(key, "root", keys.CATALOG, site.title))
    if parent:
        document.add_link(_link(key, "parent", parent))
    document.add_links([_link(key, "child", *child) for child in children])
    document.add_links([_link(key, "item", *item, "application/geo+json") for item in items])
    document.add_links(list(more))
    if isinstance(document, pystac.Catalog):
        for rel, name in ("describedby", "README.md"), ("agents", "AGENTS.md"):
            document.add_link(_link(key, rel, keys.beside(key, name), type="text/markdown"))
        publisher = site.publisher
        # The Portolan profile asks for these three, and is not claimed without them.
        if publisher.name and publisher.terms and (publisher.email or publisher.contact_url):
            document.stac_extensions.append(_PROFILE)
    fields = document.to_dict(include_self_link=False, transform_hrefs=False)
    return json.dumps(fields, ensure_ascii=False).encode() + b"\n"
