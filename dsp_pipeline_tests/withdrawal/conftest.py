import pytest


@pytest.fixture
def published(world):
    world.add_property("p-court", "A1", owner="Inês Secreta")
    world.add_property("p-other", "A1", owner="João")
    world.add_reserve(1, "p-court")
    world.add_reserve(2, "p-other")
    world.await_counters()
    world.migrate()
    world.export()
    return world
