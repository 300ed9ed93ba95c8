"""What has happened: the audit log, lines of logs, statistics, usage and quotas."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any

from tickwork.client.base import BaseClient, Instant, given
from tickwork.client.records import Record


@dataclass(frozen=True)
class AuditEntry(Record):
    id: int
    at: datetime
    project: str | None
    actor: str | None
    via: str
    address: str | None
    action: str
    subject: str
    before: dict[str, Any]
    after: dict[str, Any]


@dataclass(frozen=True)
class LogHit(Record):
    run: int
    attempt: int
    node: str | None
    line: int | None
    at: datetime
    stream: str
    text: str


@dataclass(frozen=True)
class Figures(Record):
    executions: dict[str, int]
    runs: dict[str, int]
    causes: dict[str, int]
    failure_rate: float | None
    duration: dict[str, float] | None
    lateness: dict[str, float] | None
    busy_seconds: float
    cpu_seconds: float


@dataclass(frozen=True)
class Statistics(Record):
    since: datetime
    until: datetime
    total: Figures


@dataclass(frozen=True)
class Ranked(Record):
    name: str
    figures: Figures


@dataclass(frozen=True)
class Usage(Record):
    """One project's, on one day in UTC."""

    project: str
    day: date
    runs: int
    executions: int
    slot_seconds: float
    cpu_seconds: float
    memory_gib_hours: float


@dataclass(frozen=True)
class Quota(Record):
    name: str
    limit: float | None
    used: float | None


class ReportCalls(BaseClient):
    def audit(
        self,
        *,
        text: str | None = None,
        actor: str | None = None,
        action: str | None = None,
        task: str | None = None,
        since: Instant | None = None,
        until: Instant | None = None,
        all_projects: bool = False,
        limit: int | None = None,
    ) -> Iterator[AuditEntry]:
        path = "/audit" if all_projects else self.in_project("audit")
        query = given(text=text, actor=actor, action=action, task=task, since=since, until=until)
        return map(AuditEntry.of, self.paged(path, query, limit=limit))

    def search_logs(
        self,
        text: str,
        *,
        task: str | None = None,
        node: str | None = None,
        since: Instant | None = None,
        until: Instant | None = None,
        limit: int | None = None,
    ) -> Iterator[LogHit]:
        query = given(text=text, task=task, node=node, since=since, until=until)
        return map(LogHit.of, self.paged(self.in_project("logs"), query, limit=limit))

    def statistics(
        self,
        *,
        task: str | None = None,
        node: str | None = None,
        group: str | None = None,
        since: Instant | None = None,
        until: Instant | None = None,
    ) -> Statistics:
        query = given(task=task, node=node, group=group, since=since, until=until)
        return Statistics.of(self.request("GET", self.in_project("statistics"), params=query))

    def ranking(
        self,
        order: str = "busiest",
        *,
        by: str = "task",
        since: Instant | None = None,
        until: Instant | None = None,
        limit: int | None = None,
    ) -> list[Ranked]:
        """The busiest, slowest or flakiest tasks, nodes or groups."""
        query = given(order=order, by=by, since=since, until=until, limit=limit)
        answer = self.request("GET", self.in_project("statistics", "ranking"), params=query)
        return list(map(Ranked.of, answer["items"]))

    def usage(
        self,
        *,
        since: date | str | None = None,
        until: date | str | None = None,
        all_projects: bool = False,
    ) -> list[Usage]:
        """Both days are included. By default it covers this month."""
        path = "/usage" if all_projects else self.in_project("usage")
        answer = self.request("GET", path, params=given(since=since, until=until))
        return list(map(Usage.of, answer["items"]))

    def quotas(self) -> list[Quota]:
        return list(map(Quota.of, self.request("GET", self.in_project("quotas"))["items"]))
