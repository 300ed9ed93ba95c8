"""One node's tasks print, browsers tail them, and scheduled runs must start on time meanwhile."""

import shlex
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from bench import footprint, levelling
from bench.chatty.browser import Browser
from bench.findings import Findings, percentile
from tests.support.cluster import Cluster, Role
from tests.support.domain import define, request_run
from tests.support.waiting import wait_until
from tests.webui.server.support import Web, signed_in
from tickwork.core.db.clock import database_now
from tickwork.core.logs import log_tail
from tickwork.core.models import Attempt, Run
from tickwork.core.runs import control

LINE_BYTES = 100
LINES_A_SECOND, LINES_A_SECOND_IF_FAST = 100, 2000  # Every tenth task is fast.
MAX_LOG = 1024**3
PROBES = 3
FLOODERS = 4
ON_TIME_MS = 500
LONGEST_LAG_MS = 500
MOST_WEB_CPU = 100 / 3
TIMEOUT = 90


class Size(NamedTuple):
    tasks: int
    browsers: int
    seconds: int


@dataclass
class Figures:
    lines_a_second: float
    lateness: list[float]
    browsers: list[Browser]
    samples: list[levelling.Sample]
    cores: dict[str, float]


def chatter(lines_a_second: int) -> str:
    """Ten times a second, with no new process: `read` waits on a pipe that stays silent."""
    line = f"@%s {'x' * (LINE_BYTES - 20)}\\n"
    script = (
        "exec 3<> <(:); while :; do "
        f"printf -v line '{line}' $EPOCHREALTIME; "
        f'printf -v text "$line%.0s" {{1..{lines_a_second // 10}}}; echo -n "$text"; '
        "read -t 0.1 -u 3; done"
    )
    return f"LC_ALL=C exec bash -c {shlex.quote(script)}"


def shipped_lines(runs: list[Run]) -> int:
    attempts = Attempt.objects.filter(run__in=runs).values_list("pk", flat=True)
    return sum(log_tail.measure(pk).lines for pk in attempts)


def await_whole_logs(runs: list[Run]) -> None:
    whole = Attempt.objects.filter(run__in=runs).with_log_complete().filter(log_complete=True)
    deadline = time.monotonic() + TIMEOUT
    while whole.count() < len(runs):
        if time.monotonic() > deadline:
            sys.exit(f"The logs were not whole after {TIMEOUT} s.")
        time.sleep(0.1)


