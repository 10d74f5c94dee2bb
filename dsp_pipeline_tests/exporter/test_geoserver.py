"""Shapefiles as layers. Tests that take `geoserver` also run against GEOSERVER_TEST_URL."""

import socket

import pytest

from dsp_pipeline_tests.geoserver import second_server
from dsp_pipeline_tests.model import plot
from dsp_pipeline_tests.world import PASSWORD

ZIP = {"Content-Type": "application/zip"}


def box(x, y=500_000):
    return pytest.approx([x, y, x + 10, y + 10])


def move(model, x):
    model.database.execute("UPDATE inference_results_testing SET geometry = %s", plot(x))


@pytest.fixture
def wired(model, geoserver):
    model.add(1)
    model.world.environment |= geoserver.environment
    return model


@pytest.fixture
def double(model, geoserver_double):
    model.add(1)
    model.world.environment |= geoserver_double.environment
    return geoserver_double.double


def test_layer_is_created_and_then_replaced_with_new_bounds(wired, geoserver):
    assert wired.export().endswith(f"Registered the layer {geoserver.name}:run1.\n")
    assert geoserver.bounds("run1") == box(200_000)
    assert geoserver.feature_type("run1")["srs"] == "EPSG:5186"

    move(wired, 300_000)
    wired.export()

    assert geoserver.bounds("run1") == box(300_000)
    assert geoserver.bounds("run1", "latLonBoundingBox")[0] == pytest.approx(128.12, abs=0.01)
    assert geoserver.feature_type("run11") is None


def test_existing_layer_stays_when_overwriting_is_off(wired, geoserver):
    wired.export("--geoserver.overwrite-existing=false")
    move(wired, 300_000)

    output = wired.export("--geoserver.overwrite-existing=false", code=1)

    assert "keeps its old data" in output.splitlines()[-1]
    assert geoserver.bounds("run1") == box(200_000)


def test_upload_shp_needs_no_database_and_gives_the_name_asked_for(wired, geoserver):
    wired.export("--geoserver.enabled=false")
    del wired.world.environment["SPRING_DATASOURCE_URL"]

    code, output, _ = wired.call("--upload-shp", wired.folder / "m1/m1.shp", "--layer", "변화.v2")

    assert (code, output) == (0, f"Registered the layer {geoserver.name}:변화.v2.\n")
    assert geoserver.bounds("변화.v2") == box(200_000)
    assert geoserver.feature_type("m1") is None

    (wired.folder / "m1/m1.dbf").unlink()
    code, _, errors = wired.call("--upload-shp", wired.folder / "m1/m1.shp", "--layer", "x")
    assert (code, "has no .dbf beside it" in errors) == (2, True)


def test_layer_in_a_store_of_another_name_is_replaced_there(wired, geoserver):
    wired.export("--geoserver.enabled=false")
    archive = wired.files()["merge/run1.zip"]
    geoserver.call("PUT", "/datastores/java_store/file.shp", data=archive, headers=ZIP)
    move(wired, 300_000)

    wired.export()

    assert geoserver.feature_type("run1")["store"] == "java_store"
    assert geoserver.bounds("run1") == box(300_000)
    assert geoserver.feature_type("run11") is None


def test_feature_type_left_without_its_layer_gets_one_again(wired, geoserver):
    wired.export()
    geoserver.call("DELETE", "/layers/run1")

    wired.export()

    assert geoserver.bounds("run1") == box(200_000)


def test_database_store_of_the_same_name_is_left_alone(wired, geoserver):
    parameters = {"entry": [{"@key": "dbtype", "$": "postgis"}]}
    store = {"dataStore": {"name": "run1", "connectionParameters": parameters}}
    geoserver.call("POST", "/datastores", json=store)

    assert "does not hold an uploaded shapefile" in wired.export(code=1).splitlines()[-1]
    assert geoserver.feature_type("run1") is None


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("--geoserver.workspace=absent", "has no workspace 'absent'"),
        ("--geoserver.password=wrong", "answered 401"),
        ("--geoserver.username=", "Set GEOSERVER_USERNAME"),
    ],
)
def test_failure_blocks_no_file_and_is_plain(wired, argument, message):
    output = wired.export(argument, "--converter.post-export-sql=SELECT 1", code=1)

    assert output.splitlines()[-1].startswith("GeoServer FAILED; the files are complete.")
    assert message in output.splitlines()[-1]
    steps = wired.report()["steps"]
    assert (steps["geoserver"]["status"], steps["post_export_sql"]["rows"]) == ("failed", 1)
    assert wired.numbers("m1/m1.shp") == [1]
    code, _, errors = wired.call("--upload-shp", wired.folder / "m1/m1.shp", argument)
    assert (code, message in errors) == (2 if "username" in argument else 1, True)
    assert PASSWORD not in output + errors + str(steps)


