import pytest

#: With the defaults, the lookback and the scans would find whatever a faulty checkpoint misses.
DATES_ALONE = {"lookback-seconds": 0, "watch-undated-changes": False}


@pytest.fixture
def dates_alone(world):
    """Only the dates and the checkpoints tell a migration what has changed."""
    world.config["pipeline"] |= DATES_ALONE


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
