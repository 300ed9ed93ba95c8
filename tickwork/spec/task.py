"""A task's definition. Every page, route and file that defines a task is read through this."""

from collections.abc import Collection, Iterator, Mapping
from datetime import UTC, datetime, timedelta
from itertools import chain, islice
from typing import Annotated, Any, Literal

from pydantic import Field

from tickwork.common.errors import Invalid
from tickwork.schedules import (
    Cron,
    Dialect,
    Every,
    Once,
    Schedule,
    ScheduleError,
    Window,
    format_duration,
    load_zone,
)
from tickwork.spec import items, variables
from tickwork.spec import on as events
from tickwork.spec import steps as graph
from tickwork.spec.params import Declarations
from tickwork.spec.ping import WITHOUT_EFFECT, Ping
from tickwork.spec.run_options import Job, Problems
from tickwork.spec.steps import MAX_STEPS, Defaults, Step
from tickwork.spec.values import MIB, YEARS, Duration, Instant, Name, Whole, validate

MAX_WORKFLOW_BYTES = 2 * MIB
SCHEDULE_KINDS = ("cron", "every", "at")
# A change to one of these makes the next due time follow from now.
SCHEDULE_FIELDS = (*SCHEDULE_KINDS, "dialect", "timezone", "start_at", "end_at")
_MOST_PROBLEMS = 20
_PASSED_ON = (
    "The task gets the workflow's parameter of the same name, and earlier steps' outputs as "
    "TICKWORK_INPUT_<NAME>."
)
_ITEM_ONLY = f"Only ${{TICKWORK_ITEM}} and ${{TICKWORK_ITEM_INDEX}} are, in braces. {_PASSED_ON}"

Tag = Annotated[str, Field(min_length=1, max_length=64)]


class Work(Job):
    """A job, or a workflow of them."""

    description: str = Field("", max_length=10_000, description="What it is for.")
    steps: list[Step] | None = Field(
        None, min_length=1, max_length=MAX_STEPS, description="The steps of a workflow."
    )
    defaults: Defaults | None = Field(
        None, description="The run options of steps that give none of their own."
    )

    def step_jobs(self) -> dict[str, Job]:
        """What each step executes, but for approvals and those that name a task."""
        inherited = graph.inheritance(self, self.defaults)
        return {step.name: step.job(inherited) for step in self.steps or [] if step.has_job}

    @property
    def fan_out(self) -> Step:
        """The one step in the definition of a fan-out's run."""
        [step] = self.steps or []
        return step

    @property
    def bundle_names(self) -> set[str]:
        """Its own and its steps'. Quicker than `step_jobs`, as each start of a workflow asks."""
        givers = [self, self.defaults, *(self.steps or [])]
        return {giver.bundle for giver in givers if giver and giver.bundle}

    def problems(self) -> Problems:
        # The later checks read all that the steps inherit, which must first be bounded and sound.
        yield from list(self._problems_of_form()) or self._problems_of_jobs(None)
        if self.defaults is not None:
            for _, problem in variables.shadowed(
                self.defaults, self.secrets + self.defaults.secrets
            ):
                yield "defaults", f"env: {problem}"

    def problems_in_project(self, shared: Collection[str]) -> Problems:
        """For one that has no `problems`: those that show with its project's variables."""
        if shared or self._param_names:
            yield from self._problems_of_jobs(shared)

    def _problems_of_jobs(self, shared: Collection[str] | None) -> Problems:
        yield from list(_problems_of_values(self, self, self._param_names, shared)) or (
            ("steps", problem) for problem in islice(self.problems_in_steps(shared), 1)
        )

    @property
    def _param_names(self) -> Collection[str]:
        """A task declares its parameters, and a one-off run gives their values."""
        return getattr(self, "params", {})

    def problems_in_steps(self, shared: Collection[str] | None) -> Iterator[str]:
        jobs, scope = self.step_jobs(), variables.Scope(self, self._param_names, shared)
        for step in self.steps or []:
            if step.has_job:
                found = _problems_of_values(step, jobs[step.name], self._param_names, shared)
            elif step.for_each is None:
                found = (("params", each) for each in scope.unfilled(step.params, _PASSED_ON))
            else:
                values = items.fill(step.params, "", "")
                found = (("params", each) for each in scope.unfilled(values, _ITEM_ONLY))
            yield from (f"Step {step.name!r}: {field}: {problem}" for field, problem in found)

    def _problems_of_form(self) -> Problems:
        if self.steps is None:
            yield from super().problems()
            if self.defaults is not None:
                yield "defaults", "This goes with steps."
            return
        for kind in self.routines:
            yield kind, f"Give {kind} or steps, not both."
        if self.shell is not None:
            yield "shell", "This goes with a command, so give it on each step that has one."
        if self.broadcast:
            yield "broadcast", "A workflow cannot be broadcast, but each of its steps can."
        own = {field: getattr(self, field) for field in Job.model_fields}
        yield from Job.model_construct(**{**own, "command": "true"}).problems()
        if len(self.model_dump_json().encode()) > MAX_WORKFLOW_BYTES:
            yield "steps", f"A workflow may take at most {MAX_WORKFLOW_BYTES // MIB} MiB."
        elif problem := next(
            chain(
                graph.problems(self.steps, graph.inheritance(self, self.defaults)),
                graph.reference_problems(self.steps, self._param_names),
            ),
            "",
        ):
            yield "steps", problem