class Probes:
    """Runs that are due every second, and note when they start."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        command = f"echo $TICKWORK_RUN_ID $(date +%s%N) >> {cluster.shared}/probes"
        for number in range(PROBES):
            define(f"probe-{number}", command=command, every=1, concurrency=None)

    def lateness(self, since: float, until: float) -> list[float]:
        """In milliseconds. One that has not started counts as late until now."""
        time.sleep(1)
        starts = {
            int(pk): int(at) / 1e9 for pk, at in map(str.split, self._cluster.lines("probes"))
        }
        planned = Run.objects.exclude(planned_at=None).values_list("pk", "planned_at")
        due = {pk: at.timestamp() for pk, at in planned if since <= at.timestamp() <= until}
        return [1000 * (starts.get(pk, time.time()) - at) for pk, at in due.items()]


def tail(size: Size, web: Web, roles: dict[str, Role], probes: Probes) -> Figures:
    rates = [LINES_A_SECOND if n % 10 else LINES_A_SECOND_IF_FAST for n in range(size.tasks)]
    runs = [
        request_run(define(f"chatty-{number}", command=chatter(rate), max_log=MAX_LOG))
        for number, rate in enumerate(rates)
    ]
    started = Attempt.objects.filter(run__in=runs)
    wait_until(lambda: started.count() == len(runs), "the tasks to start", timeout=TIMEOUT)
    browsers = [Browser(web, signed_in(), runs[n % len(runs)].pk) for n in range(size.browsers)]
    wait_until(lambda: all(b.lags or b.faults for b in browsers), "the pages", timeout=TIMEOUT)
    for browser in browsers:
        browser.forget_times()
    lines, cpu, began = shipped_lines(runs), footprint.cpu_seconds(roles), time.time()
    samples: list[levelling.Sample] = []
    while (seconds := time.time() - began) < size.seconds:
        held = {name: n for name, n in footprint.measure(roles).items() if "memory" in name}
        samples.append({"seconds": seconds, **held})
        time.sleep(1)
    lines, ended = shipped_lines(runs) - lines, time.time()
    used: Counter[str] = footprint.cpu_seconds(roles) - cpu
    for browser in browsers:
        browser.close()
    for browser in browsers:
        browser.join()
    for each in runs:
        control.stop(each.pk, by="bench", now=database_now())
    await_whole_logs(runs)
    cores = {name: spent / (ended - began) for name, spent in used.items()}
    return Figures(lines / (ended - began), probes.lateness(began, ended), browsers, samples, cores)


def flood(megabytes: int, probes: Probes) -> Findings:
    lines = megabytes * 10**6 // LINE_BYTES // FLOODERS
    command = f"yes {'x' * (LINE_BYTES - 1)} | head -n {lines}"
    task = define("flood", command=command, max_log=MAX_LOG, concurrency=None)
    began = time.time()
    await_whole_logs(runs := [request_run(task) for _ in range(FLOODERS)])
    seconds, stored = time.time() - began, shipped_lines(runs)
    table = Findings(f"{FLOODERS} tasks print {megabytes} MB at full speed", "Measured")
    table.note("MB a second, into the database", stored * LINE_BYTES / 1e6 / seconds)
    table.note("Lines a second", stored / seconds)
    missing = FLOODERS * lines - stored
    table.judge("Lines missing", missing, target="none", is_met=not missing)
    late = max(probes.lateness(began - 1, began + seconds))
    name, target = "Greatest lateness of other runs, ms", f"at most {ON_TIME_MS}"
    table.judge(name, late, target=target, is_met=late <= ON_TIME_MS)
    return table


def compare(by_size: dict[Size, Figures]) -> Findings:
    table = Findings("", *(f"{size.tasks} tasks, {size.browsers} browsers" for size in by_size))

    def row(name: str, read: Callable[[Figures], float], most: float | None = None) -> None:
        values = [read(figures) for figures in by_size.values()]
        if most is None:
            table.note(name, *values)
        else:
            is_met = all(value <= most for value in values)
            table.judge(name, *values, target=f"at most {most:,.0f}", is_met=is_met)

    def worst(ages: Iterable[list[float]]) -> float:
        return 1000 * max(percentile(each or [float("inf")], 0.95) for each in ages)

    def page_time(figures: Figures) -> float:
        return 1000 * percentile([s for b in figures.browsers for s in b.page_seconds], 0.5)

    row("Lines stored a second", lambda f: f.lines_a_second)
    row("Lateness of other runs, median ms", lambda f: percentile(f.lateness, 0.5))
    row("Lateness of other runs, p99 ms", lambda f: percentile(f.lateness, 0.99), ON_TIME_MS)
    name = "Age of an answer's newest line in the slowest tail, p95 ms"
    row(name, lambda f: worst(b.lags for b in f.browsers), LONGEST_LAG_MS)
    row("The same of its oldest line", lambda f: worst(b.waits for b in f.browsers))
    row("Skips to the end", lambda f: sum(b.skips for b in f.browsers))
    row("Other gaps, and failures", lambda f: sum(len(b.faults) for b in f.browsers), 0)
    row("Refreshes of the page", lambda f: sum(len(b.page_seconds) for b in f.browsers))
    row("A refresh of the page, median ms", page_time)
    for name in next(iter(by_size.values())).cores:
        most = MOST_WEB_CPU if name == "web" else None
        row(f"CPU, % of a core: {name}", lambda f, name=name: 100 * f.cores.get(name, 0.0), most)
    return table


def run(cluster: Cluster, large: Size, flood_megabytes: int) -> bool:
    """Print the tables; return whether every target is met."""
    small = Size(max(1, large.tasks // 10), max(1, large.browsers // 10), large.seconds // 2)
    with Web(cluster.folder, workers=2) as web:
        trigger = cluster.trigger("node-1", f"--slots={large.tasks + 16}")
        roles = {"web": web, "monitor": cluster.monitor(), "trigger": trigger}
        probes = Probes(cluster)
        by_size = {size: tail(size, web, roles, probes) for size in (small, large)}
        for fault in {fault for f in by_size.values() for b in f.browsers for fault in b.faults}:
            print(fault, file=sys.stderr)
        tables = [compare(by_size), levelling.judge(by_size[large].samples)]
        print(*tables, sep="\n", flush=True)
        print(flooded := flood(flood_megabytes, probes))
    return all(table.are_met for table in [*tables, flooded])
