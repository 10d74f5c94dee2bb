"""Someone who keeps copies of the states' files, and knows only what the bucket tells them."""

import hashlib
import json

from dsp_pipeline_tests import readers

#: A file numbers its own rows.
POSITIONS = ("fid",)


def rows_of(world, key):
    rows = {}
    for attributes, geometry in readers.read(world.fetch(key)):
        assert attributes["id"] not in rows
        kept = {name: value for name, value in attributes.items() if name not in POSITIONS}
        rows[attributes["id"]] = kept | {"shape": geometry and geometry.wkt}
    return rows


def index_of(world, state):
    return json.loads(world.read(f"changes/{state}/index.json"))


class Consumer:
    def __init__(self, world):
        self.world = world
        #: Rows, by state, theme, format, and the pair of series and sequence.
        self.copies = {}
        self.checksums = {}

    def _full_files(self):
        files = json.loads(self.world.read("manifest.json"))["files"]
        return [file for file in files if file["level"] == 2 and file["format"] != "shp"]

    def take_copies(self):
        """At any moment, even after a crash, of the files that the manifest vouches for."""
        keys = self.world.keys(manifest=True)
        for file in self._full_files() if "manifest.json" in keys else ():
            place = file.get("series"), file.get("sequence")
            name = file["territory_id"], file["theme"], file["format"], place
            if name not in self.copies and file["key"] in keys and self._is_whole(file):
                self.copies[name] = rows_of(self.world, file["key"])
        for key in (key for key in keys if key.endswith("/index.json")):
            index = json.loads(self.world.read(key))
            numbers = {file["sequence"] for file in index["files"]}
            assert numbers == set(range(index["oldest_sequence"] + 1, index["sequence"] + 1))
            for file in index["files"]:
                assert self._is_whole(file)
                name = index.get("series"), file["key"]
                assert self.checksums.setdefault(name, file["sha256"]) == file["sha256"]

    def forget_older_copies(self):
        """For long histories. Each has been shown to lead to the latest, which stays."""
        self.copies.clear()
        self.take_copies()

    def _is_whole(self, file):
        return hashlib.sha256(self.world.read(file["key"])).hexdigest() == file["sha256"]

    def check_every_copy_catches_up(self):
        """Call when nothing is pending. Counts the change files applied."""
        self.take_copies()
        latest = {(f["territory_id"], f["theme"], f["format"]): f for f in self._full_files()}
        keys, applied, read = self.world.keys(), 0, {}

        def cached(key):
            return read.get(key) or read.setdefault(key, rows_of(self.world, key))

        for (state, theme, format, (series, sequence)), copy in self.copies.items():
            if f"changes/{state}/index.json" not in keys:
                assert (state, theme, format) not in latest
                continue
            index, rows = index_of(self.world, state), dict(copy)
            # A copy from before the index had a series goes on by its number alone.
            is_of_series = series in (None, index["series"])
            if sequence is None or sequence < index["oldest_sequence"] or not is_of_series:
                continue
            for file in index["files"]:
                if (file["theme"], file["format"]) == (theme, format) and file[
                    "sequence"
                ] > sequence:
                    assert len(cached(file["key"])) == file["rows"]
                    apply(cached(file["key"]), rows)
                    applied += 1
            full = latest.get((state, theme, format))
            assert rows == (cached(full["key"]) if full else {}), (state, theme, format, sequence)
            assert not full or full["sequence"] == index["sequence"]
        return applied


def apply(changes, rows):
    """Strictly: an insert must be new, an update must differ, and a delete has only its key."""
    for id, row in changes.items():
        row = dict(row)
        kind = row.pop("__change__")
        assert (kind == "insert") == (id not in rows) and rows.get(id) != row, (kind, id)
        if kind == "delete":
            assert {name for name, value in row.items() if value} <= {"id", "FID"}
            del rows[id]
        else:
            rows[id] = row
