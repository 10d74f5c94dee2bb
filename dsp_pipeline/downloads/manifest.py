"""manifest.json: every published file, so that a mirror can fetch only what changed."""

import json
from pathlib import Path
from typing import IO, Any

from dsp_pipeline.downloads.offers import Offer, known_formats
from dsp_pipeline.downloads.site import Site
from dsp_pipeline.formats.dbf import field_names
from dsp_pipeline.services.postgres import run, snapshot, stream, value
from dsp_pipeline.services.sql import fragment, statement
from dsp_pipeline.services.state import signature

KEY = "manifest.json"


def _theme(offer: Offer) -> dict[str, Any]:
    layer = offer.layer
    short = dict(zip(layer.attributes, field_names(layer.attributes), strict=True))
    return {
        "name": offer.theme.name,
        "formats": known_formats(offer.theme),
        "primary_key": layer.key,
        "fields": [
            {"name": column.name, "type": column.type, "shapefile_name": short.get(column)}
            for column in layer.columns
        ],
    }


def _themes(site: Site) -> dict[str, Any]:
    return {offer.theme.code: _theme(offer) for offer in site.catalogue.offers}


def _contents_signature(site: Site) -> str:
    total = "SELECT sum(hashtextextended(f::text, 0)) FROM dsp_pipeline.published_file AS f"
    return signature(value(site.dsp, fragment(total)), _themes(site))


def is_current(site: Site) -> bool:
    stored = site.bucket.head(KEY)
    saved = "SELECT signature FROM dsp_pipeline.signature WHERE subject = 'manifest'"
    return bool(
        stored and value(site.dsp, fragment(saved)) == signature(_contents_signature(site), stored)
    )


def write(site: Site, file: IO[bytes]) -> None:
    """One line per file. Needs an open transaction."""
    themes = json.dumps(_themes(site), ensure_ascii=False)
    file.write(f'{{"version":1,\n"themes":{themes},\n"files":['.encode())
    for index, (entry,) in enumerate(stream(site.dsp, statement("downloads/select_manifest"))):
        file.write(f"{',' * bool(index)}\n{entry}".encode())
    file.write(b"\n]}\n")


def publish(site: Site, folder: Path) -> None:
    """Built from dsp-db under a lock, so parallel runs cannot drop each other's files."""
    with site.lock("the manifest"):
        if is_current(site):
            return
        path = folder / KEY
        with snapshot(site.dsp), path.open("wb") as file:
            contents = _contents_signature(site)
            write(site, file)
        stored = site.bucket.upload(path, KEY, "application/json", {})
        query = statement(
            "save_signature", subject="manifest", signature=signature(contents, stored)
        )
        run(site.dsp, query)
