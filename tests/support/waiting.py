import time


def wait_until(condition, description, timeout=30):
    """Return the first true value of `condition()`, or fail with what was awaited."""
    deadline = time.monotonic() + timeout
    while True:
        before = time.thread_time()
        if value := condition():
            return value
        if time.monotonic() > deadline:
            raise AssertionError(f"Waited {timeout} s in vain for {description}")
        # A costly condition is asked less often, which leaves the CPU to what is awaited.
        time.sleep(min(max(0.02, 9 * (time.thread_time() - before)), 0.2))
