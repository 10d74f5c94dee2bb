import os
from contextlib import closing
from pathlib import Path

import psycopg
import pytest

from dsp_pipeline.embedded.postgres import Postgres
from dsp_pipeline.embedded.seaweedfs import SeaweedFS
from dsp_pipeline.embedded.stack import scratch_folder
from dsp_pipeline_tests.world import PASSWORD, World

pytest.register_assert_rewrite("dsp_pipeline_tests.migration.installation")
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
os.environ["DAGSTER_DISABLE_TELEMETRY"] = "true"
# The tests must never reach an installation that this shell is set up for.
for name in list(os.environ):
    if name.startswith(("SPRING_", "DSP_OBJECT_", "DSP_CONFIG", "DSP_DOWNLOAD_", "DAGSTER_HOME")):
        del os.environ[name]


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
