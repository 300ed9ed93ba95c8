"""The application that Celery's worker loads. Run as a program, it is the client."""

import os
import subprocess
import time

from calls import serve
from celery import Celery, chain

app = Celery("celery_app", broker=os.environ["BROKER"], backend=os.environ["RESULTS"])
# As the Optimizing guide advises for many short tasks.
app.conf.worker_prefetch_multiplier = 64
app.conf.worker_disable_rate_limits = True
# Or else each thread and greenlet sets up a backend of its own.
app.conf.result_backend_thread_safe = True


@app.task(name="shell")
def shell(command: str) -> None:
    subprocess.run(["/bin/sh", "-c", command], check=True)


def send(command: str, count: int) -> int:
    """Return the time at which it began."""
    began = time.time_ns()
    for _ in range(count):
        shell.delay(command)
    return began


def send_chain(command: str, steps: int) -> None:
    chain(shell.si(command) for _ in range(steps)).delay()


if __name__ == "__main__":
    serve(send, send_chain)
