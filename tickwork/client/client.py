"""The calls of the client."""

import math
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from tickwork.client import logs
from tickwork.client.alerts import AlertCalls
from tickwork.client.applies import ApplyCalls
from tickwork.client.artifacts import ArtifactCalls
from tickwork.client.base import Instant, given, listed
from tickwork.client.bundles import BundleCalls
from tickwork.client.cluster import ClusterCalls
from tickwork.client.projects import ProjectCalls
from tickwork.client.records import (
    Backfill,
    BackfillPreview,
    Diagnosis,
    LogChunk,
    Plain,
    Run,
    Script,
    Task,
    TaskChanges,
)
from tickwork.client.reports import ReportCalls
from tickwork.client.resources import ResourceCalls
from tickwork.client.retry import Polling
from tickwork.client.run_actions import RunActionCalls
from tickwork.client.task_events import TaskEventCalls
from tickwork.client.versions import VersionCalls
from tickwork.client.watched import WatchedCalls

TASKS_AN_ACTION = 200  # The most that the server takes at once.


class Client(
    AlertCalls,
    ArtifactCalls,
    ApplyCalls,
    BundleCalls,
    ClusterCalls,
    ProjectCalls,
    ReportCalls,
    ResourceCalls,
    RunActionCalls,
    TaskEventCalls,
    VersionCalls,
    WatchedCalls,
):
    """A connection to Tickwork's REST API, for one project.

    A list is an iterator, newest first. A call that queues runs does so once, however often it is
    sent; give it a `key` of your own to make that hold across calls too.
    """

    # Tasks

    def tasks(
        self,
        *,
        search: str | None = None,
        state: str | None = None,
        group: str | None = None,
        tags: Sequence[str] = (),
    ) -> Iterator[Task]:
        query = {"q": search, "state": state, "group": group, "tag": listed(tags)}
        return map(Task.of, self.paged(self.in_project("tasks"), query))

    def get_task(self, name: str) -> Task:
        return Task.of(self.request("GET", self.in_project("tasks", name)))

    def put_task(self, name: str, /, **fields: Any) -> Task:
        """Create the task, or replace its definition."""
        return Task.of(self.request("PUT", self.in_project("tasks", name), json=fields))

    def delete_task(self, name: str) -> None:
        self.request("DELETE", self.in_project("tasks", name))

    def pause_tasks(
        self, names: Iterable[str], *, reason: str | None = None, until: Instant | None = None
    ) -> TaskChanges:
        return self._act_on_tasks(names, given(action="pause", reason=reason, until=until))

    def resume_tasks(self, names: Iterable[str]) -> TaskChanges:
        return self._act_on_tasks(names, {"action": "resume"})

    def why(self, task: str) -> Diagnosis:
        """Why the task is not running now, and when it will."""
        return Diagnosis.of(self.request("GET", self.in_project("tasks", task, "why")))

    # Runs

    def run(
        self,
        task: str,
        *,
        params: Mapping[str, Plain] | None = None,
        priority: int | None = None,
        not_before: Instant | None = None,
        after: Sequence[int] | None = None,
        key: str | None = None,
    ) -> Run:
        body = given(params=params, priority=priority, not_before=not_before, after=after)
        return Run.of(self._queue(self.in_project("tasks", task, "runs"), body, key))

    def submit(self, *, key: str | None = None, **fields: Any) -> Run:
        """Queue a one-off run: a task type and its options, with no task."""
        return Run.of(self._queue(self.in_project("runs"), fields, key))

    def rerun(self, run_id: int, *, keep_succeeded: bool = True, key: str | None = None) -> Run:
        body = {"keep_succeeded": keep_succeeded}
        return Run.of(self._queue(f"/runs/{run_id:d}/rerun", body, key))

    def runs(
        self,
        *,
        task: str | None = None,
        state: str | None = None,
        node: str | None = None,
        parent: int | None = None,
        since: Instant | None = None,
        until: Instant | None = None,
        limit: int | None = None,
    ) -> Iterator[Run]:
        query = given(task=task, state=state, node=node, parent=parent, since=since, until=until)
        return map(Run.of, self.paged(self.in_project("runs"), query, limit=limit))

    def get_run(self, run_id: int) -> Run:
        return Run.of(self.request("GET", f"/runs/{run_id:d}"))

    def pause(self, run_id: int) -> Run:
        return Run.of(self._set(f"/runs/{run_id:d}/pause"))

    def resume(self, run_id: int) -> Run:
        return Run.of(self._set(f"/runs/{run_id:d}/resume"))

    def stop(self, run_id: int) -> Run:
        """Of a workflow that is cleaning up, this ends the clean-up."""
        return Run.of(self._queue(f"/runs/{run_id:d}/stop", {}, None))

    def wait(self, run_id: int, *, timeout: float = math.inf) -> Run:
        """The run, once it has ended in any state. Raises TimeoutError after `timeout` seconds."""
        polling, deadline = Polling(), time.monotonic() + timeout
        while not (run := self.get_run(run_id)).is_finished:
            if time.monotonic() >= deadline:
                raise TimeoutError(f"Run {run_id} is still {run.state}.")
            polling.sleep()
        return run

    def log(self, run_id: int, *, attempt: int | None = None) -> Iterator[LogChunk]:
        """The output so far: of the last attempt or the one named, or of a parent's children."""
        if attempt is not None:
            return logs.chunks(self, run_id, attempt)
        run = self.get_run(run_id)
        return logs.Tail(self, len(run.attempts) or 1).advance(run, 0)

    def follow(
        self, run_id: int, *, attempt: int = 1, on_poll: Callable[[Run], None] | None = None
    ) -> Iterator[LogChunk]:
        """The output of this attempt and later ones as it arrives, until the run has ended."""
        tail, polling, pause = logs.Tail(self, attempt), Polling(), 0.0
        while True:
            run = self.get_run(run_id)
            for chunk in tail.advance(run, pause):
                polling = Polling()
                yield chunk
            if on_poll:
                on_poll(run)
            if tail.is_done:
                return
            pause = polling.sleep()

    def preview_backfill(self, task: str, start: Instant, end: Instant) -> BackfillPreview:
        path = self.in_project("tasks", task, "backfill")
        return BackfillPreview.of(self.request("GET", path, params=given(start=start, end=end)))

    def backfill(
        self,
        task: str,
        start: Instant,
        end: Instant,
        *,
        params: Mapping[str, Plain] | None = None,
        priority: int | None = None,
        key: str | None = None,
    ) -> Backfill:
        body = given(start=start, end=end, params=params, priority=priority)
        return Backfill.of(self._queue(self.in_project("tasks", task, "backfill"), body, key))

    # Scripts

    def scripts(self) -> Iterator[Script]:
        return map(Script.of, self.paged(self.in_project("scripts")))

    def upload_script(
        self,
        path: str | PathLike[str],
        *,
        name: str | None = None,
        on_progress: Callable[[int, int], None] | None = None,
    ) -> Script:
        """Store the file as a new version, unless it equals the latest."""
        target = self.in_project("scripts", Path(path).name if name is None else name)
        with Path(path).open("rb") as file:
            content = file if file.seekable() else file.read()  # A pipe cannot be read again.
            return Script.of(self.request("PUT", target, content=content, on_progress=on_progress))

    def delete_script(self, name: str, *, version: int | None = None) -> None:
        """The whole script, or one old version."""
        which = () if version is None else ("versions", f"{version:d}")
        self.request("DELETE", self.in_project("scripts", name, *which))

    def _act_on_tasks(self, names: Iterable[str], action: Mapping[str, Any]) -> TaskChanges:
        chosen = list(dict.fromkeys(listed(names)))
        changes: dict[str, list[str]] = {"affected": [], "unchanged": []}
        for start in range(0, len(chosen), TASKS_AN_ACTION):
            body = {**action, "tasks": chosen[start : start + TASKS_AN_ACTION]}
            answer = self._set(self.in_project("task-actions"), body)
            for kind, so_far in changes.items():
                so_far += answer[kind]
        return TaskChanges.of(changes)
