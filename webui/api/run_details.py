"""What the API adds to a run that is asked for by its id: what it executed, and what changed."""

from collections.abc import Collection
from datetime import datetime
from typing import Any, Self

from pydantic import BaseModel, Field

from tickwork.core.db.clock import database_now
from tickwork.core.reports import changes, commits, comparisons, executions, history
from tickwork.core.runs import control, signals
from tickwork.core.runs.workflows import totals
from tickwork.spec.kinds import RunKind
from tickwork.spec.params import Plain
from webui.api.run_schemas import Run


class Launch(BaseModel):
    attempt: int = Field(description="Its number.")
    node: str | None = Field(description="Null for a workflow or a broadcast.")
    user: str | None = Field(
        description="As the node reported it with the result; else the definition's, if it has one."
    )
    folder: str | None = Field(description="Likewise. Null for a temporary one of its own.")
    image_digest: str | None = Field(description="As the node reported it with the result.")
    script_version: int | None
    script_deleted: bool = Field(description="That version's content has been deleted since.")

    @classmethod
    def of(cls, launch: executions.Launch) -> "Launch":
        attempt, version = launch.attempt, launch.script_version
        return Launch(
            attempt=attempt.number,
            node=attempt.node.name if attempt.node else None,
            user=launch.user or None,
            folder=launch.folder or None,
            image_digest=attempt.image_digest or None,
            script_version=version.number if version else None,
            script_deleted=bool(version and version.deleted_at),
        )


class Input(BaseModel):
    step: str | None = Field(description="The step that published it.")
    name: str
    value: str


class Ran(Launch):
    """The last attempt. What may differ between attempts is in `attempts` for each."""

    run: int = Field(description="This run or, for a step that a rerun kept, its original.")
    task: str | None = Field(description="The task whose definition it is, or is a step of.")
    task_version: int | None
    apply: int | None = Field(description="The one that its work came from. Null if edited since.")
    commit: str | None = Field(description="That apply's git commit.")
    dirty: bool = Field(description="Its files had changes that were not committed.")
    kind: str = Field(description="command, script, http, sql, celery, ping, workflow or fan_out.")
    command: str | None
    shell: str | None
    script: str | None
    bundle: str | None
    bundle_version: int | None = Field(description="The same for all of its attempts.")
    bundle_digest: str | None
    bundle_deleted: bool
    setup: str | None
    image: str | None
    interpreter: str | None
    args: list[str] = Field(description="As defined, with their placeholders.")
    routine: dict[str, Any] | None = Field(description="As defined. Of headers, only the names.")
    params: dict[str, Plain] = Field(description="With its defaults, and its workflows' values.")
    inputs: list[Input] | None = Field(description="Null if they are no longer known.")
    variables: list[str] = Field(description="The names in its `env`.")
    secrets: list[str] = Field(description="Only their names.")
    attempts: list[Launch] = Field(description="Oldest first.")

    @classmethod
    def of_execution(cls, execution: executions.Execution) -> Self:
        spec, inputs, bundle = execution.spec, execution.inputs, execution.bundle
        launches = list(map(Launch.of, execution.launches))
        apply = commits.apply_of(execution)
        return cls(
            **dict(launches[-1]),
            run=execution.run.pk,
            task=execution.version.task_name or None,
            task_version=execution.version.number,
            apply=apply.number if apply else None,
            commit=(apply.commit or None) if apply else None,
            dirty=bool(apply and apply.is_dirty),
            kind=execution.kind,
            command=spec.command,
            shell=spec.command_shell,
            script=spec.script,
            bundle=spec.bundle_name,
            bundle_version=bundle.number if bundle else None,
            bundle_digest=bundle.digest if bundle else None,
            bundle_deleted=bool(bundle and (bundle.is_deleted or bundle.bundle.deleted_at)),
            setup=spec.setup if spec.bundle_name else None,
            image=spec.image_name,
            interpreter=spec.interpreter,
            args=spec.args,
            routine=execution.routine,
            params=execution.params,
            inputs=None
            if inputs is None
            else [Input(step=step or None, name=name, value=value) for step, name, value in inputs],
            variables=list(spec.env),
            secrets=spec.secret_names,
            attempts=launches,
        )


class Edit(BaseModel):
    by: str
    at: datetime
    version: int | None


class Change(BaseModel):
    kind: str = Field(
        description="definition, script, bundle, image, secret, variable, parameter, node, user or "
        "input. Later releases may add others."
    )
    name: str | None = Field(description="For a node or a user, that of the step that failed.")
    summary: str = Field(description="For people.")
    before: int | str | None = Field(description="A version's number, or a value as text.")
    after: int | str | None
    edits: list[Edit] = Field(description=f"Who and when: the latest {changes.MOST_EDITS}.")
    diff: str | None = Field(description="Lines that start with a space, `-`, `+` or `@@`.")
    no_diff: str | None = Field(description="Why two versions have no `diff`.")

    @classmethod
    def of(cls, change: changes.Change, comparison: comparisons.Comparison) -> Self:
        return cls(
            kind=change.kind,
            name=change.name or None,
            summary=change.summary,
            before=change.before,
            after=change.after,
            edits=[Edit(**edit._asdict()) for edit in change.edits],
            diff=str(comparison.diff) if comparison.diff else None,
            no_diff=comparison.no_diff or None,
        )


class Changes(BaseModel):
    last_success: int | None = Field(description="Null if none before this run is on record.")
    summary: str = Field(description="For people.")
    items: list[Change]
    left_out: int = Field(description=f"How many more there are than {changes.MOST_CHANGES}.")

    @classmethod
    def of(cls, found: changes.Changes, tasks: Collection[str] | None) -> Self:
        pairs = zip(found.items, comparisons.of_changes(found.items), strict=True)
        withheld = comparisons.Comparison(no_diff="This token may not read these versions.")
        return cls(
            last_success=found.since.pk if found.since else None,
            summary=found.summary,
            items=[
                Change.of(change, comparison if _may_read(change, tasks) else withheld)
                for change, comparison in pairs
            ],
            left_out=found.left_out,
        )


def _may_read(change: changes.Change, tasks: Collection[str] | None) -> bool:
    return not (tasks and (change.scripts or (change.definitions and change.name not in tasks)))


class DetailedRun(Run):
    items: dict[str, int] | None = Field(
        None, description="How many of a fan-out's are in each state. Null until it has started."
    )
    ran: Ran | None = Field(None, description="What it executed. Null until it has an attempt.")
    changes: Changes | None = Field(
        None, description="Since the last success. Null unless a task's run failed or crashed."
    )


def detailed_run(run_id: int, tasks: Collection[str] | None) -> DetailedRun:
    """`tasks` are those that the token is limited to. It learns no other task's definition."""
    run = control.find(run_id)
    report, work = history.report([run, run.doer], database_now())
    shown = DetailedRun.of(report, signals.sent_to([run])[run.pk])
    if tasks and work.run.definition.task_name not in tasks:
        return shown
    if work.run.kind is RunKind.FAN_OUT and (of_items := totals.of([work.run.pk])):
        shown.items = of_items[work.run.pk].counts
    if work.attempts:
        shown.ran = Ran.of_execution(executions.Execution(work.run, work.attempts))
    if found := changes.since_last_success(run):
        shown.changes = Changes.of(found, tasks)
    return shown
