import pytest

from dsp_pipeline_tests.world import theme


@pytest.fixture
def migrated(world):
    """A property in each municipality, migrated and pending, offered as CSV."""
    for code in "a1", "a2", "b1":
        world.add_property(code, code.upper(), owner="first")
    world.add_reserve(1, "a1")
    world.themes = [theme("properties", "area-of-interest", ["csv"])]
    world.migrate()
    return world
