"""All that is known of one seed's run. Times are seconds on the machine's true wall clock."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any, NamedTuple

Key = tuple[int, int]  # A run's id, and an attempt's number.
Span = tuple[float, float]
# What a runner gets to act in, or to read a pipe in. Declaring a crash waits at least as long.
REACTION = 1.0


def clock(at: float) -> str:
    return f"{datetime.fromtimestamp(at, UTC):%H:%M:%S.%f}"[:-4]


def joined(spans: Iterable[Span], gap: float = 0.0) -> list[Span]:
    apart: list[Span] = []
    for start, end in sorted(spans):
        if apart and start <= apart[-1][1] + gap:
            apart[-1] = apart[-1][0], max(end, apart[-1][1])
        else:
            apart.append((start, end))
    return apart


def seconds_within(spans: Iterable[Span], since: float, until: float) -> float:
    return sum(max(0, min(end, until) - max(start, since)) for start, end in spans)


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
    facts: dict[str, str] = field(default_factory=dict)  # What it was given, and what it made.


def read_diary(text: str) -> dict[Key, Execution]:
    executions: dict[Key, Execution] = {}
    for entry in text.splitlines():
        run, attempt, when, event, *words = entry.split()
        key, at = (int(run), int(attempt)), float(when)
        if event == "start":
            task, node, fence, due, *facts = words
            due_at = datetime.fromisoformat(due).timestamp()
            executions.setdefault(key, Execution(task, node, int(fence), due_at, [], 0)).starts += 1
            executions[key].facts = dict(fact.split("=") for fact in facts)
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
    member: str = ""  # Its name among its parent's children.
    event: str | None = None  # The name of the event that started it.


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
    reason: str = ""


class Sighting(NamedTuple):
    """The database had this state by this time."""

    at: float
    state: str


class Wakeup(NamedTuple):
    """A request to the API, from its first sending to the answer that acknowledged it."""

    sent_at: float
    answered_at: float
    answer: dict[str, Any]


class Decision(NamedTuple):
    """On an approval."""

    action: str
    sent_at: float
    has_won: bool  # Else it was told that another had.
    is_in_doubt: bool  # An earlier try got no answer, and may have won.


class StartEvent(NamedTuple):
    task: str  # The one that it is to start.
    name: str  # Of a delivery or a file, or the id of the run that ended.


class Version(NamedTuple):
    kind: str  # `bundle` or `script`.
    number: int
    checksum: str


class Upgrade(NamedTuple):
    start: float
    end: float
    spanning_run: int


class Harm(StrEnum):
    """The states that a rule asks about."""

    RUNNER_FROZEN = "runner frozen"
    RUNNER_KILLED = "runner killed"
    RUNNER_EXITED = "runner exited"  # While its agent was down, as its lease had run out.
    DISK_FULL = "disk full"
    AGENT_DOWN = "agent down"  # From its end to the first call of its next process.
    NO_GATEWAY = "no gateway"
    WEB_HUNG = "web hung"  # It takes connections, and is frozen, starting or starved.
    NO_WRITES = "no writes"  # A web node takes connections, and answers 503 or not at all.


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
    seen_claimed: dict[Key, float] = field(default_factory=dict)
    seen_ended: dict[Key, Sighting] = field(default_factory=dict)
    seen_paused: dict[Key, float] = field(default_factory=dict)
    ended_early: set[int] = field(default_factory=set)  # Runs, before all tasks were defined.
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
    unexplained: set[int] = field(default_factory=set)  # Runs that waited, and did not say why.
    decisions: dict[int, list[Decision]] = field(default_factory=dict)
    waits_seen: int = 0
    uploaded: set[str] = field(default_factory=set)  # The checksums of bundles and scripts.
    acknowledged: set[Version] = field(default_factory=set)
    downloaded: set[Version] = field(default_factory=set)  # Every version, in the end.
    sent: dict[StartEvent, set[int]] = field(default_factory=dict)  # With the runs in the answers.
    # From the machine.
    offer: dict[str, float] = field(default_factory=dict)  # Of each node.
    upgrade: Upgrade | None = None
    blows: list[Blow] = field(default_factory=list)
    spells: list[Spell] = field(default_factory=list)
    incidents: list[Incident] = field(default_factory=list)
    strays: list[str] = field(default_factory=list)
    mishaps: list[str] = field(default_factory=list)  # A role's death, or an API's bad answer.
    logs: dict[str, str] = field(default_factory=dict)

    def spells_of(self, harm: Harm, node: str) -> list[Spell]:
        return [spell for spell in self.spells if (spell.harm, spell.node) == (harm, node)]

    def project_of(self, task: str) -> str:
        return self.projects.get(task.partition("/")[0], "default")

    def is_workflow(self, run: Run) -> bool:
        return "steps" in self.tasks[run.task]

    def is_approval(self, run: Run) -> bool:
        return "approval" in self.tasks[run.task]

    def has_children(self, run: Run) -> bool:
        """An item has the name of its fan-out, and a node's run that of its broadcast."""
        is_alike = run.parent is not None and self.runs[run.parent].task == run.task
        return (
            bool(self.tasks[run.task].keys() & {"steps", "for_each", "broadcast"}) and not is_alike
        )

    def has_succeeded(self, run_id: int) -> bool:
        return self.runs[run_id].state == "succeeded"

    def last_execution(self, run_id: int) -> Key:
        return max((key for key in self.executions if key[0] == run_id), default=(run_id, 0))

    def moments_of(self, run_ids: Iterable[int]) -> list[float]:
        """With their descendants'. What a crashed attempt still does is for the rule on strays."""
        family = set(self.with_descendants(run_ids))
        return [
            at
            for key, attempt in self.attempts.items()
            if key[0] in family and attempt.state != "crashed" and key in self.executions
            for at in self.executions[key].moments
        ]

    def sibling(self, run_id: int, member: str) -> int:
        steps = self.children_of(self.root_of(run_id))
        return next(each for each in steps if self.runs[each].member == member)

    def root_of(self, run_id: int) -> int:
        """The run that was planned, requested or steered: a step's workflow, or else itself."""
        parent = self.runs[run_id].parent if run_id in self.runs else None
        return self.root_of(parent) if parent else run_id

    def children_of(self, parent: int) -> list[int]:
        return sorted(run_id for run_id, run in self.runs.items() if run.parent == parent)

    def with_descendants(self, run_ids: Iterable[int]) -> list[int]:
        return [
            each
            for run_id in run_ids
            for each in (run_id, *self.with_descendants(self.children_of(run_id)))
        ]
