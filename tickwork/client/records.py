"""The API's answers, typed. docs/reference/api.md says what each field means."""

import functools
from collections.abc import Hashable
from dataclasses import dataclass, field
from datetime import date, datetime
from types import UnionType
from typing import Any, Self, cast, get_args, get_origin, get_type_hints

Plain = str | bool | int | float
UNFINISHED = ("waiting", "queued", "running", "paused")


@dataclass(frozen=True)
class Record:
    """`data` is the answer as it came, with the fields that have no attribute here."""

    data: dict[str, Any] = field(repr=False, compare=False)

    @classmethod
    def of(cls, data: dict[str, Any]) -> Self:
        kinds = _kinds_of(cast(Hashable, cls))
        return cls(data, **{name: _read(kind, data[name]) for name, kind in kinds.items()})


@functools.cache
def _kinds_of(record: Hashable) -> dict[str, Any]:
    return {name: kind for name, kind in get_type_hints(record).items() if name != "data"}


def _read(kind: Any, value: Any) -> Any:
    # pydantic would do this, but loading it takes as long as the rest of a command.
    if value is None:
        return None
    if isinstance(kind, UnionType):
        return _read(get_args(kind)[0], value)
    if get_origin(kind) is list:
        return [_read(get_args(kind)[0], item) for item in value]
    if kind in (date, datetime):
        return kind.fromisoformat(value)
    return kind.of(value) if isinstance(kind, type) and issubclass(kind, Record) else value


@dataclass(frozen=True)
class Task(Record):
    name: str
    description: str
    tags: list[str]
    cron: str | None
    every: float | None
    at: datetime | None
    timezone: str
    group: str
    node: str | None
    paused: bool
    pause_reason: str | None
    next_at: datetime | None
    next_run_at: datetime | None
    runs_left: int | None
    schedule_error: str | None
    version: int
    ping: dict[str, Any] | None
    ping_url: str | None


@dataclass(frozen=True)
class TakenOver(Record):
    task: Task
    next_step: str


@dataclass(frozen=True)
class TaskChanges(Record):
    affected: list[str]
    unchanged: list[str]


@dataclass(frozen=True)
class Attempt(Record):
    number: int
    node: str | None
    state: str
    cause: str | None
    reason: str | None
    exit_code: int | None
    started_at: datetime
    finished_at: datetime | None
    progress: float | None
    progress_note: str | None
    log_complete: bool


@dataclass(frozen=True)
class Launch(Record):
    """What may differ between a run's attempts."""

    attempt: int
    node: str | None
    user: str | None
    folder: str | None
    image_digest: str | None
    script_version: int | None
    script_deleted: bool


@dataclass(frozen=True)
class Input(Record):
    step: str | None
    name: str
    value: str


@dataclass(frozen=True)
class Ran(Launch):
    """What a run's last attempt executed."""

    run: int
    task: str | None
    task_version: int | None
    apply: int | None
    commit: str | None
    dirty: bool
    kind: str
    command: str | None
    shell: str | None
    script: str | None
    bundle: str | None
    bundle_version: int | None
    bundle_digest: str | None
    bundle_deleted: bool
    setup: str | None
    image: str | None
    interpreter: str | None
    args: list[str]
    routine: dict[str, Any] | None
    params: dict[str, Plain]
    inputs: list[Input] | None
    variables: list[str]
    secrets: list[str]
    attempts: list[Launch]


@dataclass(frozen=True)
class Edit(Record):
    by: str
    at: datetime
    version: int | None


@dataclass(frozen=True)
class Change(Record):
    kind: str
    name: str | None
    summary: str
    before: int | str | None
    after: int | str | None
    edits: list[Edit]
    diff: str | None
    no_diff: str | None


@dataclass(frozen=True)
class Changes(Record):
    last_success: int | None
    summary: str
    items: list[Change]
    left_out: int


@dataclass(frozen=True)
class StartEvent(Record):
    kind: str
    summary: str
    at: datetime
    details: dict[str, str]


@dataclass(frozen=True)
class Approval(Record):
    pending: bool
    role: str
    message: str | None
    allow_requester: bool
    times_out_at: datetime | None
    decided_by: str | None
    comment: str | None


@dataclass(frozen=True)
class Run(Record):
    id: int
    project: str
    task: str | None
    state: str
    cause: str | None
    reason: str | None
    due_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    node: str | None
    exit_code: int | None
    attempts: list[Attempt]
    log_complete: bool
    log_expired: bool
    parent: int | None
    step: str | None
    params: dict[str, Plain]
    outputs: dict[str, str]
    count: int

    @property
    def is_finished(self) -> bool:
        return self.state not in UNFINISHED

    @property
    def has_succeeded(self) -> bool:
        return self.state == "succeeded"

    @property
    def rerun_of(self) -> int | None:
        return self.data.get("rerun_of")

    @property
    def event(self) -> StartEvent | None:
        return StartEvent.of(event) if (event := self.data.get("event")) else None

    @property
    def item(self) -> str | None:
        """In a fan-out, where its `step` is its index."""
        return self.data.get("item")

    @property
    def items(self) -> dict[str, int] | None:
        """How many of a fan-out's are in each state. Only `get_run` and `wait` give this."""
        return self.data.get("items")

    @property
    def approval(self) -> Approval | None:
        """Of an `approval` step, once its turn has come."""
        return Approval.of(asked) if (asked := self.data.get("approval")) else None

    @property
    def ran(self) -> Ran | None:
        """Only `get_run` and `wait` give this, and `changes`."""
        return Ran.of(ran) if (ran := self.data.get("ran")) else None

    @property
    def changes(self) -> Changes | None:
        return Changes.of(changes) if (changes := self.data.get("changes")) else None


@dataclass(frozen=True)
class LogChunk(Record):
    """A piece of output. It may hold many lines, or part of one."""

    run: int
    step: str | None
    attempt: int
    number: int
    at: datetime
    stream: str
    text: str


@dataclass(frozen=True)
class Diagnosis(Record):
    task: str
    summary: str
    outlook: str
    next_at: datetime | None
    obstacles: list[str]
    runs: list[Run]
    unfinished: int
    last_run: Run | None


@dataclass(frozen=True)
class BackfillPreview(Record):
    count: int
    first: datetime | None
    last: datetime | None
    excluded: int | None
    limit: int


@dataclass(frozen=True)
class Backfill(Record):
    count: int
    excluded: int
    runs: list[int]


@dataclass(frozen=True)
class Script(Record):
    name: str
    version: int
    size: int
    checksum: str
    uploaded_by: str
    uploaded_at: datetime


@dataclass(frozen=True)
class Node(Record):
    name: str
    groups: list[str]
    state: str
    slots: int
    running: int
    allowed_users: list[str]
    host: str | None
    beat_at: datetime
    kind: str
    version: str
    revoked_at: datetime | None
