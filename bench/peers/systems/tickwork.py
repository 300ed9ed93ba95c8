"""Tickwork at its default settings, driven through its REST API."""

import math
import signal
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from itertools import cycle, islice, product
from pathlib import Path

import psutil

from bench.peers.api import Api
from bench.peers.job import SLOTS, Job, NoFigure, wait_for
from bench.peers.processes import families
from tests.support.cluster import Cluster, Role
from tests.support.servers import HOST, DatabaseServer, free_port
from tests.support.up import Up

API = "/api/v1"
PROJECT = "/projects/default"
NODE = "node-1"
LARGEST_BATCH = 1000
MOMENT_SECONDS = 0.2
TEAMS = tuple(f"/projects/team-{number}" for number in range(10))
MIXED_CONCURRENCIES = (1, 1, 1, 1, None)  # Of each project's tasks.


class Embedded:
    name = "Tickwork, embedded"

    def __init__(self, api: Api) -> None:
        self._api = api
        self._projects = {PROJECT}  # Those that have had runs since the last `settle`.
        wait_for(api.is_listening, f"the API of {self.name}")

    def burst(self, job: Job, runs: int) -> None:
        self._define(job.name, command=job.command, concurrency=None)
        self._release_at_once({PROJECT: [job.name] * runs})

    def settle(self) -> None:
        wait_for(lambda: not self._any_run("waiting", "queued", "running"), "the runs to end")
        if run := self._any_run("failed", "crashed", "stopped", "skipped", "missed"):
            raise NoFigure(f"A run did not succeed: {run}")
        self._projects = {PROJECT}

    def _define(self, name: str, project: str = PROJECT, **fields: object) -> None:
        self._api("PUT", f"{project}/tasks/{name}", fields)

    def _release_at_once(self, tasks_by_project: Mapping[str, list[str]]) -> None:
        self._api("POST", "/hold")
        for project, tasks in tasks_by_project.items():
            for first in range(0, len(tasks), LARGEST_BATCH):
                batch = [{"task": task} for task in tasks[first : first + LARGEST_BATCH]]
                self._api("POST", f"{project}/runs/batch", {"runs": batch})
        self._api("POST", "/release")

    def _any_run(self, *states: str) -> object:
        for state, project in product(states, self._projects):
            if runs := self._api("GET", f"{project}/runs?state={state}&limit=1")["items"]:
                return runs[0]
        return None


class Monitor:
    """The monitor works even when nothing runs, so it is frozen during other systems' turns."""

    def __init__(self, role: Role, database: DatabaseServer) -> None:
        self._role, self._database, self._is_frozen = role, database, False

    def freeze(self) -> None:
        wait_for(lambda: self._is_frozen or self._try_to_freeze(), "the monitor's transaction")

    def thaw(self) -> None:
        if self._is_frozen:
            self._role.send(signal.SIGCONT)
            self._is_frozen = False
            time.sleep(MOMENT_SECONDS)  # For the passes that it has missed.

    def _try_to_freeze(self) -> bool:
        """Frozen inside a transaction, it could hold a lock that the trigger needs."""
        self._role.send(signal.SIGSTOP)
        time.sleep(MOMENT_SECONDS)
        self._is_frozen = not self._database.execute("SELECT 1 FROM information_schema.innodb_trx")
        if not self._is_frozen:
            self._role.send(signal.SIGCONT)
        return self._is_frozen


