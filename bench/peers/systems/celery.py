"""Celery with beat: Redis as the broker, and results in the same MariaDB as Tickwork's."""

import os
import re
import signal
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil

from bench.peers import environments
from bench.peers.job import SLOTS, Job, NoFigure, wait_for
from bench.peers.processes import PROGRAMS, Client, Service, families
from tests.support.servers import DatabaseServer, RedisServer

# `solo` has one slot only, and `eventlet` works as `gevent` does.
POOLS = ("prefork", "threads", "gevent")
# These serve a cluster of workers, and would only cost a single one time.
ALONE = ("--without-gossip", "--without-mingle", "--without-heartbeat")


class Celery:
    def __init__(self, pool: str, folder: Path, database: DatabaseServer, exits: ExitStack) -> None:
        self.name = f"Celery, {pool}"
        self._folder, self._database, self._exits = folder, database, exits
        self._schema, self._sent = f"celery_{pool}", 0
        self._programs = environments.prepare("celery")
        self._env = {
            "PATH": os.defpath,
            "PYTHONPATH": str(PROGRAMS),
            "BROKER": exits.enter_context(RedisServer(folder / "redis")).url,
            "RESULTS": f"db+{database.create_database(self._schema)}",
        }
        flags = [f"--pool={pool}", f"--concurrency={SLOTS}", *ALONE]
        self._worker = self._start("celery_app", "worker", *flags)
        client = [self._programs / "python", PROGRAMS / "celery_app.py"]
        self._client = exits.enter_context(Client(client, folder / "client.log", self._env))
        self._beat: Service | None = None
        self._send("true", 1)  # Which makes the table of results.
        self.settle()

    def burst(self, job: Job, runs: int) -> None:
        self._worker.process.send_signal(signal.SIGSTOP)
        self._send(job.command, runs)
        self._worker.process.send_signal(signal.SIGCONT)

    mixed_burst = burst

    def herd(self, job: Job, schedules: int) -> int:
        return self._restart_beat(job.name, job.command, schedules)

    def kicker(self, job: Job) -> Callable[[], int]:
        return lambda: self._send(job.command, 1)

    def chain(self, job: Job, steps: int) -> None:
        self._sent += steps
        self._client.call("send_chain", job.command, steps)

    def settle(self) -> None:
        def count(condition: str) -> int:
            self._worker.require_alive()
            table = f"{self._schema}.celery_taskmeta"
            return self._database.execute(f"SELECT COUNT(*) FROM {table} WHERE {condition}")[0][0]

        wait_for(lambda: count("TRUE") >= self._sent, f"the results of {self.name}")
        if failures := count("status <> 'SUCCESS'"):
            raise NoFigure(f"{failures} runs of {self.name} did not succeed.")

    def processes(self) -> set[psutil.Process]:
        if not self._beat:
            self._restart_beat("idle", "true", schedules=0)
            self.settle()
        return families([self._worker.process.pid, self._beat.process.pid])

    def _send(self, command: str, count: int) -> int:
        self._sent += count
        return self._client.call("send", command, count)

    def _restart_beat(self, name: str, command: str, schedules: int) -> int:
        """Beat reads its schedules only as it starts. Return when they are due."""
        if self._beat:
            self._beat.kill()
        self._sent += schedules + 1  # With its warm-up.
        herd = {"COMMAND": command, "SCHEDULES": str(schedules)}
        beat = self._beat = self._start("celery_herd", "beat", f"--schedule={name}", **herd)
        wait_for(lambda: beat.has_said("is due at"), f"the beat of {self.name}")
        return int(re.search(r"is due at (\d+)", beat.log.read_text())[1])

    def _start(self, app: str, role: str, *flags: str, **env: str) -> Service:
        command = [self._programs / "celery", f"--app={app}", role, *flags]
        log = self._folder / f"celery-{role}.log"
        return self._exits.enter_context(Service(command, log, {**self._env, **env}))


@contextmanager
def running(pool: str, folder: Path, database: DatabaseServer) -> Iterator[Celery]:
    with ExitStack() as exits:
        yield Celery(pool, folder / f"celery-{pool}", database, exits)
