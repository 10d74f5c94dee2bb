"""The exporter and GeoServer as Dagster jobs."""

import pytest

from dsp_pipeline_tests.model import uid


@pytest.mark.slow
def test_job_exports_a_new_id_and_a_geoserver_failure_only_fails_its_check(
    model, geoserver_double, instance, execute
):
    model.add(1)
    model.add(2, batch_id=7)
    model.world.environment |= geoserver_double.environment | model.storage
    model.converter["post-export-sql"] = (
        "UPDATE inference_results_testing SET exported_as = $1 "
        "WHERE uid IN (SELECT uid FROM exported)"
    )
    geoserver_double.double.fail("file.shp", 500, times=1)

    code, output, _ = model.world.call(
        "run", "inference_export", "--partition", "new", "--batch-id", 7
    )

    assert (code, output.splitlines()[-1][:16]) == (1, "GeoServer FAILED")
    assert model.numbers("../new/merge/new.shp") == [2]
    assert "inference/new/m1/m1.geojson" in model.world.keys()
    marked = "SELECT uid::text FROM inference_results_testing WHERE exported_as = 'new'"
    assert model.database.column(marked) == [uid(2)]

    # With no run config, an id keeps its own batches.
    instance.add_dynamic_partitions("inference", ["new"])
    geoserver_double.double.fail("file.shp", 500, times=1)
    for passed in False, True:
        result = execute("inference_export", partition_key="new")
        assert result.success
        assert [check.passed for check in result.get_asset_check_evaluations()] == [passed]
        assert model.numbers("../new/merge/new.shp") == [2]


@pytest.mark.slow
def test_sensor_exports_a_batch_once_it_has_stopped_growing(model, tick, execute):
    def run_requested():
        [request] = tick.requests
        options = {"run_config": request.run_config, "tags": request.tags}
        assert execute("inference_export", partition_key=request.partition_key, **options).success

    model.converter["sensor"] = {"enabled": True, "settle-seconds": 0}
    model.add(1)
    assert tick("batches_settled").endswith(": 1.")
    model.add(2)
    assert tick("batches_settled").endswith(": 1.")

    assert tick("batches_settled") == ["batch-252"]
    run_requested()
    assert model.numbers("../batch-252/merge/batch-252.shp") == [1, 2]
    assert tick("batches_settled").endswith(": 0.")

    model.add(3)
    tick("batches_settled")
    assert tick("batches_settled") == ["batch-252"]
    run_requested()
    assert model.numbers("../batch-252/merge/batch-252.shp") == [1, 2, 3]


@pytest.mark.slow
def test_layers_are_published_after_a_migration_and_then_the_marker_is_touched(
    world, geoserver_double, tick, execute
):
    marker = world.folder / "markers" / "first.ready"
    world.environment |= geoserver_double.environment
    world.environment |= {
        "GEOSERVER_PORTAL_ENABLED": "true",
        "DSP_FIRST_DATA_LOAD_MARKER": str(marker),
    }
    assert world.call("run", "migration")[0] == 0
    assert not marker.exists()

    assert tick("layers_changed") == [None]
    assert execute("geoserver_publish").success

    assert marker.exists()
    assert tick("layers_changed") == "No table has changed."
    world.add_property("p1")
    world.migrate()
    assert tick("layers_changed") == [None]
