"""A first task. It takes half a minute, so that there is time to pause it."""

import time

from tickwork.sdk import checkpoint, progress

for second in range(1, 31):
    checkpoint()  # A pause waits here, between two pieces of work.
    print(f"Hello, {second}")
    progress(second, 30)
    time.sleep(1)
