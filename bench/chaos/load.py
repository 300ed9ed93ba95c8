"""The work that the cluster is given. To add to it, add to `TASKS`, `WORKFLOWS` or `USERS`."""

import math
import random
import secrets
import shlex
import shutil
import threading
import time
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from bench.chaos import probe
from bench.chaos.api import Api
from bench.chaos.evidence import Evidence

MIB = 1024**2
DEFAULTS = {"concurrency": 1, "retries": 0, "retry_delay": 0, "stop_grace": 0.5}
HAS_ENDED = IS_FULL = [409]
TIMEOUT = 45  # Seconds that a full queue may go on refusing, once the schedules are paused.

TEAM = "team"
# Its tasks ask for more than each of these.
QUOTAS = {"running": 3, "cpus": 2.5, "memory": 640 * MIB, "queued": 4, "stored": 100_000}
LOCKS = {("default", "db"): 2}  # Any other has the capacity 1, as has the team's of that name.
LINED_UP = {"concurrency": None, "overlap": "queue", "max_queued": 2, "retries": 1}


class Probe(NamedTuple):
    """The arguments of `probe.py`."""

    seconds: float
    lines_a_tick: int = 1
    failures: int = 0  # How many attempts fail before one succeeds.
    stragglers: int = 0


TASKS: dict[str, tuple[Probe, dict[str, Any]]] = {
    "each-second": (Probe(0.1), {"every": 1, "concurrency": None, "misfire": "all"}),
    "serial": (Probe(1.5, stragglers=1), {"every": 1, "retries": 1}),
    "serial-queue": (
        Probe(0.7),
        {"every": 1, "overlap": "queue", "max_queued": 2, "misfire": "skip", "misfire_grace": 2},
    ),
    "limited": (
        Probe(4),
        {"every": 1, "concurrency": 3, "overlap": "queue", "max_queued": 2, "retries": 2},
    ),
    "replaced": (Probe(5), {"every": 4, "overlap": "replace", "misfire_grace": 1}),
    "timed-out": (Probe(math.inf, stragglers=1), {"every": 5, "timeout": 1}),
    "chatty": (Probe(3, probe.MOST_LINES_A_TICK), {"every": 2, "concurrency": 2, "retries": 1}),
    **{
        f"long-{number}": (
            Probe(15, stragglers=number % 2),
            {"every": 2, "retries": 5, "cpus": 1.5, "memory": 384 * MIB},
        )
        for number in (1, 2, 3, 4)
    },
    "flaky": (Probe(0.3, failures=1), {"concurrency": 2, "retries": 2, "retry_delay": 0.3}),
    "pausable": (Probe(2, stragglers=1), {"concurrency": 2, "retries": 1}),
    "endless": (Probe(math.inf, stragglers=1), {"concurrency": 2, "retries": 100}),
    "one-lock": (Probe(3), {**LINED_UP, "every": 2, "locks": ["db"]}),
    "two-locks": (Probe(2), {**LINED_UP, "every": 3, "locks": ["db", "disk"]}),
    "team-cpus": (Probe(3), {**LINED_UP, "every": 3, "cpus": 1.5, "memory": 128 * MIB}),
    "team-memory": (Probe(3), {**LINED_UP, "every": 2, "cpus": 0.5, "memory": 256 * MIB}),
    "team-lock": (Probe(2, lines_a_tick=10), {**LINED_UP, "every": 5, "locks": ["db"]}),
    "team-asked": (Probe(2), {**LINED_UP, "locks": ["db"]}),
}

# A step without retries is often lost to a fault, and then those after it must be skipped.
WORKFLOWS: dict[str, tuple[dict[str, tuple[Probe, dict[str, Any]]], dict[str, Any]]] = {
    "diamond": (
        {
            "top": (Probe(0.3), {"retries": 1}),
            "left": (Probe(1), {"after": ["top"]}),
            "middle": (Probe(0.5, failures=1), {"after": ["top"], "retries": 2}),
            "right": (Probe(1, stragglers=1), {"after": ["top"], "retries": 1}),
            "join": (Probe(0.1), {"after": ["left", "middle", "right"], "retries": 1}),
            "tidy": (Probe(0.1), {"after": ["join"], "when": "always", "retries": 1}),
        },
        {"every": 2},
    ),
    "endless-flow": (
        {
            "first": (Probe(0.2), {"retries": 100}),
            "endless": (Probe(math.inf), {"after": ["first"], "retries": 100}),
            "never": (Probe(0.1), {"after": ["endless"]}),
        },
        {"concurrency": 2},
    ),
}


