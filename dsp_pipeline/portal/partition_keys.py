"""The key by which a run names a state. It is the state's id, unless that id is `all`."""

#: This key stands for the everyday run, which is for the whole country.
ALL = "all"
_ESCAPED = "level-2:"


def key_of(state: str) -> str:
    return _ESCAPED + state if state == ALL or state.startswith(_ESCAPED) else state


def state_of(key: str) -> str | None:
    """Returns the id of the state that a key names, or None for the whole country."""
    return None if key == ALL else key.removeprefix(_ESCAPED)
