"""The files that the soak test imports: one delivery for each state, with two layers."""

import json
import random
from pathlib import Path

import geopandas
import shapely
import yaml

from benchmarks.bench import Bench
from dsp_pipeline.embedded import registry
from dsp_pipeline.formats import FORMATS

_FEATURES = 60
_PLACES = (
    "SELECT cd_uf::text, cod_imovel, ST_AsBinary(ST_PointOnSurface(imovel.geometria))"
    " FROM registry.imovel JOIN registry.municipio USING (cd_mun) ORDER BY cod_imovel"
)
#: The rows of one file: each one's property, note and outline, by its id.
Rows = dict[str, tuple[str, str, shapely.Geometry]]


class Deliveries:
    """`spring` is a layer of the properties, and `fire` is a reference with the same rows."""

    def __init__(self, bench: Bench, chance: random.Random) -> None:
        self._bench, self._chance, self._files = bench, chance, 0
        self._places: dict[str, list[tuple[str, shapely.Geometry]]] = {}
        for state, property, point in bench.query("SOURCE", _PLACES):
            self._places.setdefault(state, []).append((property, shapely.from_wkb(point)))
        self.states = sorted(self._places)
        self._imported: dict[str, Rows] = {state: {} for state in self.states}
        self._offered: dict[str, Rows] = {}

    def next_import(self, state: str) -> list[str]:
        """Writes a file with a few rows new, gone and redrawn, and gives `dsp` its arguments."""
        self._files += 1
        rows = dict(self._imported[state])
        if rows:
            gone, *redrawn = self._chance.sample(sorted(rows), 4)
            del rows[gone]
            for id in redrawn:
                property, _, outline = rows[id]
                rows[id] = property, f"file {self._files}", outline.buffer(1e-5, join_style="mitre")
        for number in range(_FEATURES - len(rows)):
            property, point = self._chance.choice(self._places[state])
            rows[f"{state}-{self._files}-{number}"] = property, "new", point.buffer(0.001, 2)
        self._offered[state] = rows
        frame = geopandas.GeoDataFrame(
            [(id, *row) for id, row in rows.items()],
            columns=["code", "cod_imovel", "note", "geometry"],
            crs=4674,
        )
        path = self._bench.folder / f"{state}_{self._files}.gpkg"
        for layer in "spring", "fire":
            frame.to_file(path, layer=layer)
        return ["import", str(path), "--delivery", f"state_{state}", "--key", "code"]

    def check_last_import(self, state: str, has_succeeded: bool) -> None:
        """An import that was hit has changed both layers or neither."""
        stored = [self._stored(layer, state) for layer in ("spring", "fire")]
        if stored == [_notes(self._offered[state])] * 2:
            self._imported[state] = self._offered[state]
        elif has_succeeded or stored != [_notes(self._imported[state])] * 2:
            raise SystemExit(f"The delivery of state {state} is not what its file holds.")

    def _stored(self, layer: str, state: str) -> dict[str, str]:
        rows = self._bench.query("SOURCE", f"SELECT code, note FROM imported.{layer}")
        return {id: note for id, note in rows if id.startswith(f"{state}-")}


def _notes(rows: Rows) -> dict[str, str]:
    return {id: note for id, (_, note, _) in rows.items()}


def turn_everything_on(bench: Bench) -> None:
    """Adds the delivered layers, the demo's references, every format and every output."""
    settings_file = Path(bench.environment["DSP_CONFIG"])
    with bench.connect("SOURCE") as source:
        screening = yaml.safe_load(registry.add_references(source, bench.folder).read_text())
    settings = yaml.safe_load(settings_file.read_text())
    settings["pipeline"] |= screening["pipeline"] | {"catalogue": True, "change-files": True}
    delivered = {"primary-key": "code", "geometry-column": "geom"}
    settings["pipeline"]["references"].append(
        delivered | {"name": "fire", "source-table": "imported.fire", "public": True}
    )
    settings["batch"]["layers"].append(
        delivered
        | {
            "source-table": "imported.spring",
            "area-of-interest-id-column": "cod_imovel",
            "creation-date-column": "import_created_at",
            "updated-at-column": "import_updated_at",
            "additional-columns": ["note"],
        }
    )
    settings_file.write_text(yaml.safe_dump(settings))

    themes_file = Path(bench.environment["DSP_DOWNLOAD_THEMES_FILE"])
    properties, *layers = json.loads(themes_file.read_text())["themes"]
    springs = layers[0] | {"code": "spring", "name": "Springs", "typeName": "dsp:spring"}
    themes = [properties | {"formats": list(FORMATS)}, *layers, springs]
    themes_file.write_text(json.dumps({"themes": themes}))