def test_replacing_deletes_nothing_and_empties_the_tile_cache(model, double, geoserver_double):
    model.export()
    double.cached.add(f"{geoserver_double.name}:run1")
    double.requests.clear()

    model.export()

    assert not [request for request in double.requests if request.startswith("DELETE")]
    assert not double.cached


@pytest.mark.parametrize("status", [500, 202])
def test_failed_upload_leaves_the_old_layer(model, double, geoserver_double, status):
    model.export()
    move(model, 300_000)
    double.fail("PUT .*file.shp", status, body=f"Broken for {PASSWORD}")

    output = model.export(code=1)

    assert f"answered {status} to PUT" in output.splitlines()[-1]
    assert PASSWORD not in output
    assert geoserver_double.bounds("run1") == box(200_000)


def test_success_with_no_layer_is_a_failure(model, double):
    double.fail("POST .*featuretypes$", 201)
    double.fail("PUT .*featuretypes/", 200)

    assert "took the data, but has no layer" in model.export(code=1).splitlines()[-1]


def test_passing_faults_are_retried_a_few_times(model, double, geoserver_double):
    double.fail("PUT .*file.shp", 503, times=3)
    model.export()
    assert geoserver_double.bounds("run1") == box(200_000)

    double.requests.clear()
    double.fail("PUT .*file.shp", 503)
    assert "answered 503" in model.export(code=1)
    assert sum("file.shp" in request for request in double.requests) == 4


@pytest.mark.slow
@pytest.mark.parametrize("name", ["20240517", "007", "1.5", "1.50", "2.0", "true"])
def test_names_that_read_as_numbers_are_registered_and_replaced(model, geoserver_double, name):
    model.add(1)
    with second_server(geoserver_double, name="2024") as server:
        model.world.environment |= server.environment
        for x in (200_000, 300_000):
            move(model, x)

            output = model.export(f"--converter.inference-id={name}")

            assert output.endswith(f"Registered the layer 2024:{name}.\n")
            assert server.bounds(name) == box(x)
        assert f"{name}.shp" in server.double.workspaces["2024"][name].files


@pytest.mark.slow
def test_every_server_gets_the_layer_even_if_an_earlier_one_fails(model, double, geoserver_double):
    with second_server(geoserver_double) as second:
        model.world.environment["GEOSERVER_BASE_URL"] = f"{double.url}, {second.url},{second.url}/"
        assert "Registered the layer" in model.export()
        assert [geoserver_double.bounds("run1"), second.bounds("run1")] == [box(200_000)] * 2
        assert sum("file.shp" in request for request in second.double.requests) == 1

        move(model, 300_000)
        double.fail("PUT .*file.shp", 500)
        last_line = model.export(code=1).splitlines()[-1]

        assert f"answered 500 to PUT {double.url}/rest" in last_line
        assert last_line.endswith("The layer is registered on 1 of 2 servers.")
        assert geoserver_double.bounds("run1") == box(200_000)
        assert second.bounds("run1") == box(300_000)


@pytest.mark.slow
def test_server_is_told_the_bounds_and_measures_nothing(model, double, geoserver_double):
    model.add(2, geometry=plot(250_000, 400_000))
    model.export()
    model.export()

    assert geoserver_double.bounds("run1") == [200_000, 400_000, 250_010, 500_010]
    assert double.workspaces[geoserver_double.name]["run1"].measured == []


def test_silent_server_is_given_up_on(model, double):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"--geoserver.base-url=http://127.0.0.1:{silent.getsockname()[1]}/geoserver"

        assert "did not answer in time" in model.export(url, "--geoserver.read-timeout=50", code=1)
