"""An invented land registry for the demo and the benchmarks. One size always gives one result."""

import json
from dataclasses import dataclass
from importlib.resources import files
from math import ceil
from pathlib import Path
from typing import Any

import yaml
from psycopg import Connection

from dsp_pipeline.db.sql import statement
from dsp_pipeline.errors import ConfigError

_CONFIG = files("dsp_pipeline.embedded") / "registry_config"
# A municipality's code is two digits for its state and five for itself.
_MAX_STATES = 89
_MAX_MUNICIPALITIES = 99_998


@dataclass(frozen=True)
class Size:
    """Totals for the whole country. Without `layers`, the two theme tables stay empty."""

    states: int
    municipalities: int
    properties: int
    layers: bool = True

    def __post_init__(self) -> None:
        if not (
            1 <= self.states <= _MAX_STATES
            and self.states <= self.municipalities <= _MAX_MUNICIPALITIES
            and self.properties >= 0
        ):
            raise ConfigError(
                f"Cannot generate {self}. Ask for 1 to {_MAX_STATES} states, from one municipality "
                f"per state to {_MAX_MUNICIPALITIES:,} in all, and 0 or more properties."
            )

    @property
    def regions(self) -> int:
        return min(5, ceil(self.states / 2))


DEMO_SIZE = Size(states=4, municipalities=24, properties=2000, layers=True)


def generate(connection: Connection[Any], size: Size) -> None:
    """Create and fill the schema `registry`, which must not exist."""
    with connection.transaction():
        # Compiling these statements takes longer than it saves.
        connection.execute("SET LOCAL jit = off")
        connection.execute("SET LOCAL work_mem = '64MB'")
        connection.execute(statement("embedded/create_registry"))
        connection.execute(
            statement(
                "embedded/insert_territories",
                regions=size.regions,
                states=size.states,
                municipalities=size.municipalities,
            )
        )
        connection.execute(statement("embedded/plan_parcels", properties=size.properties))
        connection.execute(statement("embedded/insert_properties"))
        if size.layers:
            connection.execute(statement("embedded/insert_layers"))
        connection.execute(statement("embedded/index_registry"))


def add_overlaps(connection: Connection[Any], one_in: int, factor: float) -> None:
    """Enlarge one property in so many, as real registries' self-declared outlines overlap."""
    connection.execute(statement("embedded/add_overlaps", one_in=one_in, factor=factor))


def add_bad_rows(connection: Connection[Any]) -> None:
    """Add three properties that cannot be copied, and one whose geometry is invalid."""
    connection.execute(statement("embedded/insert_bad_rows"))


def add_references(connection: Connection[Any], folder: Path) -> Path:
    """Add a protected area and an embargo, and write the further settings that name them."""
    connection.execute(statement("embedded/create_references"))
    settings = folder.resolve() / "screening.yaml"
    settings.write_bytes((_CONFIG / settings.name).read_bytes())
    return settings


def leave_embargo(connection: Connection[Any]) -> None:
    """Redraw the one property that lies under the embargo, so that it no longer does."""
    connection.execute(statement("embedded/leave_embargo"))


def edit(connection: Connection[Any]) -> dict[str, int]:
    """Change a few properties in three municipalities, and count them by kind of change."""
    [counts] = connection.execute(statement("embedded/edit_registry", reshaped=3, added=2))
    return dict(zip(("reshaped", "moved", "added"), counts, strict=True))


def write_config(folder: Path, layers: bool = True) -> dict[str, str]:
    """Write the settings that fit the registry, and return the variables that point at them."""
    application = (_CONFIG / "application.yaml").read_text(encoding="utf-8")
    downloads = json.loads((_CONFIG / "downloadThemesConfig.json").read_text(encoding="utf-8"))
    if not layers:
        settings = yaml.safe_load(application)
        settings["batch"]["layers"] = []
        settings["kpis"].update({"theme-count": 0, "themes": []})
        application = yaml.safe_dump(settings, sort_keys=False)
        downloads["themes"] = [
            theme for theme in downloads["themes"] if theme["code"] == "area_of_interest"
        ]
    folder.mkdir(parents=True, exist_ok=True)
    config_file = folder.resolve() / "application.yaml"
    themes_file = folder.resolve() / "downloadThemesConfig.json"
    config_file.write_text(application, encoding="utf-8")
    themes_file.write_text(json.dumps(downloads, indent=2) + "\n", encoding="utf-8")
    return {"DSP_CONFIG": str(config_file), "DSP_DOWNLOAD_THEMES_FILE": str(themes_file)}


def generate_inference(connection: Connection[Any], rows: int, maps: int) -> None:
    """Create and fill the exporter's default table, as batch 252."""
    connection.execute(statement("embedded/create_inference", rows=rows, maps=maps))
