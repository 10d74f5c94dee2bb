"""Writes the properties to FILE, given their number; 0 writes none, to time the start-up."""

import sys
from pathlib import Path

from psycopg.sql import SQL

from dsp_pipeline.config.settings import load_settings
from dsp_pipeline.db.snapshot import open_snapshot
from dsp_pipeline.formats import FORMATS
from dsp_pipeline.formats.extract import Extract
from dsp_pipeline.formats.shapefile import write_shapefiles
from dsp_pipeline.portal.databases import Databases
from dsp_pipeline.publishing.themes import read_theme_tables

if __name__ == "__main__":
    path, rows, settings = Path(sys.argv[1]), int(sys.argv[2]), load_settings()
    with open_snapshot(Databases(settings).server("geo-target"), tables=()) as snapshot:
        layer = read_theme_tables(settings, snapshot.connection).tables[0].layer
        extract = Extract(snapshot, layer, SQL("true" if rows else "false"), expected_rows=rows)
        if path.suffix == ".shp":
            # Not zipped, as ogr2ogr's is not.
            write_shapefiles(extract, path.parent)
        else:
            FORMATS[path.suffix[1:]].write(extract, path)
