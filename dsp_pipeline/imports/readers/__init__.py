"""One reader for each family of file formats."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from dsp_pipeline.errors import ConfigError
from dsp_pipeline.imports.datasets import Dataset
from dsp_pipeline.imports.layer import ImportLayer
from dsp_pipeline.imports.options import ImportOptions
from dsp_pipeline.imports.readers import csv, gdal, geoparquet, gml, kml
from dsp_pipeline.runtime.progress import Progress

#: It opens a layer. That may take long, so it is done only for the layers that are wanted.
Opener = Callable[[], ImportLayer | None]
_COLLECTION = re.compile(rb'"type"\s*:\s*"FeatureCollection"')
_OWN_READERS = {
    ".csv": csv.find_layers,
    ".xlsx": csv.find_sheets,
    ".gml": gml.find_layers,
    ".kml": kml.find_layers,
    ".parquet": geoparquet.find_layers,
    ".geoparquet": geoparquet.find_layers,
}


def find_layers(
    dataset: Dataset, options: ImportOptions, folder: Path, progress: Progress
) -> dict[str, Opener] | None:
    """Returns an opener for each layer that has geometries, or None if the file is skipped."""
    find = _OWN_READERS.get(dataset.file.suffix, gdal.find_layers)
    found = None
    with _skipping(dataset, progress), gdal.reading(dataset.file, progress):
        found = find(dataset, options.encoding, folder, progress)
    if found is None:
        return None
    if dataset.is_doubtful and dataset.file.suffix in (".csv", ".xlsx"):
        return {
            name: partial(_open_found_table, dataset, it, options, progress)
            for name, it in found.items()
        }
    return dict(found)


@contextmanager
def _skipping(dataset: Dataset, progress: Progress) -> Iterator[None]:
    """Turns an error into a warning for a file that was only found in a folder or a zip."""
    try:
        yield
    except ConfigError as error:
        if not dataset.is_doubtful or _claims_to_be_geojson(dataset):
            raise
        kind = "GeoJSON" if dataset.file.suffix == ".json" else "a layer"
        progress.warn(f"Skipped, as it is not {kind}: {error}")


def _claims_to_be_geojson(dataset: Dataset) -> bool:
    """Tells a layer that is damaged, whose rows would be missing, from other JSON."""
    return dataset.file.suffix == ".json" and bool(_COLLECTION.search(dataset.file.start(1000)))


def _open_found_table(
    dataset: Dataset,
    open_layer: Callable[[], ImportLayer],
    options: ImportOptions,
    progress: Progress,
) -> ImportLayer | None:
    if options.srid or ".prj" in dataset.parts:
        # With a CRS it is a layer, so a fault in one row must not drop all the others.
        return open_layer()
    with _skipping(dataset, progress):
        layer = open_layer()
        if not layer.crs:
            raise ConfigError(f"{layer.origin} has no CRS. To import it, give --crs.")
        return layer
    return None
