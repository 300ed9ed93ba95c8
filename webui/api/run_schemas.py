"""A run, as the API shows it."""

from collections.abc import Sequence
from datetime import datetime
from typing import Self

from pydantic import BaseModel, Field

from tickwork.core import models
from tickwork.core.models import RunState
from tickwork.core.reports.history import RunReport, has_whole_log
from tickwork.spec.params import Plain

CAUSE = f"For programs: {', '.join(models.Cause.values)}. Later releases may add others."
KIND = f"One of {', '.join(models.SignalKind.values)}. Later releases may add others."


class Attempt(BaseModel):
    number: int
    fence: int = Field(description="Its process's TICKWORK_FENCE.")
    node: str | None = Field(description="Null for a workflow or a broadcast.")
    state: RunState
    cause: str | None = Field(description=CAUSE)
    reason: str | None
    exit_code: int | None
    late_result: str | None = Field(description="What its node reported after it had crashed.")
    script_version: int | None
    started_at: datetime
    finished_at: datetime | None
    progress: float | None
    progress_note: str | None
    cpu_seconds: float | None
    peak_memory: int | None = Field(description="In bytes.")
    log_complete: bool
    log_expired: bool

    @classmethod
    def of(cls, attempt: models.Attempt) -> Self:
        return cls(
            number=attempt.number,
            fence=attempt.pk,
            node=attempt.node.name if attempt.node else None,
            state=RunState(attempt.state),
            cause=attempt.cause or None,
            reason=attempt.reason or None,
            exit_code=attempt.exit_code,
            late_result=attempt.late_result or None,
            script_version=attempt.script_version.number if attempt.script_version else None,
            started_at=attempt.started_at,
            finished_at=attempt.finished_at,
            progress=attempt.progress,
            progress_note=attempt.progress_note or None,
            cpu_seconds=attempt.cpu_seconds,
            peak_memory=attempt.peak_memory,
            log_complete=has_whole_log(attempt),
            log_expired=attempt.log_expired,
        )


class Signal(BaseModel):
    kind: str = Field(description=KIND)
    run: int = Field(description="The run that was named: this one, or one that it is part of.")
    sent_by: str | None = Field(description="Null if Tickwork sent it.")
    reason: str | None = Field(description="Why Tickwork sent it.")
    sent_at: datetime

    @classmethod
    def of(cls, signal: models.Signal) -> Self:
        return cls(
            kind=signal.kind,
            run=signal.run_id,
            sent_by=signal.sent_by or None,
            reason=signal.reason or None,
            sent_at=signal.sent_at,
        )


class StartEvent(BaseModel):
    kind: str = Field(description="task, webhook, file or boot.")
    summary: str = Field(description="For people: what happened.")
    at: datetime
    details: dict[str, str] = Field(description="Each is also a variable, TICKWORK_EVENT_<NAME>.")

    @classmethod
    def of(cls, event: models.StartEvent) -> Self:
        return cls(kind=event.kind, summary=event.summary, at=event.at, details=event.details)


class Approval(BaseModel):
    pending: bool = Field(description="Whether it can be approved or rejected now.")
    role: str = Field(description="The least that may decide.")
    message: str | None = Field(description="With its values filled in.")
    allow_requester: bool
    times_out_at: datetime | None = Field(description="Null without a timeout, and while paused.")
    decided_by: str | None
    comment: str | None

    @classmethod
    def of(cls, approval: models.Approval) -> Self:
        return cls(
            pending=approval.is_pending,
            role=approval.role,
            message=approval.message or None,
            allow_requester=not approval.barred,
            times_out_at=None if approval.paused_at else approval.times_out_at,
            decided_by=approval.decided_by or None,
            comment=approval.comment or None,
        )


class Run(BaseModel):
    id: int
    project: str
    task: str | None = Field(description="Null for a one-off run, and a child that is no task.")
    state: RunState
    cause: str | None = Field(description=CAUSE)
    reason: str | None = Field(description="For people: why it waits, or why it ended so.")
    requested_by: str | None = Field(description="Null for a scheduled run.")
    event: StartEvent | None = Field(description="What started it. Of a flurry, the last.")
    due_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    node: str | None = Field(description="That of its last attempt.")
    exit_code: int | None = Field(description="That of its last attempt.")
    attempts: list[Attempt] = Field(description="Oldest first.")
    signals: list[Signal] = Field(description="What it was told to do, oldest first.")
    log_complete: bool = Field(description="It has finished, and all its output has arrived.")
    log_expired: bool = Field(description="Its output is past the project's retention, and gone.")
    parent: int | None = Field(description="The workflow, fan-out or broadcast it is part of.")
    step: str | None = Field(description="Its name in its parent: or its node's, or its index.")
    item: str | None = Field(description="In a fan-out, its TICKWORK_ITEM.")
    params: dict[str, Plain] = Field(description="The values that it was given.")
    outputs: dict[str, str] = Field(description="What it published for the runs after it.")
    after: list[int] = Field(description="The runs that it comes after.")
    approval: Approval | None = Field(description="Of an `approval` step, once its turn has come.")
    not_before: datetime | None
    rerun_of: int | None = Field(description="The run that it repeats. That may have expired.")
    carries_on: int | None = Field(description="The earlier run whose results it keeps.")
    count: int = Field(description="How many due times, or debounced events, it stands for.")

    @classmethod
    def of(cls, report: RunReport, signals: Sequence[models.Signal]) -> Self:
        run, last = report.run, report.last_attempt
        return cls(
            id=run.pk,
            project=run.project.name,
            task=run.task.name if run.task else None,
            state=RunState(run.state),
            cause=run.cause or None,
            reason=report.reason or None,
            requested_by=run.requested_by or None,
            event=StartEvent.of(report.event) if report.event else None,
            due_at=run.due_at,
            started_at=run.started_at,
            finished_at=run.finished_at,
            node=last.node.name if last and last.node else None,
            exit_code=last.exit_code if last else None,
            attempts=[Attempt.of(attempt) for attempt in report.attempts],
            signals=[Signal.of(signal) for signal in signals],
            log_complete=report.log_complete,
            log_expired=report.log_expired,
            parent=run.parent_id,
            step=run.step or None,
            item=run.item,
            params=run.params,
            outputs=run.outputs,
            after=report.after,
            approval=Approval.of(report.approval) if report.approval else None,
            not_before=run.not_before,
            rerun_of=run.rerun_of_id,
            carries_on=run.carries_on_id,
            count=run.count,
        )


class LogChunk(BaseModel):
    run: int
    step: str | None
    attempt: int
    number: int = Field(description="From 1 in each attempt, with none left out.")
    at: datetime
    stream: str
    thread: str | None
    text: str = Field(description="Many lines, or part of one.")

    @classmethod
    def of(cls, run: models.Run, attempt: models.Attempt, chunk: models.LogChunk) -> Self:
        return cls(
            run=run.pk,
            step=run.step or None,
            attempt=attempt.number,
            number=chunk.seq,
            at=chunk.at,
            stream=chunk.stream,
            thread=chunk.thread or None,
            text=chunk.text,
        )


class LogChunks(BaseModel):
    items: list[LogChunk]
    more: bool = Field(description="Whether to ask again at once.")
