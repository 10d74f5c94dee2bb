"""One writer per file format. A new format is one module and one line in `FORMATS`."""

from dsp_pipeline.formats.csv import write_csv
from dsp_pipeline.formats.cut import Format
from dsp_pipeline.formats.geojson import write_geojson
from dsp_pipeline.formats.geopackage import write_geopackage
from dsp_pipeline.formats.geoparquet import write_geoparquet
from dsp_pipeline.formats.shapefile import write_zipped_shapefile

FORMATS = {
    "csv": Format("csv", "text/csv;charset=UTF-8", write_csv),
    "gpkg": Format("gpkg", "application/geopackage+sqlite3", write_geopackage, needs_geometry=True),
    "shp": Format("zip", "application/zip", write_zipped_shapefile),
    # The portal's API takes a format's name for its extension, so it finds only this one.
    "zip": Format("zip", "application/zip", write_zipped_shapefile),
    "geojson": Format("geojson", "application/geo+json", write_geojson, srid=4326),
    "parquet": Format("parquet", "application/vnd.apache.parquet", write_geoparquet),
}
