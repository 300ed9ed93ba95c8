"""The cluster's roles, each restarted as a service manager would. Nothing here kills a task."""

import os
import re
import socket
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import psutil

from bench.chaos import plan
from bench.chaos.evidence import Evidence, Harm, Incident, Spell
from bench.chaos.front import Front
from bench.chaos.sandbox import NEW_PID_NAMESPACE, mount_tmpfs
from tests.support.clocks import FalseClock
from tests.support.cluster import Role, tickwork
from tests.support.proxy import Proxy
from tests.support.servers import HOST, free_port

TIMEOUT = 2.0  # For a target that an earlier fault has left down.
RESTART_SECONDS = 1.0
DISK_MEGABYTES = 64
SLOTS = 12
HUNG_AFTER = 0.5
HELLO = b"POST /gateway/v1/hello HTTP/1.0\r\n\r\n"
OFFER: dict[str, float] = {"cpus": 4, "memory": 1024**3}
HIDING_CGROUPS = [
    *("unshare", "--mount", "sh", "-c"),
    *('mount -n -t tmpfs none /sys/fs/cgroup && exec "$@"', "-"),
]
WRAPPERS = {
    plan.PID_ONE: NEW_PID_NAMESPACE,
    plan.WITHOUT_CGROUPS: HIDING_CGROUPS,
    plan.ODD_AGENT: HIDING_CGROUPS,
}


def comes_true(condition: Callable[[], object], seconds: float, interval: float = 0.03) -> bool:
    deadline = time.monotonic() + seconds
    while not (is_true := bool(condition())) and time.monotonic() < deadline:
        time.sleep(interval)
    return is_true


def task_processes() -> list[psutil.Process]:
    found = []
    for pid in psutil.pids():
        with suppress(psutil.Error):
            if "TICKWORK_RUN_ID" in (process := psutil.Process(pid)).environ():
                found.append(process)
    return found


def is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def have_died(processes: list[psutil.Process], seconds: float = TIMEOUT) -> bool:
    return bool(processes) and comes_true(lambda: not any(map(is_alive, processes)), seconds)


class Member:
    """One role, with its own data folder and its own proxy to each store."""

    def __init__(
        self,
        name: str,
        folder: Path,
        env: dict[str, str],
        evidence: Evidence,
        release: dict[str, str],
    ) -> None:
        """`release` has any variables that it has only until its upgrade."""
        self.name = name
        self.is_up = False
        self.home = mount_tmpfs(folder / "homes" / name, megabytes=DISK_MEGABYTES, mode="700")
        self.links: dict[str, Proxy] = {}
        self.clock = None
        if name in plan.WITH_FALSE_CLOCKS:
            self.clock = FalseClock(folder / "homes" / f"{name}.clock")
        self._env = {
            **self._connect(env),
            **(self.clock.env if self.clock else {}),
            "TICKWORK_HOME": str(self.home),
        }
        self._evidence = evidence
        self._lock = threading.RLock()
        self._restart_at: float | None = None  # Set while it is down, or is expected to exit.
        self.role = Role(self._command(), self._env | release, folder / f"{name}.log")
        self._log = self.role.log.open(errors="replace")

    def _connect(self, env: dict[str, str]) -> dict[str, str]:
        """Set up its links, and return its variables."""
        self.links["database"] = Proxy(env["TICKWORK_DATABASE_URL"])
        self.links["redis"] = Proxy(env["TICKWORK_REDIS_URL"])
        return {
            **env,
            "TICKWORK_DATABASE_URL": self.links["database"].url,
            "TICKWORK_REDIS_URL": self.links["redis"].url,
            "TICKWORK_HEARTBEAT": str(plan.heartbeat_of(self.name)),
            "TICKWORK_LEASE": str(plan.lease_of(self.name)),
            "TICKWORK_MAX_SILENCE": str(plan.lease_of(self.name) + plan.SILENCE_PAST_LEASE),
            "TICKWORK_AGENT_LEASE": str(plan.AGENT_LEASE),
        }

    def _command(self) -> list[str]:
        return tickwork("monitor", f"--name={self.name}")

    def _has_come_up(self, news: str) -> bool:
        return "is watching" in news

    def processes(self) -> list[psutil.Process]:
        """Those that are the role itself."""
        with suppress(psutil.Error):
            if self.role.process.poll() is None:
                return [psutil.Process(self.role.process.pid)]
        return []

    def send(self, number: int) -> list[psutil.Process]:
        """Return the processes that got the signal."""
        reached = []
        for process in self.processes():
            with suppress(psutil.Error):
                process.send_signal(number)
                reached.append(process)
        return reached

    def end(self, number: int, *, down_for: float) -> list[psutil.Process]:
        with self._lock:
            if reached := self.send(number):
                self._restart_at = time.monotonic() + down_for
            return reached

    def upgrade(self, number: int) -> None:
        with self._lock:
            self.role.env, self.is_up = self._env, False
            self.end(number, down_for=0)

    def tend(self) -> None:
        with self._lock:
            status = self.role.process.poll()
            has_come_up = self._has_come_up(self._log.read())
            if status is None:
                self.is_up = (self.is_up or has_come_up) and self._restart_at is None
                return
            if self._restart_at is None:
                self._restart_at = time.monotonic() + RESTART_SECONDS
                self._note_own_exit(status)
            self.is_up = False
            if time.monotonic() >= self._restart_at:
                self._restart_at = None
                self.role.start()

    def _note_own_exit(self, status: int) -> None:
        last_words = self.role.output.strip().rpartition("\n")[2]
        # A role that starts without its database says so and exits, for its supervisor to retry.
        if self.is_up or "Cannot use the database" not in last_words:
            self._evidence.mishaps.append(f"{self.name} exited with {status}: {last_words}")


