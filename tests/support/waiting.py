import time


def wait_until(condition, description, timeout=30):
    """Return the first true value of `condition()`, or fail with what was awaited."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"Waited {timeout} s in vain for {description}")
        time.sleep(0.02)
    return value
