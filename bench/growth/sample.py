"""A small installation, and a day of its work. `generate` repeats that day to make a history."""

import io
import random
import secrets
from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import Any

from django.contrib.auth.models import User

from bench.growth import features
from bench.growth.features import USER
from tests.support import agents
from tests.support.domain import PaperNode
from tickwork.core.alerts import cases, channels
from tickwork.core.definitions import calendars, scripts, variables
from tickwork.core.definitions import secrets as stored_secrets
from tickwork.core.maintenance import projects
from tickwork.core.models import (
    Alert,
    Attempt,
    AuditEntry,
    Channel,
    Definition,
    Delivery,
    Edge,
    Event,
    LogChunk,
    Member,
    Node,
    OpenFailure,
    Project,
    Run,
    ScriptVersion,
    Signal,
    Task,
)
from tickwork.core.projects import locks
from tickwork.core.sql import bulk

DAY = timedelta(days=1)
BUSY_PROJECTS = ("default", "billing", "search")
BUSY_NODES = tuple(f"node-{number}" for number in range(1, 7))
AGENT = "agent-1"
STEPS = ("extract", "transform", "check", "load")
# These did their work before the first day, and none since.
OLD_PROJECT, OLD_TASK, OLD_NODE = "archive", "dormant", "retired"

FAILS = 101
# One run in so many ends like this. The first that fits counts.
ENDINGS = (
    (4999, "failed", "memory"),
    (1009, "crashed", "node_lost"),
    (997, "stopped", "requested"),
    (499, "missed", "misfire"),
    (199, "skipped", "overlap"),
    (FAILS, "failed", "exit_code"),
    (1, "succeeded", "exit_code"),
)
FAILING_ONE_OFF_EVERY = 470
WORKFLOW_EVERY, ONE_OFF_EVERY, LOG_EVERY, RETRY_EVERY, AUDIT_EVERY = 53, 47, 10, 211, 20


def set_up(since: datetime, tasks_a_project: int) -> PaperNode:
    """Make projects, nodes, tasks and one of each other thing. Return one of the nodes."""
    by: dict[str, Any] = {"by": USER, "now": since}
    user = User.objects.create_superuser(USER)
    nodes = [PaperNode(name) for name in (*BUSY_NODES, OLD_NODE)]
    agents.enrol(AGENT)
    for name in (*BUSY_PROJECTS, OLD_PROJECT):
        project = projects.save(name, {})[0]
        Member.objects.create(project=project, user=user, role="admin")
        scripts.upload(project, "job.sh", io.BytesIO(b"#!/bin/sh\n"), **by)
        stored_secrets.save(project, "KEY", {"value": secrets.token_hex()}, **by)
        variables.save(project, "REGION", {"value": "north"}, **by)
        calendars.save(project, {"name": "holidays", "dates": ["2030-01-01"]}, **by)
        locks.save(project, "disk", {"capacity": 2})
        # It is routed to no task that exists, so nothing is ever sent.
        channels.save(project, "ops", {"url": "https://ops.invalid/", "tasks": ["none"]}, **by)
        features.apply(project, _tasks(tasks_a_project), since)
    return nodes[0]


def _tasks(count: int) -> list[dict[str, Any]]:
    plain = {"command": "true"}
    tasks: dict[str, dict[str, Any]] = {OLD_TASK: plain, **features.TASKS}
    tasks["workflow"] = {"steps": [{"name": step, **plain} for step in STEPS]}
    for number in range(count):
        fields = {"expect_success_every": "300d", **plain} if number % 2 else {"script": "job.sh"}
        tasks[f"task-{number}"] = {"cron": "0 0 1 1 *", **fields}
    return [{"name": name, **fields} for name, fields in tasks.items()]


