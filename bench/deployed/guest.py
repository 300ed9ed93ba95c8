"""Runs in the machine, which has no network: it answers the host over a serial port."""

import json
import os
import ssl
import subprocess
import tempfile
import time
import urllib.error
import urllib.request
from contextlib import suppress
from typing import Any

PORT = "/dev/virtio-ports/checks"
OPENER = urllib.request.build_opener(
    urllib.request.HTTPSHandler(context=ssl.create_default_context())
)


def sleep(seconds: float) -> float:
    time.sleep(seconds)
    return time.monotonic()


def shell(script: str, seconds: float) -> tuple[int, str]:
    with tempfile.TemporaryFile("w+", errors="replace") as output:  # A daemon would hold a pipe.
        command = ["bash", "-ec", f"export HOME=/root\n{script}"]
        try:
            status = subprocess.call(
                command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, timeout=seconds
            )
        except subprocess.TimeoutExpired:
            status = 124
        output.seek(0)
        return status, output.read()


def http(method: str, url: str, headers: dict[str, str], body: str | None) -> tuple[int, str]:
    request = urllib.request.Request(url, body.encode() if body else None, headers, method=method)
    try:
        with OPENER.open(request, timeout=120) as response:
            return response.status, response.read().decode(errors="replace")
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode(errors="replace")
    except OSError as error:
        return 0, str(error)


CALLS: dict[str, Any] = {"sleep": sleep, "shell": shell, "http": http}


def serve() -> None:
    """Until the host hangs up. The port can be opened only once at a time."""
    port = os.open(PORT, os.O_RDWR)
    with os.fdopen(port) as requests, os.fdopen(os.dup(port), "w") as answers:
        for line in requests:
            number, name, arguments = json.loads(line)
            print(json.dumps([number, CALLS[name](*arguments)]), file=answers, flush=True)


if __name__ == "__main__":
    while True:
        with suppress(FileNotFoundError):  # Early in a boot.
            serve()
        time.sleep(0.2)
