"""The events that came for a task."""

from dataclasses import dataclass
from datetime import datetime

from tickwork.client.base import BaseClient, given
from tickwork.client.records import Record


@dataclass(frozen=True)
class TaskEvent(Record):
    at: datetime
    kind: str
    summary: str
    outcome: str
    reason: str | None
    run: int | None
    state: str | None
    count: int


@dataclass(frozen=True)
class TaskEvents(Record):
    items: list[TaskEvent]
    webhook_url: str | None
    problems: list[str]
    awaited: list[str]


class TaskEventCalls(BaseClient):
    def task_events(self, task: str, *, limit: int | None = None) -> TaskEvents:
        path = self.in_project("tasks", task, "events")
        return TaskEvents.of(self.request("GET", path, params=given(limit=limit)))