class Tickwork(Embedded):
    name = "Tickwork"

    def __init__(self, api: Api, cluster: Cluster, trigger_pid: int, monitor: Monitor) -> None:
        super().__init__(api)
        self._cluster, self._trigger_pid, self._monitor = cluster, trigger_pid, monitor

    def notice_turn(self, system: object) -> None:
        if system is self:
            self._monitor.thaw()
        else:
            self._monitor.freeze()

    def serial_burst(self, job: Job, runs: int, tasks: int) -> None:
        names = [f"serial-{number}" for number in range(tasks)]
        for name in names:
            self._define(name, command=job.command, concurrency=1)
        self._release_at_once({PROJECT: [names[number % tasks] for number in range(runs)]})

    def mixed_burst(self, job: Job, runs: int) -> None:
        tasks = {f"task-{number}": most for number, most in enumerate(MIXED_CONCURRENCIES)}
        self._share_among_teams(job)
        for project in TEAMS:
            for name, concurrency in tasks.items():
                self._define(name, project, command=job.command, concurrency=concurrency, retries=1)
        by_project = defaultdict(list)
        for name, project in islice(cycle(product(tasks, TEAMS)), runs):
            by_project[project].append(name)
        self._release_at_once(by_project)

    def herd(self, job: Job, schedules: int) -> int:
        self._share_among_teams(job)
        # The due time must lie beyond the saving of every schedule, which a first one times.
        seconds_each = self._schedule_herd(job, min(schedules, 10), due=int(time.time()) - 60)
        due = math.ceil(time.time() + 1.5 * seconds_each * schedules + 1)
        self._schedule_herd(job, schedules, due)
        if time.time() > due - 0.25:
            raise NoFigure("The herd was due before it was saved: the machine is too busy.")
        return due

    def kicker(self, job: Job) -> Callable[[], int]:
        self._define(job.name, command=job.command)

        def kick() -> int:
            asked = time.time_ns()
            self._api("POST", f"{PROJECT}/tasks/{job.name}/runs")
            return asked

        return kick

    def direct_kicker(self, job: Job) -> Callable[[], int]:
        from tickwork.core.db.clock import database_now
        from tickwork.core.models import Project
        from tickwork.core.submitting import requests

        self._define(job.name, command=job.command)
        project = Project.named("default")

        def kick() -> int:
            asked = time.time_ns()
            requests.run_now(project, job.name, by="bench", now=database_now())
            return asked

        return kick

    def chain(self, job: Job, steps: int) -> None:
        chain = [
            {"name": f"step-{n}", "command": job.command, "after": [f"step-{n - 1}"] if n else []}
            for n in range(steps)
        ]
        self._define(job.name, steps=chain)
        self._api("POST", f"{PROJECT}/tasks/{job.name}/runs")

    def processes(self) -> set[psutil.Process]:
        return families([self._trigger_pid, *(each.pid for each in self._cluster.runners(NODE))])

    trigger_processes = processes

    def _share_among_teams(self, job: Job) -> None:
        job.file.touch()
        job.file.chmod(0o666)  # Under root, each project's tasks have a user of their own.
        self._projects.update(TEAMS)
        for project in TEAMS:
            self._api("PUT", project, {"groups": ["default"]})

    def _schedule_herd(self, job: Job, schedules: int, due: int) -> float:
        """Return the seconds that each took to save."""
        began, cron = time.monotonic(), f"{datetime.fromtimestamp(due, UTC):%S %M %H} * * *"
        for number, project in zip(range(schedules), cycle(TEAMS)):
            self._define(f"herd-{number}", project, command=job.command, cron=cron)
        return (time.monotonic() - began) / schedules


@contextmanager
def running(cluster: Cluster, database: DatabaseServer) -> Iterator[Tickwork]:
    from tickwork.core.accounts import tokens

    address = f"{HOST}:{free_port()}"
    web = cluster.start("web", f"--bind={address}")
    try:
        monitor = Monitor(cluster.monitor(), database)
        trigger = cluster.trigger(NODE, f"--slots={SLOTS}")
        with closing(Api(address, API, tokens.create_for_superuser("bench"))) as api:
            yield Tickwork(api, cluster, trigger.process.pid, monitor)
    finally:
        web.process.terminate()  # A kill would leave its workers behind.
        web.wait()


@contextmanager
def embedded(folder: Path) -> Iterator[Embedded]:
    up = Up(folder, f"--slots={SLOTS}", from_nothing=True)
    with up, closing(Api(up.bind, API, up.token)) as api:
        yield Embedded(api)
