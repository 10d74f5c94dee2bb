"""Reads a published catalogue as its visitors' programs would."""

import json
import posixpath
import re
from contextlib import contextmanager
from html import unescape
from unittest.mock import patch
from urllib.parse import unquote, urlsplit

import pyarrow as pa
from pyarrow import parquet

from dsp_pipeline.storage.bucket import Bucket

PUBLISHER = {
    "title": "Cadastro Rural",
    "name": "Ministério da Terra",
    "licence": "cc by 4.0",
    "contact": "dados@example.org",
}
DOWNLOADS = ("csv/", "gpkg/", "changes/", "statistics/", "manifest.json")


def catalogue_keys(world):
    return {key for key in world.keys() if not key.startswith(DOWNLOADS)}


def copy_of_bucket(world):
    folder = world.folder / f"bucket-{len(list(world.folder.glob('bucket-*')))}"
    Bucket(world.settings().dsp.object_storage).download_all(folder)
    return folder


def text_of(world, key):
    """What a page says, without its markup."""
    body = world.read(key).decode().partition("<body>")[2]
    return " ".join(unescape(re.sub(r"(?s)<script.*?</script>|<[^>]*>", " ", body)).split())


def handed_over(script):
    """What a script hands to the page, by name."""
    calls = re.findall(r'dsp\.receive\("(\w+)", JSON\.parse\((.*)\)\);\n', script.decode())
    return {name: json.loads(json.loads(text)) for name, text in calls}


def received(world, key):
    return handed_over(world.read(key))


def overlaps_of(world, municipality, id):
    """Gives the id, area, share and other municipality of each that a property's report lists."""
    overlaps = received(world, f"site/level-3/{municipality}.overlaps-0.js")["overlaps"]
    listed = overlaps["lists"].get(overlaps["properties"][id]["list"], [])
    return [tuple(pair[:4]) for pair in listed if pair[0] != id]


def links_of(key, content):
    """The keys that an object links to."""
    if key.endswith(".html"):
        found = re.findall(r'(?:href|src)="([^"]+)"|"(\./[^"]+\.js\?\w+)"', content.decode())
        addresses = [unescape(a or b) for a, b in found]
    elif key == "catalog.json" or (key.startswith("stac/") and key.endswith(".json")):
        document = json.loads(content)
        addresses = [
            it["href"] for it in (*document["links"], *document.get("assets", {}).values())
        ]
    elif key == "site/places.js":
        places = handed_over(content)["places"]
        return {
            f"site/level-{level}/{page}.html"
            for level, name in ((2, "states"), (3, "municipalities"))
            for _, _, page, _ in places[name]
            if page
        }
    elif key == "site/index.js":
        parts = handed_over(content)["index"]
        return {f"site/index/{number}-of-{parts}.js" for number in range(parts)}
    elif key.startswith("site/index/"):
        return {f"site/level-3/{page}.html" for _, page in handed_over(content)["entries"]}
    else:
        return set()
    paths = [parts.path for parts in map(urlsplit, addresses) if parts.path and not parts.scheme]
    return {posixpath.normpath(posixpath.join(posixpath.dirname(key), unquote(p))) for p in paths}


def broken_links(world):
    keys = world.keys(manifest=True)
    return {(k, to) for k in catalogue_keys(world) for to in links_of(k, world.read(k)) - keys}


def holding(world, text):
    """The keys of the objects that have this text, compressed or not."""

    def contents(key):
        if key.endswith(".parquet"):
            return str(parquet.read_table(pa.BufferReader(world.read(key))).to_pylist()).encode()
        return world.read(key)

    return {key for key in world.keys() if text.encode() in contents(key)}


@contextmanager
def watching_uploads(before=lambda key, content: None):
    """Gives the list of the catalogue's keys that are uploaded."""
    uploaded, upload = [], Bucket.upload

    def watched(bucket, path, key, *more):
        before(key, path.read_bytes())
        stored = upload(bucket, path, key, *more)
        uploaded.extend([] if key.startswith(DOWNLOADS) else [key])
        return stored

    with patch.object(Bucket, "upload", watched):
        yield uploaded
