"""How much later than a plain command a run starts with a cached bundle and environment."""

import argparse
import io
import os
import random
import secrets
import statistics
import sys
import tempfile
import time
import zipfile
from contextlib import ExitStack
from pathlib import Path

from bench.findings import Findings, percentile
from tests.support import plain_http
from tests.support.packages import serving_index
from tests.support.servers import DatabaseServer, RedisServer
from tests.support.up import Up
from tests.support.waiting import wait_until
from tests.trigger.agent.support import Machine

TARGET_MS = 100
NOW = "date +%s.%N"


def start_ms(up: Up, task: str, pause: float) -> float:
    """From the request to the task's first instruction, by the task's own clock."""
    asked = time.time()
    run_id = up.api("POST", f"/projects/default/tasks/{task}/runs").json()["id"]
    time.sleep(pause)  # Asking sooner would compete with the start.

    def if_ended() -> dict[str, str] | None:
        run = up.api("GET", f"/runs/{run_id}").json()
        return run if run["finished_at"] and run["attempts"][-1]["log_complete"] else None

    run = wait_until(if_ended, f"run {run_id} to end", timeout=300)
    assert run["state"] == "succeeded", run["reason"]
    return (float(up.api("GET", f"/runs/{run_id}/log").text.split()[-1]) - asked) * 1000


def measure(up: Up, index: str, group: str, options: argparse.Namespace) -> Findings:
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        archive.writestr("requirements.txt", f"--index-url {index}\npie\n")
        for n in range(1, options.files):
            archive.writestr(f"package{n // 50}/module{n}.py", os.urandom(2048).hex())
    up.api("PUT", "/projects/default/bundles/code", content=data.getvalue())
    in_python = "python3 -c 'import pie, time; print(time.time())'"
    tasks = {
        "plain": {"command": NOW},
        "bundle": {"command": NOW, "bundle": "code"},
        "python": {"command": in_python, "bundle": "code"},
    }
    times: dict[str, list[float]] = {name: [] for name in tasks}
    for name, task in tasks.items():
        env = {"PIP_CONFIG_FILE": os.devnull}
        up.api("PUT", f"/projects/default/tasks/{name}", json={**task, "group": group, "env": env})
        start_ms(up, name, options.pause)
    for _ in range(options.runs):
        for name in random.sample(list(tasks), len(tasks)):
            times[name].append(start_ms(up, name, options.pause))

    findings = Findings("Run", "Median, ms", "p95, ms", "Later than plain, ms")
    plain = statistics.median(times["plain"])
    findings.note("A plain command", plain, percentile(times["plain"], 0.95), "")
    for name, words in (
        ("bundle", "With both"),
        ("python", "With both, until Python has imported"),
    ):
        median = statistics.median(times[name])
        cells = words, median, percentile(times[name], 0.95), median - plain
        findings.judge(*cells, target=f"{TARGET_MS} ms", is_met=median - plain <= TARGET_MS)
    return findings


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=1000)
    parser.add_argument("--runs", type=int, default=30)
    parser.add_argument("--pause", type=float, default=1.0, help="seconds from a run to the next")
    parser.add_argument("--agent", action="store_true", help="execute on an agent")
    options = parser.parse_args()
    with ExitStack() as exits:
        folder = Path(exits.enter_context(tempfile.TemporaryDirectory()))
        folder.chmod(0o711)  # Under root, the task's user must reach its environment.
        index = exits.enter_context(serving_index())
        # With Redis, as the wait for an embedded trigger's next poll would drown the difference.
        database = exits.enter_context(DatabaseServer("mariadb", folder / "mariadb"))
        settings = {
            "TICKWORK_DATABASE_URL": database.create_database("tickwork"),
            "TICKWORK_REDIS_URL": exits.enter_context(RedisServer(folder / "redis")).url,
            "TICKWORK_SECRET_KEY": secrets.token_urlsafe(48),
            "TICKWORK_CACHE_DIR": str(folder / "caches"),
        }
        up = exits.enter_context(Up(folder, settings=settings))
        if options.agent:
            token = up.api("POST", "/join-tokens", json={"groups": ["edge"]}).json()["token"]
            program = plain_http.request("GET", f"{up.url}/agent.pyz").content
            machine = exits.enter_context(Machine(program))
            machine.start(f"--url={up.url}", "--join-token", token, "--name=far")
        findings = measure(up, index.url, "edge" if options.agent else "default", options)
    print(findings)
    sys.exit(not findings.are_met)


if __name__ == "__main__":
    main()