class Diary:
    """Collects finished runs with all that hangs on them."""

    def __init__(self, nodes: Iterable[str]) -> None:
        self._random = random.Random(0)
        self._nodes = list(Node.objects.filter(name__in=nodes).order_by("name"))
        versions = ScriptVersion.objects.select_related("script")
        self._versions = {version.script.project_id: version for version in versions}
        self._channels = {channel.project_id: channel for channel in Channel.objects.all()}
        self._runs: list[Run] = []  # Not saved yet.
        self._count = 0

    def add_old_work(self, runs: int, since: datetime) -> None:
        tasks = Task.objects.filter(name=OLD_TASK, project__name__in=("default", OLD_PROJECT))
        for number in range(1, runs + 1):
            for task in tasks:
                self._add(Run.of(task), number, since + number * DAY / (runs + 1))

    def add_day(self, runs: int, tasks_a_project: int, node: PaperNode, since: datetime) -> None:
        """A few tasks make most of the runs, and so does the first project."""
        tasks = Task.objects.filter(project__name__in=BUSY_PROJECTS).select_related("definition")
        named = {(task.project_id, task.name): task for task in tasks}
        owners = [Project.named(name).pk for name in BUSY_PROJECTS]
        jobs = range(tasks_a_project)
        features.add_machines(since, DAY)
        applies = [since + n * DAY / features.APPLIES_A_DAY for n in range(features.APPLIES_A_DAY)]
        while (number := self._count + 1) <= runs:
            at = since + number * DAY / (runs + 1)
            if applies and applies[0] <= at:
                self.save()
                for name in BUSY_PROJECTS:
                    features.apply(Project.named(name), _tasks(tasks_a_project), applies[0])
                del applies[0]
            [owner] = self._random.choices(owners, (16, 3, 1))
            [job] = self._random.choices(jobs, [(job + 1) ** -2 for job in jobs])
            task = named[owner, f"task-{job}"]
            special = next((name for every, name in features.SHARES if number % every == 0), None)
            if number % features.RELEASE_EVERY == 0 and number + features.RUNS_OF_A_RELEASE <= runs:
                self.save()
                features.release(named[owner, "release"], node, at)
                self._count += features.RUNS_OF_A_RELEASE
            elif number % WORKFLOW_EVERY == 0 and number + len(STEPS) <= runs:
                self._add_workflow(named[owner, "workflow"], number, at)
            elif number % ONE_OFF_EVERY == 0:
                work = Definition.objects.create(
                    project_id=owner, task_name="", json=task.definition.json, created_at=at
                )
                run = Run(project_id=owner, definition=work, requested_by=USER)
                self._add(run, number if number % FAILING_ONE_OFF_EVERY else FAILS, at)
            elif special:
                run = Run.of(named[owner, special], event=features.EVENT_OF.get(special, ""))
                run.event_node = BUSY_NODES[0] if run.event == "file" else ""
                self._add(run, number, at)
            else:
                self._add(Run.of(task, planned_at=at), number, at)

    def _add_workflow(self, task: Task, number: int, at: datetime) -> None:
        parent = Run.of(task, planned_at=at)
        self._add(parent, 1, at)
        parent.cause = "children"
        for offset, step in enumerate(task.definition.steps.order_by("pk"), 1):
            child = Run(project_id=task.project_id, definition=step, step=step.step, parent=parent)
            self._add(child, number + offset, at)

    def _add(self, run: Run, number: int, at: datetime) -> None:
        run.state, run.cause = next(ending[1:] for ending in ENDINGS if number % ending[0] == 0)
        run.due_at = run.finished_at = at
        if run.state not in ("missed", "skipped"):
            run.attempt_count = 2 if number % RETRY_EVERY == 0 else 1
            run.started_at = at + timedelta(milliseconds=self._random.randrange(5, 50))
            run.finished_at = run.started_at + timedelta(seconds=self._random.uniform(0.1, 9))
        self._runs.append(run)
        self._count += 1

    def save(self) -> None:
        # Ids are given here, so that a child can name its parent and follow it at once.
        last = Run.objects.order_by("-pk").values_list("pk", flat=True).first() or 0
        for run, pk in zip(self._runs, range(last + 1, last + 1 + len(self._runs)), strict=True):
            run.pk = pk
        Run.objects.bulk_create(self._runs, batch_size=500)
        attempts = [
            self._attempt(run, number + 1)
            for run in self._runs
            for number in range(run.attempt_count)
        ]
        bulk.insert(attempts)
        bulk.insert([_chunk(a, seq + 1) for a in attempts for seq in range(a.log_chunks or 0)])
        later_steps = [run for run in self._runs if run.step in STEPS[1:]]
        bulk.insert([Edge(run=run, upstream_id=run.pk - 1) for run in later_steps])
        bulk.insert([_audit_entry(run) for run in self._runs[::AUDIT_EVERY]])
        for run in self._runs:
            self._tell_of(run)
        features.add_rows_of(self._runs)
        self._runs = []

    def _attempt(self, run: Run, number: int) -> Attempt:
        state = run.state if number == run.attempt_count else "failed"
        is_heard_of = state != "crashed" and not run.is_parent
        has_log = is_heard_of and (state == "failed" or self._random.randrange(LOG_EVERY) == 0)
        is_watched = bool(run.definition.spec.ping)
        return Attempt(
            run=run,
            number=number,
            token=secrets.token_hex(16),
            node=None if run.is_parent or is_watched else self._random.choice(self._nodes),
            rid="" if is_watched else None,
            script_version=self._versions[run.project_id] if run.definition.spec.script else None,
            state=state,
            cause=run.cause,
            exit_code=int(state == "failed") if is_heard_of else None,
            cpu_seconds=0.01 if is_heard_of else None,
            started_at=run.started_at,
            finished_at=run.finished_at,
            log_chunks=int(has_log),
        )

    def _tell_of(self, run: Run) -> None:
        at = run.finished_at
        if run.state == "stopped":
            Signal.objects.create(run=run, kind="stopped", sent_by=USER, sent_at=at)
        if run.state == "crashed":
            subject = f"node:{self._random.choice(self._nodes).name}"
            Event.objects.create(kind="node_crashed", subject=subject, message="", created_at=at)
        if run.state == "failed" and not (run.task_id or run.parent_id):
            OpenFailure.objects.create(run=run, project_id=run.project_id, due_at=run.due_at)
        if run.state in ("failed", "crashed"):
            about = {"event": run.state, "subject": f"task:{run.task_id}"}
            times = dict.fromkeys(("opened_at", "seen_at", "closed_at"), at)
            alert = Alert.objects.create(
                project_id=run.project_id, cases=[cases.of_run(run)], **about, **times
            )
            times = dict.fromkeys(("created_at", "next_at", "delivered_at"), at)
            channel = self._channels[run.project_id]
            Delivery.objects.create(
                alert=alert, channel=channel, state="delivered", tries=1, **about, **times
            )


def _chunk(attempt: Attempt, seq: int) -> LogChunk:
    text = "connection refused\n" if attempt.state == "failed" else "copied 120 rows\ndone\n"
    return LogChunk(
        attempt=attempt,
        seq=seq,
        at=attempt.started_at,
        stream="stdout",
        text=text,
        lines_so_far=text.count("\n"),
    )


def _audit_entry(run: Run) -> AuditEntry:
    return AuditEntry(
        project_id=run.project_id,
        project_name=run.project.name,
        at=run.due_at,
        actor=USER,
        via="api",
        action="run.request",
        subject=f"{run.definition.task_name} #{run.pk}",
    )
