"""Runs that someone asks for."""

import hashlib
from datetime import UTC, datetime, timedelta

from django.db import IntegrityError
from pydantic import BaseModel, ConfigDict

from tickwork.core import control, limits, queue, tasks
from tickwork.core.database import transactional
from tickwork.core.errors import Conflict, Invalid
from tickwork.core.models import IdempotencyKey, Project, Run, Task
from tickwork.core.values import Instant, Priority

KEY_HEADER = "Idempotency-Key"
MAX_KEY_LENGTH = 255
KEYS_KEPT_FOR = timedelta(days=7)


class RunRequest(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    priority: Priority | None = None
    not_before: Instant | None = None


AS_DEFINED = RunRequest()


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
    if key is not None and not 0 < len(key) <= MAX_KEY_LENGTH:
        raise Invalid({KEY_HEADER: f"Use 1 to {MAX_KEY_LENGTH} characters."})
    try:
        return _request(project, task_name, request, by, now, key)
    except IntegrityError:
        # Another request took the key meanwhile. Its row is visible now.
        return _request(project, task_name, request, by, now, key)


def rerun(run_id: int, *, by: str, now: datetime, key: str | None = None) -> tuple[Run, bool]:
    """Queue a finished run again, for the same due time, as its task is defined now."""
    original = control.find(run_id)
    if not original.is_finished:
        raise Conflict(f"Run {run_id} has not finished yet.")
    if original.task.deleted_at:
        raise Conflict(f"Run {run_id} cannot be repeated: its task was deleted.")
    request = _Rerun(priority=original.priority, due_at=original.due_at, original=original.pk)
    return run_now(original.project, original.task.name, request, by=by, now=now, key=key)


class _Rerun(RunRequest):
    original: int
    due_at: datetime


@transactional
def _request(
    project: Project, task_name: str, request: RunRequest, by: str, now: datetime, key: str | None
) -> tuple[Run, bool]:
    if key is None:
        return _queue_run(tasks.find(project, task_name, lock=True), request, by, now), True
    keyed = {"project": project, "key_digest": _digest(key)}
    # Without its empty fields, a request keeps its digest when a release adds a field.
    request_digest = _digest(f"{task_name} {request.model_dump_json(exclude_none=True)}")
    # The key comes first, so that a repeat gets its answer even if the task has been deleted.
    if earlier := IdempotencyKey.objects.filter(**keyed).first():
        if earlier.created_at <= now - KEYS_KEPT_FOR:
            earlier.delete()
        elif earlier.request_digest == request_digest:
            return earlier.run, False
        else:
            raise Invalid({KEY_HEADER: "This key was used for a different request."})
    run = _queue_run(tasks.find(project, task_name, lock=True), request, by, now)
    IdempotencyKey.objects.create(**keyed, request_digest=request_digest, run=run, created_at=now)
    return run, True


def _queue_run(task: Task, request: RunRequest, by: str, now: datetime) -> Run:
    not_before = request.not_before
    not_before = not_before and not_before.replace(tzinfo=not_before.tzinfo or UTC)
    due_at = request.due_at if isinstance(request, _Rerun) else max(now, not_before or now)
    run = Run.of(
        task, due_at=due_at, not_before=not_before, priority=request.priority, requested_by=by
    )
    locked = limits.lock([task.limit_id])
    run.save()
    queue.enqueue([run], locked, now)
    return run


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()
