"""All that is known of one seed's run. Times are seconds on the machine's true wall clock."""

from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Any, NamedTuple

Key = tuple[int, int]  # A run's id, and an attempt's number.


@dataclass
class Execution:
    """What the processes of one attempt wrote about themselves."""

    task: str
    node: str
    fence: int
    due_at: float
    moments: list[float]  # At which one of them was executing, in order.
    starts: int = 1
    printed: list[tuple[float, int]] = field(default_factory=list)  # When, and lines so far.
    exit_code: int | None = None
    exited_at: float | None = None


def read_diary(text: str) -> dict[Key, Execution]:
    executions: dict[Key, Execution] = {}
    for entry in text.splitlines():
        run, attempt, when, event, *words = entry.split()
        key, at = (int(run), int(attempt)), float(when)
        if event == "start":
            task, node, fence, due = words
            due_at = datetime.fromisoformat(due).timestamp()
            executions.setdefault(key, Execution(task, node, int(fence), due_at, [], 0)).starts += 1
        elif event == "printed":
            executions[key].printed.append((at, int(words[0])))
        elif event == "leave":  # The main process exits, and a straggler goes on.
            executions[key].exit_code = int(words[0])
        elif event == "exit":
            executions[key].exit_code, executions[key].exited_at = int(words[0]), at
        executions[key].moments.append(at)
    for execution in executions.values():
        execution.moments.sort()
    return executions


@dataclass
class Run:
    """A run as the database has it in the end."""

    task: str
    state: str
    reason: str
    planned_at: float | None
    count: int = 1
    parent: int | None = None  # A step's task is named `workflow/step`.
    cause: str = ""


class Chunk(NamedTuple):
    seq: int
    stream: str
    text: str
    at: float = 0.0


@dataclass
class Attempt:
    """An attempt as the database has it in the end."""

    fence: int
    node: str
    state: str
    cause: str
    exit_code: int | None
    late_result: str
    is_reported: bool  # By its own node.
    log_chunks: int | None
    chunks: list[Chunk] = field(default_factory=list)


class Sighting(NamedTuple):
    """The database had this state by this time."""

    at: float
    state: str


class Wakeup(NamedTuple):
    """A request to the API, from its first sending to the answer that acknowledged it."""

    sent_at: float
    answered_at: float
    answer: dict[str, Any]


class Harm(StrEnum):
    """The states of a node in which the promises have a stated limit."""

    RUNNER_FROZEN = "runner frozen"
    RUNNER_KILLED = "runner killed"
    DISK_FULL = "disk full"


class Spell(NamedTuple):
    harm: Harm
    node: str
    start: float
    end: float


class Blow(NamedTuple):
    """A fault that was tried."""

    kind: str
    target: str
    start: float
    end: float
    took_effect: bool
    outlasted_lease: bool


class Incident(NamedTuple):
    what: str
    where: str
    at: float


@dataclass
class Evidence:
    # From the tasks.
    executions: dict[Key, Execution] = field(default_factory=dict)
    # From the database.
    runs: dict[int, Run] = field(default_factory=dict)
    attempts: dict[Key, Attempt] = field(default_factory=dict)
    seen_ended: dict[Key, Sighting] = field(default_factory=dict)
    seen_paused: dict[Key, float] = field(default_factory=dict)
    in_line: list[int] = field(default_factory=list)
    most_queued: dict[str, int] = field(default_factory=dict)  # By project, at any glance.
    counted_bytes: dict[str, int] = field(default_factory=dict)
    # From the API's users.
    quotas: dict[str, dict[str, float]] = field(default_factory=dict)  # By project.
    locks: dict[tuple[str, str], int] = field(default_factory=dict)  # Capacities that were set.
    projects: dict[str, str] = field(default_factory=dict)  # By task, unless it is `default`.
    tasks: dict[str, dict[str, Any]] = field(default_factory=dict)
    defined_at: dict[str, float] = field(default_factory=dict)
    schedules_paused: dict[str, Wakeup] = field(default_factory=dict)
    requested: dict[int, str] = field(default_factory=dict)
    unpaused_at: dict[int, float] = field(default_factory=dict)
    stops: dict[int, Wakeup] = field(default_factory=dict)
    # From the machine.
    offer: dict[str, float] = field(default_factory=dict)  # Of each node.
    blows: list[Blow] = field(default_factory=list)
    spells: list[Spell] = field(default_factory=list)
    incidents: list[Incident] = field(default_factory=list)
    strays: list[str] = field(default_factory=list)
    mishaps: list[str] = field(default_factory=list)  # A role's death, or an API's bad answer.
    logs: dict[str, str] = field(default_factory=dict)

    def spells_of(self, harm: Harm, node: str) -> list[Spell]:
        return [spell for spell in self.spells if (spell.harm, spell.node) == (harm, node)]

    def project_of(self, task: str) -> str:
        return self.projects.get(task, "default")

    def is_workflow(self, run: Run) -> bool:
        return "steps" in self.tasks[run.task]

    def root_of(self, run_id: int) -> int:
        """The run that was planned, requested or steered: a step's workflow, or else itself."""
        return (run_id in self.runs and self.runs[run_id].parent) or run_id
