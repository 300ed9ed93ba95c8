"""Holding a project's alerts back for a time."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Any

from django.db.models import QuerySet
from pydantic import BaseModel, ConfigDict, Field

from tickwork.common.errors import Conflict, Invalid, NotFound
from tickwork.core.audit import audit
from tickwork.core.db.database import transactional
from tickwork.core.models import AlertEvent, Project, Silence, Task
from tickwork.spec.task import Tag
from tickwork.spec.values import MAX_ID, Duration, Name, validate

LONGEST = timedelta(days=90)
MOST_SILENCES = 200


class SilenceInput(BaseModel):
    """It holds back the alerts that fit all that it names; naming nothing, the project's."""

    model_config = ConfigDict(extra="forbid")

    duration: Duration = Field(description=f"From now; up to {LONGEST.days} days.")
    task: Name | None = None
    tag: Tag | None = None
    event: AlertEvent | None = None
    reason: str = Field("", max_length=500)


def active(project: Project, now: datetime) -> QuerySet[Silence]:
    return Silence.objects.filter(project=project, until__gt=now).order_by("-pk")


@transactional
def create(project: Project, data: Mapping[str, Any], *, by: str, now: datetime) -> Silence:
    given = validate(SilenceInput, data)
    if not 1 <= given.duration <= LONGEST.total_seconds():
        raise Invalid({"duration": f"Use from one second to {LONGEST.days} days."})
    if given.event == AlertEvent.RECOVERED:
        raise Invalid({"event": "A recovery goes to those who heard of the alert. Silence that."})
    if given.task and not Task.objects.existing().filter(project=project, name=given.task).exists():
        raise Invalid({"task": f"There is no task named {given.task!r}."})
    project.lock()
    if active(project, now).count() >= MOST_SILENCES:
        raise Conflict(f"A project may have at most {MOST_SILENCES} silences. Use a tag.")
    silence = Silence.objects.create(
        project=project,
        task=given.task or "",
        tag=given.tag or "",
        event=str(given.event or ""),
        reason=given.reason,
        created_by=by,
        created_at=now,
        until=now + timedelta(seconds=given.duration),
    )
    after = _described(silence)
    audit.record("silence.create", silence.pk, project=project, by=by, now=now, after=after)
    return silence


@transactional
def end(project: Project, silence_id: int, *, by: str, now: datetime) -> None:
    """What it held back is sent, if that is still open."""
    rows = active(project, now).select_for_update()
    if not (0 < silence_id <= MAX_ID and (silence := rows.filter(pk=silence_id).first())):
        raise NotFound(f"There is no silence {silence_id}, or it has ended.")
    before = _described(silence)
    audit.record("silence.end", silence_id, project=project, by=by, now=now, before=before)
    silence.delete()


def _described(silence: Silence) -> dict[str, str]:
    named = {field: getattr(silence, field) for field in ("task", "tag", "event", "reason")}
    return {key: text for key, text in named.items() if text} | {"until": silence.until.isoformat()}
