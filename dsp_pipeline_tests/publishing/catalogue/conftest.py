import pytest

from dsp_pipeline_tests.publishing.catalogue.site import PUBLISHER
from dsp_pipeline_tests.world import square


@pytest.fixture
def world(world):
    """With the catalogue on, and properties in each municipality. p1 and p2 overlap by half."""
    world.config["pipeline"] |= {"catalogue": True, "publisher": dict(PUBLISHER)}
    world.add_property("p1", "A1", owner="Inês", shape=square(-49.5))
    world.add_property("p2", "A1", owner="João", shape=square(-49.495))
    world.add_property("p3", "A2")
    world.add_property("p4", "B1")
    world.add_reserve(1, "p1")
    return world
