import pytest
from pydantic import TypeAdapter

from dsp_pipeline.config.tables import Zone


@pytest.mark.parametrize(
    ("written", "zone"), [("utc", "UTC"), ("america/sao_paulo", "America/Sao_Paulo")]
)
def test_time_zone_may_be_written_in_any_case(written, zone):
    assert TypeAdapter(Zone).validate_python(written) == zone
