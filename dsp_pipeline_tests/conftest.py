import os
import signal
from contextlib import closing
from pathlib import Path

import psycopg
import pytest

from dsp_pipeline.embedded.postgres import Postgres
from dsp_pipeline.embedded.seaweedfs import SeaweedFS
from dsp_pipeline.embedded.stack import scratch_folder
from dsp_pipeline.services import geoserver as geoserver_client
from dsp_pipeline_tests.geoserver import Workspace
from dsp_pipeline_tests.geoserver_double import Double, serving
from dsp_pipeline_tests.model import Model
from dsp_pipeline_tests.world import PASSWORD, World

pytest.register_assert_rewrite("dsp_pipeline_tests.migration.installation")
# A background job ignores SIGINT, and so would the servers that the tests have to stop.
signal.signal(signal.SIGINT, signal.default_int_handler)
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
os.environ["DAGSTER_DISABLE_TELEMETRY"] = "true"
# The tests must never reach an installation that this shell is set up for.
REAL_GEOSERVER = [
    os.environ.get(f"GEOSERVER_TEST_{key}") for key in ("URL", "USERNAME", "PASSWORD")
]
for name in list(os.environ):
    foreign = name.startswith(
        ("SPRING_", "DSP_", "DAGSTER_HOME", "GEOSERVER_", "CONVERTER_", "PIPELINE_")
    )
    if foreign and not name.startswith(
        ("DSP_TEST_", "DSP_CACHE_", "DSP_POSTGRES_", "GEOSERVER_TEST_")
    ):
        del os.environ[name]


def pytest_collection_modifyitems(items):
    """The longest files start first, so that neither worker is left with one at the end."""
    longest = ("test_deployment", "test_browser", "test_real_data", "test_daemon")
    items.sort(key=lambda item: item.path.stem not in longest)


@pytest.fixture(scope="session")
def postgres():
    settings = {"fsync": "off", "max_prepared_transactions": "4", "autovacuum": "off"}
    with scratch_folder() as folder, Postgres(folder, settings) as server:
        with psycopg.connect(server.url("postgres"), autocommit=True) as connection:
            for role in ("reader", "writer"):
                connection.execute(f"CREATE ROLE {role} LOGIN PASSWORD '{PASSWORD}'")
        yield server


@pytest.fixture(scope="session")
def seaweedfs():
    with scratch_folder() as folder, SeaweedFS(folder) as server:
        yield server


@pytest.fixture
def world(postgres, seaweedfs, tmp_path):
    with closing(World(postgres, seaweedfs, tmp_path)) as world:
        yield world


@pytest.fixture(scope="session")
def data_folder():
    """Real registry data, which the project does not carry. docs/development.md lists it."""
    folder = os.environ.get("DSP_TEST_DATA_DIR")
    if not folder or not Path(folder).is_dir():
        pytest.skip("DSP_TEST_DATA_DIR does not name a folder with the real data")
    return Path(folder)


@pytest.fixture
def geoserver_double(monkeypatch):
    """For the tests that make GeoServer fail, or look at its tile cache."""
    monkeypatch.setattr(geoserver_client, "RETRY", geoserver_client.RETRY.new(backoff_factor=0))
    double = Double("admin", PASSWORD)
    with serving(double.answer) as address:
        double.url = f"{address}/geoserver"
        with closing(Workspace(double.url, "admin", PASSWORD, double)) as workspace:
            yield workspace


@pytest.fixture
def geoserver(request):
    if not REAL_GEOSERVER[0]:
        yield request.getfixturevalue("geoserver_double")
        return
    with closing(Workspace(*REAL_GEOSERVER)) as workspace:
        yield workspace


@pytest.fixture
def model(world):
    return Model(world)
