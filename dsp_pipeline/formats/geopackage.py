"""GeoPackage in the layout of the Java download job."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import pyarrow as pa

from dsp_pipeline.formats import arrow, values
from dsp_pipeline.formats.cut import Cut, Written
from dsp_pipeline.formats.names import unique_names
from dsp_pipeline.services.catalogue import Column

_OWN_COLUMNS = ("fid", "the_geom")


def write_geopackage(cut: Cut, path: Path) -> Written:
    layer, written = cut.layer, Written()
    names = [c.name + "_attr" * (c.name.lower() in _OWN_COLUMNS) for c in layer.attributes]
    outputs = list(map(_output, layer.attributes, unique_names(names, taken=_OWN_COLUMNS)))
    outputs.append(arrow.wkb("the_geom", layer.geometry))
    table = layer.name.replace("-", "_")
    warnings = arrow.write_with_gdal(
        _drawn(arrow.batches(cut, outputs, written), written),
        arrow.schema_of(outputs),
        path,
        driver="GPKG",
        # The two prefixes are reserved by GeoPackage and by SQLite.
        layer=f"t_{table}"
        if table[0].isdigit() or table.startswith(("gpkg", "sqlite_"))
        else table,
        geometry_name="the_geom",
        geometry_type="Unknown",
        crs=layer.crs.definition,
        layer_options={"FID": "fid", "GEOMETRY_NAME": "the_geom", "SPATIAL_INDEX": "NO"},
        # GDAL before 3.7 warns of any later version, which adds nothing that is used here.
        dataset_options={"VERSION": "1.2"},
    )
    written.notes += warnings
    return written


def _drawn(batches: Iterable[pa.RecordBatch], written: Written) -> Iterator[pa.RecordBatch]:
    skipped = 0
    for batch in batches:
        shapes = batch["the_geom"]
        skipped += shapes.null_count
        yield batch.filter(shapes.is_valid()) if shapes.null_count else batch
    if skipped:
        written.rows -= skipped
        written.notes.append(arrow.counted("no geometry, left out", skipped))


def _output(column: Column, name: str) -> arrow.Output:
    if column.base in values.INTEGERS:
        return arrow.plain(column, name, pa.int64())
    if column.base in values.REALS:
        # SQLite stores NaN as NULL.
        return arrow.double(column, name, usable="{0} <> 'NaN'")
    if column.base in ("bool", "bytea"):
        return arrow.plain(column, name, pa.bool_() if column.base == "bool" else pa.binary())
    return arrow.text(column, name, whole_seconds=True)
