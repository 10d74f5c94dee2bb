"""Looks for what is withdrawn."""


def holding(world, text):
    """Gives the objects in which the text occurs."""
    return {key for key in world.keys(manifest=True) if text.encode() in world.read(key)}


def assert_is_out(world):
    assert world.owners() == {"p-other": "João"}
    assert world.geo.ids("legal_reserve") == {"2"}
    assert set(world.measures()) == {"p-other"}
    assert holding(world, "p-court") == set()
