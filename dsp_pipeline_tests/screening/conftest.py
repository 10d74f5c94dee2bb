import pytest

from dsp_pipeline_tests.screening.references import add_reference
from dsp_pipeline_tests.statistics.test_statistics import box


@pytest.fixture
def world(world):
    """Along one row of cells. Two parks overlap each other, and cover three of `half`'s six."""
    world.add_property("half", "A1", shape=box(-49.50, 6), owner="Ana")
    world.add_property("within", "A1", shape=box(-49.52, 1))
    world.add_property("clear", "B1", shape=box(-47.50, 1), owner="Bia")
    world.add_reserve(1, "half", shape=box(-49.45, 3))
    add_reference(world, "park", {1: box(-49.53, 5), 2: box(-49.49, 2)}, title="Parks")
    add_reference(world, "embargo", {1: box(-49.45, 1)})
    world.config["pipeline"]["rules"] = [
        {"name": "barred", "when": "park_share > 0 OR embargo_area > 0"},
        {"name": "ana", "when": "CASE WHEN owner = 'Ana' THEN true ELSE area > 1e6 END"},
    ]
    return world
