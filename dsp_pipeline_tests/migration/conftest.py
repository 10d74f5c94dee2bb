import pytest


@pytest.fixture
def watched(world):
    """Three properties and a reserve are loaded."""
    for code, municipality in {"p1": "A1", "p2": "A2", "p3": "B1"}.items():
        world.add_property(code, municipality, owner="first")
    world.add_reserve(1, "p1")
    world.add_reserve(2, "p2", created="2021-01-01Z")
    world.await_counters()
    world.settle()
    return world
