"""Every page and every route that reads, with its filters, as requests to a generated history."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import combinations
from typing import Any

from django.urls import URLPattern

from bench.growth import features
from bench.growth.features import USER
from bench.growth.sample import AGENT, BUSY_NODES, DAY, OLD_NODE, OLD_PROJECT, OLD_TASK
from tickwork.core.models import Alert, Apply, AuditEntry, Bundle, Event, JoinToken, Run, Task
from tickwork.core.reports.log_search import Cursor
from webui import policy
from webui.pages import urls
from webui.pages.auth import account_urls

HOUR = timedelta(hours=1)
Query = Mapping[str, object]
Choices = Mapping[str, Query]  # The values of one filter, by how the table names them.

# What a path's `name` stands for, by the segment before it.
NAMES = {
    "tasks": "task-0",
    "scripts": "job.sh",
    "bundles": features.BUNDLE,
    "artifacts": features.ARTIFACTS[0],
    "view": features.ARTIFACTS[0],
    "secrets": "KEY",
    "variables": "REGION",
    "calendars": "holidays",
    "locks": "disk",
    "channels": "ops",
    "nodes": BUSY_NODES[0],
    "projects": "default",
    "members": USER,
    "users": USER,
}


@dataclass(frozen=True)
class PageRequest:
    route: str
    label: str  # The same at every size.
    path: str
    query: Query = field(default_factory=dict)


def _halfway(model: Any, **conditions: object) -> Any:
    rows = model.objects.order_by("pk")
    return rows.filter(pk__gte=rows.last().pk // 2, **conditions).first()


def _each(name: str, *values: object) -> Choices:
    return {f"{name}={value}": {name: value} for value in values}


def _period(since: datetime | None, until: datetime | None) -> Query:
    ends = {"since": since, "until": until}
    return {name: at.isoformat(timespec="seconds") for name, at in ends.items() if at}


def _mixes(filters: list[Choices], most: int) -> Iterator[tuple[str, Query]]:
    """No filter, each value of each, and so on up to `most` filters at once."""
    values = [(kind, *choice) for kind, choices in enumerate(filters) for choice in choices.items()]
    for count in range(most + 1):
        for mix in combinations(values, count):
            if len({kind for kind, _, _ in mix}) == count:
                query = {name: value for _, _, part in mix for name, value in part.items()}
                yield " ".join(label for _, label, _ in mix), query


class Visits:
    """Call it with the installation in use, as its deep places differ from size to size."""

    def __init__(self) -> None:
        self._run = _halfway(Run, project__name="default", state="failed", task__name="task-0")
        self._workflow = _halfway(Run, project__name="default", task__name="workflow")
        self._run_of = {
            name: _halfway(Run, project__name="default", state="succeeded", task__name=name).pk
            for name in features.TASKS
        }
        self._fan_out = Run.objects.get(parent=self._run_of["release"], step="each").pk
        self._latest = {
            "applies": Apply.objects.filter(project__name="default").latest("number").number,
            "versions": Bundle.objects.get(project__name="default").latest,
        }
        self._join_token = JoinToken.objects.latest("pk").pk
        self._alert = _halfway(Alert, project__name="default")
        middle = self._run.due_at.replace(hour=12, minute=0, second=0)
        busiest = Task.objects.get(project__name="default", name=NAMES["tasks"])
        end = Run.objects.filter(task=busiest).order_by("-pk")[0].due_at
        self._periods = {
            "the last hours": _period(end - 3 * HOUR, None),
            "an old hour": _period(middle, middle + HOUR),
            "an old week": _period(middle - 7 * DAY, middle),
            "the newer half": _period(middle, None),
            "the older half": _period(None, middle),
        }
        self._last_day = {"an hour": _period(end - HOUR, end), "a day": _period(end - DAY, end)}
        self._last_day |= {"a year": _period(end - 365 * DAY, end)}

    def __iter__(self) -> Iterator[PageRequest]:
        filters_of = self._filters()
        for route, template in [*self._routes(), *self._pages()]:
            path = self._fill(template)
            if route == "GET P/tasks/{name}/backfill":  # It needs a schedule and a period.
                period = self._last_day["a year"]
                yield PageRequest(
                    route, "", path, {"start": period["since"], "end": period["until"]}
                )
                continue
            if route == "page node_crontabs":  # It shows only runs that its own button has made.
                continue
            if "artifact" in route:
                report = self._fill(template, tasks="report", runs=self._run_of["report"])
                yield PageRequest(route, "", report)
                continue
            if template.endswith("/file") and "bundles" in template:
                yield PageRequest(route, "", path, {"path": features.BUNDLED_FILE})
                continue
            filters, deep = filters_of.get(route, ([], None))
            # Routes and pages share their searches, and a route's time hides less of them.
            singles = dict(_mixes(filters, 1))
            mixes = _mixes(filters, 2 if route.startswith("GET P") else 1)
            for number, (label, query) in enumerate(mixes):
                # To save time, pairs start at the top and at the cursor by turns.
                if label in singles or not deep or number % 2:
                    yield PageRequest(route, label, path, query)
                if deep and (label in singles or not number % 2):
                    yield PageRequest(
                        route, f"{label} deep".strip(), path, {**query, "cursor": deep}
                    )
            for label, other in self._other_paths(template):
                yield PageRequest(route, label, other)

    def _routes(self) -> Iterator[tuple[str, str]]:
        for entry in policy.ROUTES:
            method, path = entry.split()
            if method == "GET":
                yield entry, "/api/v1" + path.replace("P", "/projects/default")
        yield "GET /metrics", "/metrics"

    def _pages(self) -> Iterator[tuple[str, str]]:
        """Buttons are among them, and refuse a GET."""
        pattern: URLPattern
        for pattern in [*urls.project_pages, *account_urls.FOR_ANY_USER]:
            yield f"page {pattern.name}", f"/{pattern.pattern}"

    def _fill(self, template: str, **others: object) -> str:
        segments = template.split("/")
        known = {**NAMES, "versions": 1, "attempts": 1, "~add": self._join_token}
        known |= {"alerts": self._alert.pk, "runs": self._run.pk, "test-runs": self._run.pk}
        known |= others
        for index, segment in enumerate(segments):
            if segment.startswith(("{", "<")):
                segments[index] = str(known.get(segments[index - 1], 1))
        return "/".join(segments)

    def _other_paths(self, template: str) -> Iterator[tuple[str, str]]:
        usual = self._fill(template)
        others = {
            "a dormant task": self._fill(template, tasks=OLD_TASK),
            "a workflow": self._fill(template, tasks="workflow", runs=self._workflow.pk),
            "a retired node": self._fill(template, nodes=OLD_NODE),
            "an agent": self._fill(template, nodes=AGENT),
            "a fan-out": self._fill(template, runs=self._fan_out),
        }
        # Forms about a task are the same whatever its history.
        shows_history = template.endswith(("name>", "/why", "/events")) or "runs/" in template
        for name, run_id in self._run_of.items() if shows_history else ():
            others[name] = self._fill(template, tasks=name, runs=run_id)
        if "applies/" in template or "bundles/" in template:
            others["the latest"] = self._fill(template, **self._latest)
        yield from ((label, path) for label, path in others.items() if path != usual)
        if "/api/v1/projects/default" in usual:
            old = self._fill(template, tasks=OLD_TASK).replace("default", OLD_PROJECT)
        elif usual in ("/", "/tasks", "/runs", "/alerts", "/statistics", "/settings/audit"):
            old = f"/projects/{OLD_PROJECT}{usual}"
        else:
            return
        if "alert_id" not in template:
            yield "a dormant project", old

    def _filters(self) -> dict[str, tuple[list[Choices], object]]:
        """Common, rare and empty matches of each filter, and a cursor halfway through history."""
        tasks = _each("task", "task-0", "task-5", "task-19", OLD_TASK)
        nodes = _each("node", BUSY_NODES[0], OLD_NODE)
        states = _each("state", "succeeded", "failed", "crashed", "waiting")
        causes = _each("cause", "exit_code", "memory", "signal")
        family = {"a parent": {"parent": self._workflow.pk}}
        runs = [tasks, states, causes, nodes, self._periods, family], self._run.pk

        texts, threads = _each("text", "refused", "nowhere"), _each("thread", "none")
        place = str(Cursor(range(self._run.pk, self._run.pk)))
        hours = {name: self._periods[name] for name in ("the last hours", "an old hour")}
        sources = _each("task", "task-0", "task-19", OLD_TASK), _each("node", OLD_NODE)
        logs = [texts | threads, *sources, hours], place  # Fewer, as each is slow at any size.

        words = [_each("actor", USER, "nobody"), _each("action", "task.delete")]
        words += [_each("text", "nowhere"), _each("task", "task-0", OLD_TASK)]
        audit = [*words, self._periods], _halfway(AuditEntry).pk

        subjects = {**_each("task", "task-0"), **nodes, **_each("group", "default")}
        return {
            **dict.fromkeys(("GET P/runs", "page runs"), runs),
            **dict.fromkeys(("GET P/logs", "page log_search"), logs),
            **dict.fromkeys(("GET P/audit", "GET /audit", "page audit_log"), audit),
            **dict.fromkeys(
                ("GET P/statistics", "page statistics"), ([subjects, self._last_day], None)
            ),
            **dict.fromkeys(
                ("GET P/tasks", "page tasks"), ([_each("state", "failing", "running")], None)
            ),
            "GET P/statistics/ranking": ([_each("order", "flakiest"), self._last_day], None),
            "GET P/alerts": ([_each("open", "true")], self._alert.pk),
            "GET /events": ([], _halfway(Event).pk),
            "page alerts": ([{"deep": {"closed": self._alert.pk}}], None),
            "page applies": ([{"deep": {"page": 2}}], None),
            "page jump": ([{"a run": {"to": self._run.pk}}], None),
        }
