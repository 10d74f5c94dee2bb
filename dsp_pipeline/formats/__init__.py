"""One writer per file format. A new format is one module and one line in `FORMATS`."""

from dsp_pipeline.formats import completeness
from dsp_pipeline.formats.csv import csv_cells, csv_lines, write_csv
from dsp_pipeline.formats.extract import Format
from dsp_pipeline.formats.geojson import geojson_line, write_geojson
from dsp_pipeline.formats.geopackage import geopackage_columns, write_geopackage
from dsp_pipeline.formats.geoparquet import geoparquet_columns, write_geoparquet
from dsp_pipeline.formats.shapefile import write_zipped_shapefile

_SHAPEFILE = Format(
    "zip", "application/zip", write_zipped_shapefile, completeness.check_zipped_shapefile
)
FORMATS = {
    "csv": Format(
        "csv",
        "text/csv;charset=UTF-8",
        write_csv,
        completeness.check_csv,
        selects=csv_cells,
        encodes=csv_lines,
    ),
    "gpkg": Format(
        "gpkg",
        "application/geopackage+sqlite3",
        write_geopackage,
        completeness.check_geopackage,
        needs_geometry=True,
        selects=geopackage_columns,
    ),
    "shp": _SHAPEFILE,
    # The portal's API takes a format's name for its extension, so it finds only this one.
    "zip": _SHAPEFILE,
    "geojson": Format(
        "geojson",
        "application/geo+json",
        write_geojson,
        completeness.check_geojson,
        srid=4326,
        selects=geojson_line,
    ),
    "parquet": Format(
        "parquet",
        "application/vnd.apache.parquet",
        write_geoparquet,
        completeness.check_geoparquet,
        selects=geoparquet_columns,
    ),
}