def _problems_of_values(
    own: Job, job: Job, declared: Collection[str], shared: Collection[str] | None
) -> Problems:
    """`job` is `own` with what it inherits."""
    yield from own.ignored_fields()
    if own.registry_login and own.routines and not job.image_name:
        yield "registry_login", "This goes with `image`."
    yield from variables.shadowed(own, job.secrets)
    yield from islice(variables.Scope(job, declared, shared).problems(), _MOST_PROBLEMS)


class TaskSpec(Work):
    name: Name = Field(description="Unique in its project.")
    tags: list[Tag] = Field(
        [], max_length=50, description="Labels to find it by, of up to 64 characters each."
    )
    params: Declarations = Field({}, description="The parameters that a run can be given.")

    ping: Ping | None = Field(
        None, description="In place of a task type: the job runs elsewhere, and reports by pings."
    )

    cron: str | None = Field(None, description="A cron expression.")
    dialect: Dialect | None = Field(
        None, description="How to read a `cron` of six or seven fields."
    )
    every: Duration | None = Field(None, description="A period, of at least 1 s.")
    at: Instant | None = Field(None, description="A single due time.")
    timezone: str = Field("UTC", description="An IANA time zone.")
    start_at: Instant | None = Field(
        None, description="No due time comes before this. A past one makes no past runs."
    )
    end_at: Instant | None = Field(None, description="No due time comes after this.")
    max_runs: Annotated[Whole, Field(ge=0, le=10**9)] | None = Field(
        None, description="How many scheduled runs to execute in the task's life."
    )
    misfire: Literal["skip", "once", "all"] = Field(
        "once", description="What becomes of due times that are found after the grace."
    )
    misfire_grace: Duration = Field(
        60, description="A due time that is found within this still runs."
    )
    overlap: Literal["skip", "queue", "replace"] = Field(
        "skip", description="What becomes of a due time while `concurrency` runs execute."
    )
    max_queued: Annotated[Whole, Field(ge=1, le=10**6)] = Field(
        100,
        description="Due times are skipped while this many runs are queued. So are events, "
        "but for them the default is 10,000.",
    )
    jitter: Duration = Field(0, description="The most by which its scheduled runs start late.")
    calendars: list[Name] = Field(
        [], max_length=20, description="Due times that these calendars exclude are skipped."
    )
    expect_success_every: Duration | None = Field(
        None, description="Alert when it has had no success for this long; at least 1 s."
    )

    on: events.Entries = Field([], description="The events that start it.")
    shared_with: list[Name] = Field(
        [],
        max_length=100,
        description="The projects whose tasks it may start. They get its outputs and artifacts.",
    )

    concurrency: Annotated[Whole, Field(ge=1, le=10**6)] | None = Field(
        1, description="Attempts executing or paused at once, in the cluster. `null` is no limit."
    )

    def problems(self) -> Problems:
        if self.ping is None:
            yield from super().problems()
            return
        for kind in self.routines + ["steps"] * bool(self.steps):
            yield kind, f"Give {kind} or ping, not both."
        for field in WITHOUT_EFFECT:
            if getattr(self, field) != TaskSpec.model_fields[field].default:
                yield field, "This has no effect on a watched job, which runs elsewhere."
        if self.shell is not None:
            yield "shell", "This goes with a command. Give it in `ping`."
        if self.ping.grace < 1:
            yield "ping", "The grace must be at least one second."
        if all(getattr(self, kind) is None for kind in SCHEDULE_KINDS):
            yield "ping", "A watched job needs a schedule: cron, every or at."
        # The other options apply once it is taken over.
        yield from self.model_copy(update={"ping": None, "command": "true"}).problems()

    def schedule(self, created_at: datetime, back_to: datetime | None = None) -> Schedule | None:
        """This task's due times; None if it runs on request only. May raise `ScheduleError`.

        With `back_to`, a period is also counted backwards from the task's creation, that far.
        """
        times: Schedule
        if self.cron is not None:
            times = Cron(self.cron, self.timezone, self.dialect)
        elif self.every is not None:
            anchor = self.start_at or created_at.replace(microsecond=0)
            period = timedelta(seconds=self.every)
            if back_to and back_to < anchor:
                anchor -= (anchor - back_to) // period * period
            times = Every(period, anchor)
        elif self.at is not None:
            times = Once(self.at)
        else:
            return None
        return Window(times, self.start_at, self.end_at) if self.start_at or self.end_at else times


