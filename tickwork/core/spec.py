"""A task's definition. Every page, route and file that defines a task is read through this."""

import functools
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from tickwork.core import names
from tickwork.core.errors import Invalid
from tickwork.core.values import (
    Argument,
    Duration,
    Instant,
    Name,
    Priority,
    UserName,
    VariableName,
    Whole,
    Words,
    split_words,
    validate,
)
from tickwork.schedules import (
    Cron,
    Dialect,
    Every,
    Once,
    Schedule,
    ScheduleError,
    Window,
    load_zone,
)

MIB = 1024 * 1024
MAX_DEFINITION_BYTES = 256 * 1024
SCHEDULE_KINDS = ("cron", "every", "at")
# A change to one of these makes the next due time follow from now.
SCHEDULE_FIELDS = (*SCHEDULE_KINDS, "dialect", "timezone", "start_at", "end_at")

ExitCode = Annotated[Whole, Field(ge=0, le=255)]
Tag = Annotated[str, Field(min_length=1, max_length=64)]


class TaskSpec(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    name: Name
    description: str = Field("", max_length=10_000)
    tags: list[Tag] = Field([], max_length=50)

    command: Argument | None = None
    script: Name | None = None
    args: Annotated[list[Argument], BeforeValidator(split_words)] = Field([], max_length=1000)
    interpreter: Words | None = None

    cron: str | None = None
    dialect: Dialect | None = None
    every: Duration | None = None
    at: Instant | None = None
    timezone: str = "UTC"
    start_at: Instant | None = None
    end_at: Instant | None = None
    max_runs: Annotated[Whole, Field(ge=0, le=10**9)] | None = None
    misfire: Literal["skip", "once", "all"] = "once"
    misfire_grace: Duration = 60
    overlap: Literal["skip", "queue", "replace"] = "skip"
    max_queued: Annotated[Whole, Field(ge=1, le=10**6)] = 100

    group: Name = names.DEFAULT
    node: Name | None = None
    concurrency: Annotated[Whole, Field(ge=1, le=10**6)] | None = 1
    priority: Priority = 5

    pause_mode: Literal["auto", "freeze", "checkpoint", "never"] = "auto"
    success_codes: list[ExitCode] = Field([0], min_length=1, max_length=256)
    timeout: Duration | None = None
    stop_grace: Duration = 10
    retries: Annotated[Whole, Field(ge=0, le=1000)] = 0
    retry_delay: Duration = 10
    retry_max_delay: Duration = 3600

    env: dict[VariableName, Argument] = Field({}, max_length=1000)
    stdin: str | None = Field(None, max_length=MAX_DEFINITION_BYTES)
    workdir: Argument | None = None
    user: UserName | None = None
    max_log: Annotated[Whole, Field(ge=1024, le=1024 * MIB)] = 64 * MIB

    def schedule(self, created_at: datetime) -> Schedule | None:
        """This task's due times; None if it runs on request only. May raise `ScheduleError`."""
        times: Schedule
        if self.cron is not None:
            times = Cron(self.cron, self.timezone, self.dialect)
        elif self.every is not None:
            anchor = self.start_at or created_at.replace(microsecond=0)
            times = Every(timedelta(seconds=self.every), anchor)
        elif self.at is not None:
            times = Once(self.at)
        else:
            return None
        return Window(times, self.start_at, self.end_at) if self.start_at or self.end_at else times

    def delay_after(self, attempt_number: int) -> timedelta:
        doubled = self.retry_delay * 2.0 ** min(attempt_number - 1, 64)
        return timedelta(seconds=min(doubled, self.retry_max_delay))


class TaskInput(TaskSpec):
    """What a caller sends. `paused` is an operator's switch, and no part of the definition."""

    paused: bool | None = None


@functools.lru_cache(maxsize=1024)
def load_spec(stored: str) -> TaskSpec:
    """Read a stored definition. Its schedule is not checked, so a task with a bad one opens."""
    return TaskSpec.model_validate_json(stored)


def read_task(data: Mapping[str, Any]) -> tuple[TaskSpec, bool | None]:
    """Check a caller's input; return the definition, and `paused` if that was given."""
    given = validate(TaskInput, data)
    try:
        spec = TaskSpec.model_construct(**_in_utc(given))
        if spec.cron is not None:
            Cron(spec.cron, spec.timezone, spec.dialect)
    except ScheduleError as error:
        raise Invalid({error.field: str(error)}) from None
    if problems := dict((*_routine_problems(spec), *_schedule_problems(spec))):
        raise Invalid(problems)
    return spec, given.paused


def _in_utc(given: TaskInput) -> dict[str, Any]:
    """The definition's fields, with a time that has no offset read in the task's zone."""
    zone = load_zone(given.timezone)
    return {
        field: value.replace(tzinfo=value.tzinfo or zone).astimezone(UTC)
        if isinstance(value, datetime)
        else value
        for field, value in given
        if field != "paused"
    }


def _routine_problems(spec: TaskSpec) -> Iterator[tuple[str, str]]:
    if spec.command is not None and spec.script is not None:
        yield "command", "Give a command or a script, not both."
    elif spec.script is None:
        if not (spec.command or "").strip():
            yield "command", "Give a command or a script."
        for field in ("args", "interpreter"):
            if getattr(spec, field):
                yield field, "This goes with a script. A command holds all of its own words."
    if spec.workdir is not None and not spec.workdir.startswith("/"):
        yield "workdir", "Give an absolute path, which starts with '/'."
    if spec.timeout == 0:
        yield "timeout", "A timeout must be above 0. Leave it out for none."
    if len(spec.model_dump_json().encode()) > MAX_DEFINITION_BYTES:
        largest = max(spec, key=lambda item: len(str(item[1])))[0]
        yield largest, f"A definition may take at most {MAX_DEFINITION_BYTES // 1024} KiB."


def _schedule_problems(spec: TaskSpec) -> Iterator[tuple[str, str]]:
    kinds = [kind for kind in SCHEDULE_KINDS if getattr(spec, kind) is not None]
    for kind in kinds[1:]:
        yield kind, f"Give only one of cron, every and at; {kinds[0]} is set too."
    if spec.dialect and spec.cron is None:
        yield "dialect", "A dialect goes with a cron expression."
    if spec.every is not None and spec.every < 1:
        yield "every", "The period must be at least one second."
    if spec.start_at and spec.end_at and spec.end_at < spec.start_at:
        yield "end_at", "The end must not come before the start."
    if spec.at and not (spec.start_at or spec.at) <= spec.at <= (spec.end_at or spec.at):
        yield "at", "This time is outside the window from start_at to end_at."
