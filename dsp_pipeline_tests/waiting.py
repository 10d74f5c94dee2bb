import time


def wait_for(condition, seconds=180, explain=lambda: ""):
    """The deadline only ends a test that would hang; no test asserts a speed."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, explain()
        time.sleep(0.25)
    return result
