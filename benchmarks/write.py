"""Writes the properties to FILE, given their number; 0 writes none, to time the start-up."""

import sys
from pathlib import Path

from psycopg.sql import SQL

from dsp_pipeline.cli.lean import stay_lean
from dsp_pipeline.config.settings import load_settings
from dsp_pipeline.downloads.offers import read_catalogue
from dsp_pipeline.formats import FORMATS
from dsp_pipeline.formats.cut import Cut
from dsp_pipeline.formats.shapefile import write_shapefiles
from dsp_pipeline.services.postgres import Databases
from dsp_pipeline.services.snapshot import open_snapshot

if __name__ == "__main__":
    stay_lean()
    path, rows, settings = Path(sys.argv[1]), int(sys.argv[2]), load_settings()
    with open_snapshot(Databases(settings).server("geo-target")) as snapshot:
        layer = read_catalogue(settings, snapshot.connection).offers[0].layer
        cut = Cut(snapshot, layer, SQL("true" if rows else "false"), expected_rows=rows)
        if path.suffix == ".shp":
            # Not zipped, as ogr2ogr's is not.
            write_shapefiles(cut, path.parent)
        else:
            FORMATS[path.suffix[1:]].write(cut, path)
