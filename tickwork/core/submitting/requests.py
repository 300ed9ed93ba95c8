"""Runs that someone asks for: of a task, one-off, in a batch, or once more."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from tickwork.common.errors import Conflict, Invalid
from tickwork.common.words import count_of
from tickwork.core.audit import audit, audit_states
from tickwork.core.models import Project, Run, RunState
from tickwork.core.runs import control, launch
from tickwork.core.runs.events import records as events
from tickwork.core.runs.workflows import lock_order, upstreams
from tickwork.core.sql import locking
from tickwork.core.submitting import idempotency, submissions
from tickwork.core.submitting.submissions import AS_DEFINED, MAX_AFTER, RunRequest, Submission
from tickwork.spec import params
from tickwork.spec.params import Param, Values
from tickwork.spec.ping import why_not_run
from tickwork.spec.task import TaskSpec, Work, refuse
from tickwork.spec.values import Name, RunId, UtcInstant, validate

MAX_BATCH = 1000
ONE_OFF_NAME = "one-off"


class TaskRun(RunRequest):
    task: Name


class OneOffRun(Work):
    params: Values = {}
    not_before: UtcInstant | None = None
    after: list[RunId] = Field([], max_length=MAX_AFTER)


class Batch(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    runs: list[dict[str, Any]] = Field(min_length=1, max_length=MAX_BATCH)


class Rerun(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    keep_succeeded: bool = Field(
        True, description="Of a workflow or a broadcast that did not succeed, keep what did."
    )


FROM_THE_FAILURES = Rerun()


def run_now(
    project: Project,
    task_name: str,
    request: RunRequest = AS_DEFINED,
    *,
    by: str,
    now: datetime,
    key: str | None = None,
) -> tuple[Run, bool]:
    """Queue a run, unless this key has done so already; return it, and whether it is new."""
    return _place_one(project, Submission(task_name, request), by, now, key)


def submit(
    project: Project, data: Mapping[str, Any], *, by: str, now: datetime, key: str | None = None
) -> tuple[Run, bool]:
    """The same, for a `OneOffRun` or a `TaskRun`."""
    return _place_one(project, _read_order(project, data), by, now, key)


def submit_batch(
    project: Project, data: Mapping[str, Any], *, by: str, now: datetime, key: str | None = None
) -> tuple[list[Run], bool]:
    """The same, for a `Batch` of those: all or none."""
    batch = []
    for index, item in enumerate(validate(Batch, data).runs):
        with submissions.as_item(index):
            batch.append(_read_order(project, item))

    def create() -> list[Run]:
        runs = submissions.place(project, batch, by=by, now=now, is_batch=True)
        record_batch(project, runs, by=by, now=now)
        return runs

    return idempotency.once(project, key, ["batch", *map(_as_data, batch)], create, now)


def record_batch(project: Project, runs: Sequence[Run], *, by: str, now: datetime) -> None:
    subject, batch = count_of(len(runs), "run"), audit_states.of_batch(runs)
    audit.record("run.batch", subject, project=project, by=by, now=now, after=batch)


def rerun(
    run_id: int, how: Rerun = FROM_THE_FAILURES, *, by: str, now: datetime, key: str | None = None
) -> tuple[Run, bool]:
    """Queue a finished run again, with its due time, parameters and inputs, as its task is now."""
    original = control.find(run_id)

    def create() -> list[Run]:
        project = original.project
        [run] = submissions.place(project, [_repeat(original, how)], by=by, now=now)
        # While the original is locked and still there, so is all that the new run takes from it.
        locking.lock_rows([run_id])
        events.copy(control.find(run_id), run)
        subject, what = audit_states.subject_of(run), {"rerun_of": run_id}
        audit.record("run.rerun", subject, project=project, by=by, now=now, after=what)
        return [run]

    asked = ["rerun", run_id, how.model_dump(exclude_defaults=True)]
    runs, is_new = idempotency.once(original.project, key, asked, create, now)
    return runs[0], is_new


def why_not_rerun(run: Run) -> str:
    try:
        _repeat(run, FROM_THE_FAILURES)
    except (Conflict, Invalid) as refusal:
        return str(refusal)
    return ""


def _repeat(run: Run, how: Rerun) -> Submission:
    if not run.is_finished:
        raise Conflict(f"Run {run.pk} has not finished yet.")
    if run.parent_id:
        raise Conflict(f"Run {run.pk} is part of run {run.parent_id}. Rerun that one.")
    if run.task and run.task.deleted_at:
        raise Conflict(f"Run {run.pk} cannot be repeated: its task was deleted.")
    if run.task and run.task.spec.ping:
        raise Conflict(why_not_run(run.task.name))
    after, expired = upstreams.for_rerun(run)
    keeps = how.keep_succeeded and run.is_parent and run.state != RunState.SUCCEEDED
    return Submission(
        run.task.name if run.task else run.definition,
        RunRequest(params=_same_params(run), priority=run.priority, after=after),
        due_at=run.due_at,
        carries_on=run.source_of_children if keeps else None,
        is_backfill=run.is_backfill,
        timezone=launch.timezone_of(run),
        rerun_of=run.pk,
        expired_upstreams=expired,
    )


def _same_params(run: Run) -> dict[str, params.Plain]:
    """With the defaults that it took, which its task may have changed since."""
    values = launch.param_values(run)
    if not run.task:
        return values
    declared, unset = run.task.spec.params, run.definition.spec.params.keys() - values.keys()
    try:
        if not (why := params.why_not_without(declared, unset)):
            return params.check(declared, values)
    except Invalid as error:
        why = error.problems["params"]
    raise Invalid({"params": f"Those of run {run.pk} no longer fit its task. {why}"})


def _place_one(
    project: Project, submission: Submission, by: str, now: datetime, key: str | None
) -> tuple[Run, bool]:
    def create() -> list[Run]:
        [run] = submissions.place(project, [submission], by=by, now=now)
        subject, what = audit_states.subject_of(run), submissions.of_submission(submission)
        audit.record("run.request", subject, project=project, by=by, now=now, after=what)
        return [run]

    runs, is_new = idempotency.once(project, key, _as_data(submission), create, now)
    return runs[0], is_new


def _read_order(project: Project, data: Mapping[str, Any]) -> Submission:
    if "task" in data:
        of_task = validate(TaskRun, data)
        return Submission(of_task.task, _request_in(of_task))
    one_off = validate(OneOffRun, data)
    refuse(one_off.problems())
    work = {field: getattr(one_off, field) for field in Work.model_fields}
    declared = {name: Param() for name in one_off.params}
    spec = TaskSpec.model_construct(None, name=ONE_OFF_NAME, params=declared, **work)
    lock_order.require(project, spec, is_task=False)
    return Submission(spec, _request_in(one_off, but=["priority"]))


def _request_in(model: BaseModel, but: Sequence[str] = ()) -> RunRequest:
    fields = {field: getattr(model, field) for field in RunRequest.model_fields if field not in but}
    return RunRequest.model_construct(None, **fields)


def _as_data(submission: Submission) -> list[object]:
    """Without its defaults, so that a request stays the same when a release adds a field."""
    parts = (submission.what, submission.request)
    return [
        part.model_dump(mode="json", exclude_defaults=True) if isinstance(part, BaseModel) else part
        for part in parts
    ]
