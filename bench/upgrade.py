"""A rolling upgrade under load: migrate, restart role by role, and account for every run."""

import argparse
import itertools
import os
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from datetime import timedelta

import httpx

from bench.installation import installation
from tests.support.cluster import Cluster, Role, tickwork
from tests.support.servers import free_port
from tests.support.waiting import wait_until

TASKS = 10
SETTLE = 3  # Seconds of load on each mixture of releases.


class Submitter(threading.Thread):
    """Asks for runs as a client behind a proxy does: at the other web node if one is away."""

    def __init__(self, urls: list[str], token: str) -> None:
        super().__init__(daemon=True)
        self.urls, self.token = urls, token
        self.accepted: list[int] = []
        self.errors: list[int] = []
        self.stop = threading.Event()

    def run(self) -> None:
        with httpx.Client(timeout=30, headers={"Authorization": f"Bearer {self.token}"}) as client:
            urls = itertools.cycle(self.urls)
            while not self.stop.wait(0.1):
                key = {"Idempotency-Key": f"request-{len(self.accepted)}"}
                try:
                    url = f"{next(urls)}/api/v1/projects/default/tasks/asked/runs"
                    answer = client.post(url, headers=key)
                except httpx.TransportError:
                    continue
                if answer.is_success:
                    self.accepted.append(answer.json()["id"])
                else:
                    self.errors.append(answer.status_code)


def is_healthy(url: str) -> bool:
    try:
        return httpx.get(f"{url}/healthz").is_success
    except httpx.TransportError:
        return False


def restart(role: Role, number: signal.Signals, release: dict[str, str]) -> None:
    role.send(number)
    role.wait()
    role.env |= release
    role.start()


def upgrade(cluster: Cluster, *, new_protocol: bool) -> list[str]:
    """Return what went wrong."""
    from tests.support.domain import define, fresh, request_run
    from tests.support.next_release import make_next_release
    from tickwork.core.models import Run, Schema

    release = make_next_release(cluster.folder / "next", new_protocol=new_protocol)
    stamp = f"echo $TICKWORK_RUN_ID >> {cluster.shared}/starts"
    triggers = [cluster.trigger(name) for name in ("a", "b")]
    monitors = [cluster.monitor() for _ in range(2)]
    workers = [cluster.start("worker") for _ in range(2)]
    binds = [f"127.0.0.1:{free_port()}" for _ in range(2)]
    webs = {f"http://{bind}": cluster.start("web", f"--bind={bind}") for bind in binds}
    wait_until(lambda: all(map(is_healthy, webs)), "the web nodes", timeout=120)

    count = f"n=0; until [ -e {cluster.shared}/end ]; do n=$((n+1)); echo $n; sleep 0.1; done"
    long_run = request_run(define("long", command=f"{stamp}; {count}; echo last $n", node="a"))
    wait_until(lambda: cluster.lines("starts"), "the long run")
    ticks = {"command": f"{stamp}; sleep 0.5", "concurrency": None}
    define("asked", **ticks)
    for number in range(TASKS):
        define(f"tick-{number}", every=1, **ticks)
    token = subprocess.check_output(tickwork("token", "create", "load", "--superuser"), text=True)
    submitter = Submitter(list(webs), token.strip())
    submitter.start()

    time.sleep(SETTLE)
    before = Schema.objects.get().version
    subprocess.run(tickwork("migrate"), env=os.environ | release, check=True)
    assert Schema.objects.get().version == before + 1
    for trigger in triggers:
        time.sleep(SETTLE)
        restart(trigger, signal.SIGUSR1, release)
        trigger.await_line("has joined", times=2)
    for monitor in monitors:
        restart(monitor, signal.SIGTERM, release)
        monitor.await_line("is watching", times=2)
    for worker in workers:
        restart(worker, signal.SIGTERM, release)
    for url, web in webs.items():
        time.sleep(SETTLE)
        restart(web, signal.SIGTERM, release)
        wait_until(lambda url=url: is_healthy(url), url, timeout=120)
    time.sleep(SETTLE)

    submitter.stop.set()
    submitter.join()
    problems = [f"the API answered {status}" for status in submitter.errors]
    if fresh(long_run).is_finished:
        problems.append("the long run did not outlive the upgrade")
    (cluster.shared / "end").touch()
    for number in range(TASKS):
        url = f"{next(iter(webs))}/api/v1/projects/default/tasks/tick-{number}/pause"
        httpx.post(url, headers={"Authorization": f"Bearer {submitter.token}"}).raise_for_status()
    wait_until(lambda: not Run.objects.unfinished().exists(), "the last runs", timeout=120)
    if new_protocol:
        for trigger in triggers:
            trigger.await_line("The runner is replaced")
    return [*problems, *audit(cluster, submitter.accepted), *audit_log(long_run.pk)]


def audit(cluster: Cluster, accepted: list[int]) -> list[str]:
    from tickwork.core.models import Run

    runs, starts = list(Run.objects.all()), Counter(map(int, cluster.lines("starts")))
    problems = [
        f"run {run.pk} is {run.state} ({run.reason}), and started {starts[run.pk]} times"
        for run in runs
        if (run.state, starts[run.pk]) != ("succeeded", 1)
    ]
    asked = Run.objects.filter(task__name="asked").values_list("pk", flat=True)
    if sorted(asked) != sorted(accepted):
        problems.append(f"{len(accepted)} requests were accepted, and made {len(asked)} runs")
    for number in range(TASKS):
        due = sorted(Run.objects.filter(task__name=f"tick-{number}").values_list("due_at"))
        if {b - a for (a,), (b,) in itertools.pairwise(due)} != {timedelta(seconds=1)}:
            problems.append(f"tick-{number} lacks or repeats a due time")
    problems += [
        f"{role.log.name}: {role.output}"
        for role in cluster.roles
        if "Traceback" in role.output or role.process.poll() is not None
    ]
    latest = max((run.started_at - run.due_at).total_seconds() for run in runs if run.started_at)
    print(f"{len(runs)} runs, {len(accepted)} by request; the latest began {latest:.1f} s late")
    return problems


def audit_log(run_id: int) -> list[str]:
    from tickwork.core.logs import logs
    from tickwork.core.models import Attempt

    attempt = Attempt.objects.get(run=run_id)
    wait_until(lambda: "last" in "".join(logs.pages(attempt.pk)), "the long run's log")
    *lines, last = "".join(logs.pages(attempt.pk)).splitlines()
    print(f"The long run logged {len(lines)} lines")
    is_whole = lines == [str(n + 1) for n in range(int(last.split()[1]))]
    return [] if is_whole else ["the long run's log has a gap or a repeat"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--database", choices=("mariadb", "mysql"), default="mariadb")
    parser.add_argument("--new-protocol", action="store_true", help="the runner's changes too")
    options = parser.parse_args()
    with installation(options.database) as cluster:
        problems = upgrade(cluster, new_protocol=options.new_protocol)
    print("\n".join(problems) or "No run was lost or doubled")
    sys.exit(bool(problems))


if __name__ == "__main__":
    main()
