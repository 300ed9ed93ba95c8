"""How long after a fault a run goes on, with the default heartbeat and lease."""

import argparse
import random
import signal
import statistics
import sys
import time
from collections.abc import Callable

from bench.installation import installation
from tests.support.cluster import Cluster, Role
from tests.support.waiting import wait_until

TARGET = 25
Fault = Callable[[Cluster, Role, str], None]
FAULTS: dict[str, Fault] = {
    "trigger killed": lambda cluster, trigger, name: trigger.kill(),
    "trigger stopped": lambda cluster, trigger, name: trigger.send(signal.SIGSTOP),
    "runner killed": lambda cluster, trigger, name: cluster.runner(name).kill(),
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
    options = parser.parse_args()
    with installation(options.database) as cluster:
        cluster.monitor()
        print(f"Seconds until the retry executes, {options.database}: median (range)")
        for title, fault in FAULTS.items():
            names = [f"{title.replace(' ', '-')}-{number}" for number in range(options.rounds)]
            seconds = [seconds_to_retry(cluster, name, fault) for name in names]
            verdict = "met" if max(seconds) <= TARGET else "MISSED"
            spread = f"{statistics.median(seconds):.1f} ({min(seconds):.1f} to {max(seconds):.1f})"
            print(f"{title}: {spread}; target {TARGET} {verdict}")


if __name__ == "__main__":
    main()
