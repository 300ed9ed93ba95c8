"""One of each role under the load, sampled as it goes. No accident ends it: each is counted."""

import json
import math
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple, TextIO

from django.db import connection

from bench import footprint, levelling
from bench.findings import Findings
from bench.soak import stores
from bench.soak.load import Load
from tests.support.cluster import Cluster, Role
from tests.support.receivers import Receiver
from tests.support.servers import HOST
from tests.webui.server.support import Web, signed_in, with_token
from tickwork.core.models import Run, Task
from trigger.runner.spent_tokens import GENERATIONS, TOKENS_A_GENERATION

SLOTS = 16
JOURNAL_MIB = 16
SAMPLE_EVERY = 5
REPORT_EVERY = 60
# In seconds of load. So a slow machine misses the number of runs, and hoards no backlog.
LONGEST_QUEUE = 10
LAST_WAIT = 120
ERRORS_SHOWN = 10
RUNNER_MEMORY = "runner: memory, MiB"


class Terms(NamedTuple):
    seconds: float
    runs: int
    overtime: float


def run(cluster: Cluster, terms: Terms, samples: TextIO) -> bool:
    """Print the tables; return whether every target is met."""
    cluster.settings |= {
        "TICKWORK_JOURNAL_MIB": str(JOURNAL_MIB),
        "TICKWORK_ALERT_NETWORKS": f"{HOST}/32",
    }
    with Receiver() as receiver, Web(cluster.folder, workers=2, **cluster.settings) as web:
        roles = {
            "web": web,
            "worker": cluster.start("worker"),
            "monitor": cluster.monitor(),
            "trigger": cluster.trigger("node-1", f"--slots={SLOTS}"),
        }
        web.http.headers.update(with_token() | signed_in())
        trial = Trial(roles, Load(web.http, receiver.url, cluster.shared), terms, samples)
        with suppress(KeyboardInterrupt):  # What was measured until then is still judged.
            trial.run()
        judged = without_unfilled_runner(trial.samples)
        print(levels := levelling.judge(judged))
        print(growth := levelling.judge_growth(judged), flush=True)
        print(work := trial.sum_up(alerts=len(receiver.requests)))
        return levels.are_met and growth.are_met and work.are_met


def without_unfilled_runner(samples: list[levelling.Sample]) -> list[levelling.Sample]:
    """A runner remembers its last attempts. Its memory cannot be level until it has had so many."""
    kept = GENERATIONS * TOKENS_A_GENERATION
    if samples[len(samples) // 3]["ended"] >= kept:
        return samples
    held = [sample[RUNNER_MEMORY] for sample in samples if RUNNER_MEMORY in sample]
    print(
        f"The runner's memory, at most {max(held):.1f} MiB, is NOT JUDGED: "
        f"that takes {kept:,} runs in the first third.\n"
    )
    return [{name: n for name, n in each.items() if name != RUNNER_MEMORY} for each in samples]


class Trial:
    def __init__(self, roles: dict[str, Role], load: Load, terms: Terms, file: TextIO) -> None:
        self.samples: list[levelling.Sample] = []
        self._roles, self._load, self._terms, self._file = roles, load, terms, file
        self._accidents = self._restarts = 0
        self._cpu_before = footprint.cpu_seconds(roles)
        self._began = time.monotonic()

    @property
    def _seconds(self) -> float:
        return time.monotonic() - self._began

    def run(self) -> None:
        seconds, runs, overtime = self._terms
        sample_at = report_at = 0.0
        while self._seconds < seconds + (overtime if self._load.accepted.total() < runs else 0):
            with self._going_on():
                self._submit()
            # At any moment of the second, so that not every sample meets a fresh batch.
            time.sleep((len(self.samples) * 0.618 % 1) * (1 - self._seconds % 1))
            if self._seconds >= sample_at:
                sample_at = self._seconds + SAMPLE_EVERY
                use = self._load.look_at_a_page, self._load.cause_events
                for step in (self._restart_the_dead, self._sample, *use):
                    with self._going_on():
                        step()
            if self._seconds >= report_at:
                report_at += REPORT_EVERY
                self._say(f"{self._load.accepted.total():,} runs submitted")
                with self._going_on():
                    self._load.change_the_bundle()
            time.sleep(1 - self._seconds % 1)

    def _submit(self) -> None:
        seconds, runs, _ = self._terms
        due = min(runs, math.ceil(runs * (self._seconds + 1) / seconds))
        room = math.ceil(LONGEST_QUEUE * runs / seconds) - stores.queued()
        if (count := min(due - self._load.accepted.total(), room)) > 0:
            self._load.submit(count)

    def _sample(self) -> None:
        sample = {
            "seconds": self._seconds,
            "submitted": self._load.accepted.total(),
            "ended": stores.endings().total(),
            "queued": stores.queued(),
            **footprint.measure(self._roles),
            **stores.measure(),
        }
        self.samples.append(sample)
        print(json.dumps({name: round(n, 2) for name, n in sample.items()}), file=self._file)

    def _restart_the_dead(self) -> None:
        for name, role in self._roles.items():
            if role.process.poll() is not None:
                self._say(f"The {name} exited with {role.process.returncode}, and is started again")
                self._restarts += 1
                role.start()

    @contextmanager
    def _going_on(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._accidents += 1
            self._say(f"Going on after {error!r}")
            connection.close()

    def _say(self, news: str) -> None:
        print(f"{self._seconds / 60:5.1f} min: {news}", file=sys.stderr)

    def sum_up(self, *, alerts: int) -> Findings:
        seconds, cpu = self._seconds, footprint.cpu_seconds(self._roles) - self._cpu_before
        with self._going_on():
            self._await_the_count()
        ended, (least_seconds, least_runs, _) = stores.endings(), self._terms
        table = Findings("Work", "Measured")
        for name, amount, least in [
            ("Seconds", seconds, least_seconds),
            ("Runs executed, without steps", ended["succeeded"] + ended["failed"], least_runs),
        ]:
            table.judge(name, amount, target=f"at least {least:,.0f}", is_met=amount >= least)
        planned = sum(Task.objects.values_list("runs_planned", flat=True))
        expected = self._load.runs_caused + planned
        for name, count in {
            "Runs that neither succeeded nor failed": max(
                0, expected - ended["succeeded"] - ended["failed"]
            ),
            "Roles that had to be started again": self._restarts,
            "Errors in the roles' logs": self._count_errors(),
            "Requests and samples that failed": self._accidents,
        }.items():
            table.judge(name, count, target="none", is_met=not count)
        table.note("Runs that failed", ended["failed"])
        table.note("Alerts delivered", alerts)
        for name, used in cpu.items():
            table.note(f"CPU a run, µs: {name}", used * 1e6 / max(1, ended.total()))
        return table

    def _await_the_count(self) -> None:
        Task.objects.update(next_at=None)  # Ends the schedules, and keeps their counts of runs.
        deadline = time.monotonic() + LAST_WAIT
        while time.monotonic() < deadline and (
            self._load.has_files_waiting or Run.objects.filter(counted=0).exists()
        ):
            time.sleep(0.5)

    def _count_errors(self) -> int:
        count = 0
        for name, role in self._roles.items():
            with role.log.open(errors="replace") as log:
                for line in log:
                    if "ERROR" in line or '"level": "error"' in line:
                        count += 1
                        if count <= ERRORS_SHOWN:
                            self._say(f"{name}: {line.strip()[:500]}")
        return count
