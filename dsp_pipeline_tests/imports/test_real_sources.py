"""One real municipality, from every kind of source to the bucket, before and after some edits."""

import geopandas
import pytest
import shapely
from pyproj import Geod

from dsp_pipeline_tests.imports.servers import Koop, MapServer, MariaDb, Pygeoapi
from dsp_pipeline_tests.imports.test_formats import FORMATS, save_as

COLUMNS = ("cod_estado", "nom_munici", "situacao", "num_area")


def hectares(shape):
    parts = shapely.get_parts(shapely.orient_polygons(shapely.make_valid(shape)))
    return sum(Geod(ellps="WGS84").geometry_area_perimeter(it)[0] for it in parts if it.area) / 1e4


def assert_published(world, frame):
    rows = world.read_csv("csv/level-3/sp_ribeirao-preto_area_of_interest.csv")
    assert {it["id"]: (*(it[name] for name in COLUMNS[:3]), float(it["area"])) for it in rows} == {
        it["cod_imovel"]: tuple(it[name] for name in COLUMNS) for it in frame.to_dict("records")
    }
    expected = dict(zip(frame.cod_imovel, map(hectares, frame.geometry), strict=True))
    in_bucket = {it["id"]: hectares(shapely.from_wkt(it["geom"])) for it in rows}
    # To 10 m², as a geodatabase and a .tab keep coordinates on a grid.
    assert in_bucket == pytest.approx(expected, abs=0.001, rel=0)
    assert world.areas() == pytest.approx(expected, abs=0.0015, rel=0)


@pytest.mark.parametrize("kind", [MapServer, Pygeoapi, Koop, MariaDb, *FORMATS])
def test_same_rows_and_areas_reach_the_bucket(world, load, started, data_folder, kind):
    def import_and_run(frame):
        if isinstance(kind, str):
            load(*save_as(frame, world.folder / "in", kind))
        else:
            (server := started(kind)).publish(frame)
            load(server.prefix + server.url, *server.arguments)
        if not drafted.exists():
            assert world.call("init", "--schema", "imported", "--output", drafted)[0] == 0
            world.environment["DSP_CONFIG"] = str(drafted / "application.yaml")
            world.environment |= {"PIPELINE_CATALOGUE": "false", "DSP_IMPORT_PASSWORD": "unused"}
            del world.environment["DSP_DOWNLOAD_THEMES_FILE"]
        world.migrate()
        world.export()
        assert_published(world, frame)

    drafted = world.folder / "drafted"
    frame = geopandas.read_file(data_folder / "car_3543402_ribeirao_preto.gpkg")
    assert len(frame) == 710
    import_and_run(frame)

    frame = frame.drop([0, 350, 709])
    frame.loc[5, "situacao"] = "SU"
    frame.loc[6, "geometry"] = frame.geometry[6].convex_hull.buffer(0.001)
    import_and_run(frame)