class TaskInput(TaskSpec):
    """What a caller sends. `paused` is an operator's switch, and no part of the definition."""

    paused: bool | None = Field(
        None,
        description="A paused task has no due times, and skips events. "
        "Left out of an edit, it is kept.",
    )


def read_task(data: Mapping[str, Any]) -> tuple[TaskSpec, bool | None]:
    """Check a caller's input; return the definition, and `paused` if that was given."""
    given = validate(TaskInput, data)
    try:
        spec = TaskSpec.model_construct(**_in_utc(given))
        if spec.cron is not None:
            Cron(spec.cron, spec.timezone, spec.dialect)
    except ScheduleError as error:
        raise Invalid({error.field: str(error)}) from None
    refuse(chain(spec.problems(), _schedule_problems(spec), _task_problems(spec)))
    return spec, given.paused


def refuse(problems: Problems) -> None:
    """Raise `Invalid` with the first problem of each field, if there is any."""
    if found := dict(reversed(list(problems))):
        raise Invalid(found)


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


def _task_problems(spec: TaskSpec) -> Problems:
    if spec.broadcast and any(entry.file or entry.boot for entry in spec.on):
        yield "broadcast", "Leave this out: a file or a boot starts a run on its own node."
    if any(tag.endswith(" ") for tag in spec.tags):  # MySQL would take it for the tag without.
        yield "tags", "A tag cannot end in a space."
    if spec.overlap == "replace" and spec.concurrency is None:
        yield "overlap", "Without a limit in `concurrency`, no run would ever be replaced."
    yield from (("on", problem) for problem in events.problems(spec.on, spec.params))
    scope = variables.Scope(spec, ())
    advice = "A value is used as it is, so use the variable in `args`, `env` or the command."
    for name, param in spec.params.items():
        for problem in scope.unfilled([param.default, param.choices], advice):
            yield "params", f"{name}: {problem}"


def _shortest_gap(spec: TaskSpec) -> float | None:
    if spec.cron is None:
        return spec.every
    return Cron(spec.cron, spec.timezone, spec.dialect).shortest_gap()


def _range_problems(spec: TaskSpec) -> Problems:
    for field in ("at", "start_at", "end_at"):
        if (instant := getattr(spec, field)) and instant.year not in YEARS:
            yield field, f"In UTC, the year must be from {YEARS[0]} to {YEARS[-1]}."
    for field in ("every", "expect_success_every"):
        if (period := getattr(spec, field)) is not None and period < 1:
            yield field, "The period must be at least one second."


def _schedule_problems(spec: TaskSpec) -> Problems:
    yield from _range_problems(spec)
    kinds = [kind for kind in SCHEDULE_KINDS if getattr(spec, kind) is not None]
    for kind in kinds[1:]:
        yield kind, f"Give only one of cron, every and at; {kinds[0]} is set too."
    if spec.dialect and spec.cron is None:
        yield "dialect", "A dialect goes with a cron expression."
    if spec.start_at and spec.end_at and spec.end_at < spec.start_at:
        yield "end_at", "The end must not come before the start."
    if spec.at and not (spec.start_at or spec.at) <= spec.at <= (spec.end_at or spec.at):
        yield "at", "This time is outside the window from `start_at` to `end_at`."
    if spec.jitter and (gap := _shortest_gap(spec)) and spec.jitter >= gap:
        apart = f"Due times can be {format_duration(gap)} apart"
        yield "jitter", f"{apart}. Use less, or a run could still be waiting at the next one."
    required = [name for name, param in spec.params.items() if param.required]
    if kinds and required:
        yield "params", f"A scheduled run is given no values, so {required[0]} needs a default."