class Web(Member):
    _answered_by: object = None

    def _command(self) -> list[str]:
        self.port = free_port()
        return tickwork("web", f"--bind={HOST}:{self.port}", "--workers=1")

    def _has_come_up(self, news: str) -> bool:
        return self._answered_by is self.role.process

    def greet(self) -> None:
        """Make the one call that needs no store, and note if that hangs."""
        process, began = self.role.process, time.time()
        try:
            with socket.create_connection((HOST, self.port), timeout=HUNG_AFTER) as connection:
                connection.sendall(HELLO)
                if connection.recv(1024):
                    self._answered_by = process
        except TimeoutError:
            self._evidence.spells.append(Spell(Harm.WEB_HUNG, self.name, began, time.time()))
        except OSError:
            pass
        time.sleep(0.2)

    def processes(self) -> list[psutil.Process]:
        with suppress(psutil.Error):
            for master in super().processes():
                return [master, *master.children()]
        return []

    def end(self, number: int, *, down_for: float) -> list[psutil.Process]:
        with self._lock:
            if reached := super().end(number, down_for=down_for):
                with suppress(ProcessLookupError):  # A worker that was forked meanwhile.
                    os.killpg(reached[0].pid, number)
            return reached


class Node(Member):
    """A trigger, unless it is an `Agent`."""

    _ending_since: float | None = None

    @property
    def folder(self) -> Path:
        return self.home / "nodes" / self.name

    def _command(self) -> list[str]:
        offer = (f"--{field}={amount}" for field, amount in OFFER.items())
        flags = [f"--name={self.name}", f"--slots={SLOTS}", *offer]
        return [*WRAPPERS.get(self.name, []), *self._program(), *flags]

    def _program(self) -> list[str]:
        return tickwork("trigger")

    def _has_come_up(self, news: str) -> bool:
        for runs in re.findall(r"and adopts (\d+) run", news):
            self._evidence.incidents += [Incident("adopted", self.name, time.time())] * int(runs)
        return "has joined" in news

    def processes(self) -> list[psutil.Process]:
        if self.name != plan.PID_ONE:
            return super().processes()
        with suppress(psutil.Error):
            for wrapper in super().processes():
                return wrapper.children()
        return []

    def end(self, number: int, *, down_for: float) -> list[psutil.Process]:
        with self._lock:
            began = time.time()
            reached = super().end(number, down_for=down_for)
            if reached and self.name == plan.PID_ONE:
                self._ending_since = self._ending_since or began
            return reached

    def tend(self) -> None:
        with self._lock:
            process = self.role.process
            super().tend()
            # The kernel ends its whole namespace when it exits, which may be long after the signal.
            if self._ending_since and process.returncode is not None:
                self.note(Harm.RUNNER_KILLED, self._ending_since)
                self._ending_since = None

    def runner(self) -> psutil.Process | None:
        for pid in psutil.pids():
            with suppress(psutil.Error):
                words = (process := psutil.Process(pid)).cmdline()
                if str(self.folder) in words and "trigger.runner.main" in " ".join(words):
                    return process
        return None

    def signal_runner(self, number: int) -> psutil.Process | None:
        with suppress(psutil.Error):
            if runner := self.runner():
                runner.send_signal(number)
                return runner
        return None

    def note(self, harm: Harm, since: float) -> None:
        self._evidence.spells.append(Spell(harm, self.name, since, time.time()))


class Agent(Node):
    """The file that a web node served, with the standard library alone and no store's address."""

    def __init__(
        self, name: str, program: Path, front: Front, env: dict[str, str], evidence: Evidence
    ) -> None:
        self.front = front
        self._file = program
        self._down_since: float | None = None
        self._greetings = 0
        self._runner_left: psutil.Process | None = None
        super().__init__(name, program.parent, env, evidence, release={})

    def _connect(self, env: dict[str, str]) -> dict[str, str]:
        self.links["gateway"] = Proxy(self.front.url)
        return env

    def end(self, number: int, *, down_for: float) -> list[psutil.Process]:
        with self._lock:
            runner = self.runner()
            if (reached := super().end(number, down_for=down_for)) and not self._down_since:
                self._down_since, self._runner_left = time.time(), runner
            return reached

    def tend(self) -> None:
        with self._lock:
            if self._restart_at is not None:
                self._greetings = self.front.greetings
            elif self._down_since and self.front.greetings > self._greetings:
                self.note(Harm.AGENT_DOWN, self._down_since)
                if self._runner_left and not is_alive(self._runner_left):
                    self.note(Harm.RUNNER_EXITED, self._down_since)
                self._down_since = None
            super().tend()

    def _program(self) -> list[str]:
        return [sys.executable, "-IS", str(self._file), f"--url={self.links['gateway'].url}"]