class Load:
    def __init__(self, api: Api, folder: Path, evidence: Evidence) -> None:
        self.api = api
        self.evidence = evidence
        self.winding_down = threading.Event()
        self.resumed: list[int] = []
        self._give_up_at = math.inf
        self._folder = folder
        self.diary = folder / "diary"
        self.diary.touch()
        self.diary.chmod(0o666)  # Under root, tasks run as nobody.

    def define_projects(self) -> None:
        self.api.call("PUT", f"/projects/{TEAM}", json={"weight": 2, "quotas": QUOTAS})
        for (project, name), capacity in LOCKS.items():
            self.api.call("PUT", f"/projects/{project}/locks/{name}", json={"capacity": capacity})
        self.evidence.quotas, self.evidence.locks = {TEAM: QUOTAS}, LOCKS
        self.evidence.projects = {name: TEAM for name in TASKS if name.startswith(f"{TEAM}-")}

    def _path(self, task: str) -> str:
        return f"/projects/{self.evidence.project_of(task)}/tasks/{task}"

    def define_tasks(self) -> None:
        program = Path(shutil.copy(probe.__file__, self._folder))
        program.chmod(0o644)

        def command(arguments: Probe) -> str:
            return shlex.join(
                map(str, ["exec", "python3", "-IS", program, self._folder, *arguments])
            )

        for name, (arguments, fields) in TASKS.items():
            self._define(name, {**DEFAULTS, **fields, "command": command(arguments)})
        for name, (graph, fields) in WORKFLOWS.items():
            steps = [
                {
                    "name": step,
                    "after": [],
                    "retry_delay": 0,
                    **options,
                    "command": command(arguments),
                }
                for step, (arguments, options) in graph.items()
            ]
            for step in steps:
                rules = {"concurrency": None, "retries": step.get("retries", 0)}
                self.evidence.tasks[f"{name}/{step['name']}"] = rules
            self._define(name, {**DEFAULTS, **fields, "steps": steps})

    def _define(self, name: str, task: dict[str, Any]) -> None:
        if "every" in task:
            task["start_at"] = datetime.fromtimestamp(math.ceil(time.time()), UTC).isoformat()
        self.evidence.tasks[name] = task
        self.api.call("PUT", self._path(name), json=task)
        self.evidence.defined_at[name] = time.time()

    def request(self, task: str) -> int | None:
        key = {"Idempotency-Key": secrets.token_hex(8)}
        also = IS_FULL if self.evidence.project_of(task) in self.evidence.quotas else []
        while not (
            call := self.api.call("POST", f"{self._path(task)}/runs", headers=key, also=also)
        ):
            if not also or time.monotonic() > self._give_up_at:
                self.evidence.mishaps.append(f"A request for {task} was never granted")
                return None
            # To give up would be unsound: a frozen web node may yet carry out an earlier try.
            time.sleep(0.3)
        self.evidence.requested[call.answer["id"]] = task
        return int(call.answer["id"])

    def steer(self, run: int, action: str) -> None:
        if action != "pause":
            self.evidence.unpaused_at.setdefault(run, time.time())
        call = self.api.call("POST", f"/runs/{run}/{action}", also=HAS_ENDED)
        if call and action == "stop":
            self.evidence.stops[run] = call

    def play(self, user: "User", chance: random.Random) -> None:
        while not self.winding_down.is_set():
            user(self, chance)
            self.dawdle(chance)

    def dawdle(self, chance: random.Random) -> None:
        self.winding_down.wait(chance.uniform(0.1, 2.5))

    def wind_down(self) -> None:
        """Pause the schedules, and have the tasks that would end by themselves end now."""
        self.winding_down.set()
        (self._folder / "wind-down").touch()
        for name, task in self.evidence.tasks.items():
            if "every" in task and (call := self.api.call("POST", f"{self._path(name)}/pause")):
                self.evidence.schedules_paused[name] = call
        self._give_up_at = time.monotonic() + TIMEOUT

    def undo_late_pauses(self) -> None:
        """A pause that was sent twice may have been carried out again after its resume."""
        for run in self.resumed:
            if f"/runs/{run}/pause" in self.api.in_doubt:
                self.steer(run, "resume")


User = Callable[[Load, random.Random], None]


def requests_runs(load: Load, chance: random.Random) -> None:
    load.request(chance.choice(["flaky", "flaky", "flaky", "serial"]))


def fills_the_queue(load: Load, chance: random.Random) -> None:
    load.request("team-asked")
    load.dawdle(chance)


def pauses_and_resumes(load: Load, chance: random.Random) -> None:
    if run := load.request("pausable"):
        for action in ("pause", "resume"):
            load.dawdle(chance)
            load.steer(run, action)
        load.resumed.append(run)


def stops(load: Load, chance: random.Random) -> None:
    if run := load.request(chance.choice(["endless", "endless", "endless-flow"])):
        for action in chance.choice([["stop"], ["pause", "stop"], ["pause", "resume", "stop"]]):
            load.dawdle(chance)
            load.steer(run, action)


USERS: list[User] = [requests_runs, pauses_and_resumes, stops, stops, fills_the_queue]
