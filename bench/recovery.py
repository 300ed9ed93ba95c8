"""How long after a fault a run goes on, with the default heartbeat and lease."""

import argparse
import random
import signal
import statistics
import sys
import time
from collections.abc import Callable
from contextlib import suppress

import psutil

from bench.findings import Findings
from bench.installation import installation
from tests.support.cluster import Cluster, Role
from tests.support.waiting import wait_until

Fault = Callable[[Cluster, Role, str], None]


def kill_with_runner(cluster: Cluster, trigger: Role, name: str) -> None:
    trigger.kill()
    cluster.runner(name).kill()


def kill_every_process(cluster: Cluster, trigger: Role, name: str) -> None:
    """As when a machine dies: nothing is left that could tell."""
    trigger.send(signal.SIGSTOP)
    for process in psutil.Process(trigger.process.pid).children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            process.kill()
    trigger.kill()


# With the target in seconds. A node that only falls silent has its whole lease.
FAULTS: dict[str, tuple[Fault, int]] = {
    "trigger-killed": (lambda cluster, trigger, name: trigger.kill(), 10),
    "runner-killed": (lambda cluster, trigger, name: cluster.runner(name).kill(), 10),
    "both-killed": (kill_with_runner, 10),
    "trigger-stopped": (lambda cluster, trigger, name: trigger.send(signal.SIGSTOP), 25),
    "machine-lost": (kill_every_process, 25),
}


def seconds_to_retry(cluster: Cluster, name: str, fault: Fault) -> float:
    """From the fault to the second attempt's first stamp, which must follow the first's last."""
    from tests.support.domain import define, request_run
    from tickwork.core.db.clock import database_now
    from tickwork.core.runs import control

    def stamps(attempt: int) -> list[float]:
        return [float(line) for line in cluster.lines(f"{name}.{attempt}")]

    note = f"date +%s.%N >> {cluster.shared}/{name}.$TICKWORK_ATTEMPT"
    command = f"while :; do {note}; sleep 0.1; done"
    first = cluster.trigger(f"{name}-a", f"--group={name}")
    run = request_run(define(name, command=command, group=name, retries=1, retry_delay=0))
    wait_until(lambda: stamps(1), "the first attempt")
    second = cluster.trigger(f"{name}-b", f"--group={name}")
    time.sleep(random.uniform(2, 4))  # Anywhere between two heartbeats.
    struck_at = time.time()
    fault(cluster, first, f"{name}-a")
    wait_until(lambda: len(stamps(2)) > 10, "the second attempt", timeout=120)
    if max(stamps(1)) > min(stamps(2)):
        sys.exit(f"The two attempts of {name} executed side by side.")
    control.stop(run.pk, by="bench", now=database_now())
    for trigger in (first, second):
        trigger.send(signal.SIGCONT)
        trigger.send(signal.SIGTERM)
        trigger.wait()
    return min(stamps(2)) - struck_at


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--database", choices=("mariadb", "mysql"), default="mariadb")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--fault", choices=FAULTS, action="append", help="by default, all")
    options = parser.parse_args()
    with installation(options.database) as cluster:
        cluster.monitor()
        found = Findings("Fault", "Median", "Least", "Most")
        for title in options.fault or FAULTS:
            fault, target = FAULTS[title]
            names = [f"{title}-{number}" for number in range(options.rounds)]
            seconds = [seconds_to_retry(cluster, name, fault) for name in names]
            figures = statistics.median(seconds), min(seconds), max(seconds)
            found.judge(title, *figures, target=f"at most {target}", is_met=max(seconds) <= target)
        print(f"Seconds until the retry executes, {options.database}\n\n{found}")
    sys.exit(not found.are_met)


if __name__ == "__main__":
    main()
