"""A large artifact goes up, to a second step, and down: each role's memory, and others' delay."""

import argparse
import os
import statistics
import subprocess
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

from tests.support import plain_http
from tests.support.cluster import tickwork
from tests.support.s3 import ISOLATED, S3Server
from tests.support.up import Up
from tests.trigger.agent.support import Machine

MIB = 1024**2
ROLES = ("runner.main", "agent.main", " web", " trigger", " monitor", "artifacts download")


class Peaks(threading.Thread):
    """The most memory (RSS) that a process of each role has had."""

    def __init__(self, processes: Callable[[], list[psutil.Process]]) -> None:
        super().__init__(daemon=True)
        self.of: dict[str, int] = defaultdict(int)
        self._processes = processes

    def run(self) -> None:
        while True:
            self.look()
            time.sleep(0.2)

    def look(self) -> None:
        for process in self._processes():
            with suppress(psutil.Error, StopIteration):
                command = " ".join(process.cmdline())
                role = next(role for role in ROLES if role in command).strip()
                self.of[role] = max(self.of[role], process.memory_info().rss)


def state_of(up: Up, run_id: int) -> str:
    run = up.api("GET", f"/runs/{run_id}").json()
    assert run["state"] in ("queued", "running", "succeeded"), run["reason"]
    return str(run["state"])


def plain_run(up: Up) -> float:
    """Seconds from its request to its end."""
    began = time.monotonic()
    run_id = up.api("POST", "/projects/default/tasks/plain/runs").json()["id"]
    while state_of(up, run_id) != "succeeded":
        time.sleep(0.01)
    took = time.monotonic() - began
    time.sleep(0.3)
    return took


def report(what: str, times: list[float]) -> None:
    median, worst = statistics.median(times) * 1000, max(times) * 1000
    print(f"Plain runs {what}: median {median:.0f} ms, worst {worst:.0f} ms of {len(times)}")


def measure(up: Up, folder: Path, mib: int, group: str) -> None:
    peaks = Peaks(lambda: psutil.Process().children(recursive=True))
    up.api("PUT", "/projects/default/tasks/plain", json={"command": "true", "group": group})
    report("at rest", [plain_run(up) for _ in range(10)])
    peaks.look()
    at_rest = dict(peaks.of)
    peaks.start()
    make = f'head -c {mib * MIB} /dev/urandom > "$TICKWORK_ARTIFACTS/big"'
    use = f'test "$(wc -c < "$TICKWORK_INPUTS/make/big")" = {mib * MIB}'
    steps = [{"name": "make", "command": make}, {"name": "use", "after": ["make"], "command": use}]
    began, run_id, times = time.monotonic(), up.start_run("big", steps=steps, group=group), []
    while not times or state_of(up, run_id) != "succeeded":
        times.append(plain_run(up))
    print(f"{mib:,} MiB made, stored and handed on: {time.monotonic() - began:.1f} s")
    report("meanwhile", times)

    began, times = time.monotonic(), []
    command = tickwork("artifacts", "download", run_id, "--to", folder)
    with subprocess.Popen(command, env=up.env, stdout=subprocess.DEVNULL) as download:
        while not times or download.poll() is None:
            times.append(plain_run(up))
    assert download.returncode == 0
    print(f"Downloaded and checked: {time.monotonic() - began:.1f} s")
    report("meanwhile", times)
    for role, peak in sorted(peaks.of.items()):
        before = f", from {at_rest[role] / MIB:.0f}" if role in at_rest else ""
        print(f"Peak of {role}: {peak / MIB:.0f} MiB{before}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mib", type=int, default=1024)
    parser.add_argument("--agent", action="store_true", help="execute on an agent")
    parser.add_argument("--bucket", action="store_true", help="store in a MinIO server")
    options = parser.parse_args()
    with ExitStack() as exits:
        folder, settings = Path(exits.enter_context(tempfile.TemporaryDirectory())), {}
        if options.bucket:
            os.environ.update(ISOLATED)
            server = exits.enter_context(S3Server(folder / "s3"))
            server.client().create_bucket(Bucket="bench")
            settings["TICKWORK_STORAGE_URL"] = server.url("bench")
        up = exits.enter_context(Up(folder, settings=settings, from_nothing=True))
        if options.agent:
            token = up.api("POST", "/join-tokens", json={"groups": ["edge"]}).json()["token"]
            program = plain_http.request("GET", f"{up.url}/agent.pyz").content
            machine = exits.enter_context(Machine(program))
            machine.start(f"--url={up.url}", "--join-token", token, "--name=far")
        measure(up, folder, options.mib, "edge" if options.agent else "default")


if __name__ == "__main__":
    main()
