"""A run, as the API shows it."""

from datetime import datetime
from typing import Self

from pydantic import BaseModel, Field

from tickwork.core import models
from tickwork.core.history import RunReport, has_whole_log
from tickwork.core.models import RunState

CAUSE = f"For programs: {', '.join(models.Cause.values)}. Later releases may add others."


class Attempt(BaseModel):
    number: int
    fence: int = Field(description="Its process's TICKWORK_FENCE.")
    node: str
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

    @classmethod
    def of(cls, attempt: models.Attempt) -> Self:
        return cls(
            number=attempt.number,
            fence=attempt.pk,
            node=attempt.node.name,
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
        )


class Run(BaseModel):
    id: int
    project: str
    task: str
    state: RunState
    cause: str | None = Field(description=CAUSE)
    reason: str | None = Field(description="For people: why it waits, or why it ended so.")
    requested_by: str | None = Field(description="Null for a scheduled run.")
    due_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    node: str | None = Field(description="That of its last attempt.")
    exit_code: int | None = Field(description="That of its last attempt.")
    attempts: list[Attempt] = Field(description="Oldest first.")
    log_complete: bool = Field(description="It has finished, and all its output has arrived.")
    parent: int | None = Field(description="Always null.")
    step: str | None = Field(description="Always null.")
    count: int = Field(description="How many due times a skipped or missed record stands for.")

    @classmethod
    def of(cls, report: RunReport) -> Self:
        run, last = report.run, report.last_attempt
        return cls(
            id=run.pk,
            project=run.project.name,
            task=run.task.name,
            state=RunState(run.state),
            cause=run.cause or None,
            reason=report.reason or None,
            requested_by=run.requested_by or None,
            due_at=run.due_at,
            started_at=run.started_at,
            finished_at=run.finished_at,
            node=last.node.name if last else None,
            exit_code=last.exit_code if last else None,
            attempts=[Attempt.of(attempt) for attempt in report.attempts],
            log_complete=report.log_complete,
            parent=None,
            step=None,
            count=run.count,
        )
