"""The sample's work beyond plain tasks: events, bundles, artifacts, fan-out, applies and agents."""

import io
import secrets
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any

from tests.support.bundles import FOLDER, tar_of
from tests.support.domain import PaperNode, fresh, request_run
from tickwork.core.accounts.actors import Actor
from tickwork.core.definitions import trees
from tickwork.core.importing.files import applying
from tickwork.core.models import (
    Approval,
    Artifact,
    AwaitedSuccess,
    Blob,
    BlobPart,
    BundleVersion,
    EventInput,
    FileWatch,
    JoinToken,
    Node,
    Pin,
    Project,
    Run,
    SeenFile,
    StartEvent,
    Task,
    Uptime,
)
from tickwork.core.runs import decisions
from tickwork.core.runs.events import task_events
from tickwork.core.sql import bulk
from tickwork.core.store import content
from tickwork.spec.definition_file import Application
from tickwork.spec.on import TaskRef

USER = "ana"
BUNDLE, BUNDLED_FILE, ARTIFACTS = "etl", "main.py", ("report.html", "rows.csv")
AWAITED = ("task-0", "task-1")
ITEMS = list("abcdefgh")
TASKS: dict[str, dict[str, Any]] = {
    "report": {"command": "true", "bundle": BUNDLE},
    "hook": {"command": "true", "on": [{"webhook": {"secret": "KEY"}}]},
    "inbox": {"command": "true", "on": [{"file": "/inbox/*"}]},
    "joined": {"command": "true", "on": [{"task": list(AWAITED)}]},
    "watched": {"ping": {}, "cron": "0 0 29 2 *"},
    "release": {
        "steps": [
            {"name": "each", "command": "true", "for_each": ITEMS, "max_parallel": 4},
            {"name": "ask", "approval": {}, "after": ["each"]},
        ]
    },
}
EVENT_OF = {"hook": "webhook", "inbox": "file", "joined": "task"}
# One run in so many is of this task. The first that fits counts.
SHARES = ((67, "joined"), (61, "inbox"), (29, "hook"), (23, "report"), (17, "watched"))
RELEASE_EVERY, RUNS_OF_A_RELEASE = 401, len(ITEMS) + 3
APPLIES_A_DAY = 3  # In each busy project, and each with a new version of the bundle.
MACHINES_A_DAY = 20  # Ephemeral agents.
WEB_STARTS_A_DAY = 10


def apply(project: Project, tasks: list[dict[str, Any]], at: datetime) -> None:
    archive = tar_of({".": FOLDER, BUNDLED_FILE: f"print('{at}')"}, "w")
    bundle = {
        "name": BUNDLE,
        "digest": trees.store_archive(project, io.BytesIO(archive), at).digest,
    }
    file = {"source": "tasks.yaml", "tasks": tasks, "bundles": [bundle]}
    applying.apply(project, Application(files=[file]), by=USER, now=at)


def release(task: Task, node: PaperNode, at: datetime) -> None:
    """The product itself makes these runs, with their window, outputs and approval."""
    run = request_run(task, now=at)
    while node.open_parents(now=at):
        pass
    while attempts := node.claim(now=at):
        for attempt in attempts:
            node.finish(attempt, now=at, outputs={"rows": "120"})
    asked, approver = Approval.objects.get(outermost=run), Actor("ben", True, {})
    decisions.decide(asked.pk, decisions.Decision(), approves=True, actor=approver, now=at)
    if fresh(run).state != "succeeded":
        raise RuntimeError(f"The sample's release is {fresh(run).state}.")


def add_machines(since: datetime, span: timedelta) -> None:
    """What is left of agents that were removed, and of web nodes that were restarted."""
    for number in range(MACHINES_A_DAY):
        at = since + number * span / MACHINES_A_DAY
        Node.absent(secrets.token_hex(8), at, removed_at=at).save()
        facts = {"digest": secrets.token_hex(32), "groups": ["ci"], "uses": 1, "used": 1}
        JoinToken.objects.create(**facts, created_at=at, expires_at=at + timedelta(hours=1))
    step = span / WEB_STARTS_A_DAY
    for at in (since + number * step for number in range(WEB_STARTS_A_DAY)):
        Uptime.objects.create(server=secrets.token_hex(16), since=at, until=at + step)


def add_rows_of(runs: Sequence[Run]) -> None:
    """All that hangs on these saved runs of `TASKS`."""
    versions = {each.bundle.project_id: each for each in BundleVersion.objects.current()}
    rows: list[Any] = []
    latest: dict[tuple[int, str], Run] = {}
    for run in runs:
        name = run.task.name if run.task else ""
        latest[run.project_id, name] = run
        if name == "report" and run.attempt_count:
            rows += _of_report(run, versions[run.project_id])
        elif name == "inbox":
            rows += _of_file(run)
        elif name == "joined":
            rows += _of_sources(run, [latest.get((run.project_id, each)) for each in AWAITED])
        elif name == "hook":
            rows += [_event(run, body=_blob(run), key_digest=secrets.token_hex(32))]
    for model in dict.fromkeys(map(type, rows)):
        bulk.insert([row for row in rows if type(row) is model])


def _blob(run: Run) -> Blob:
    data = secrets.token_hex(16).encode()
    facts = {"checksum": content.checksum_of([data]), "size": len(data)}
    bulk.insert([blob := Blob(project_id=run.project_id, created_at=content.IN_USE, **facts)])
    bulk.insert([BlobPart(blob=blob, number=0, data=data)])
    return blob


def _event(run: Run, **fields: Any) -> StartEvent:
    return StartEvent(
        task=run.task, run=run, kind=run.event, summary="it came", at=run.due_at, **fields
    )


def _of_report(run: Run, version: BundleVersion) -> list[Any]:
    own = {"project_id": run.project_id, "run": run, "attempt_number": run.attempt_count}
    left = [Artifact(name=n, blob=_blob(run), created_at=run.finished_at, **own) for n in ARTIFACTS]
    return [Pin(run=run, kind="bundle", name=BUNDLE, bundle_version=version), *left]


def _of_file(run: Run) -> list[Any]:
    watch, _ = FileWatch.objects.get_or_create(
        task=run.task, node=run.event_node, defaults={"reported_at": run.due_at}
    )
    path = f"/inbox/{run.pk}"
    file = {"path": path, "path_digest": secrets.token_hex(16), "stamp": "1:1:1:1"}
    event = _event(run, key_digest=secrets.token_hex(32), details={"file": path})
    return [event, SeenFile(watch=watch, run_id=run.pk, **file)]


def _of_sources(run: Run, sources: list[Run | None]) -> list[Any]:
    refs = [TaskRef(run.project.name, name) for name in AWAITED]
    awaited = {"task": run.task, "entry": task_events.entry_digest(refs), "is_used": True}
    awaited |= {"due_at": run.due_at, "due_date": run.due_at.date().isoformat()}
    rows: list[Any] = [_event(run)]
    for ref, source in zip(refs, sources, strict=True):
        if source:
            about = {"source": source, "source_name": str(ref)}
            rows += [EventInput(run=run, has_artifacts=False, **about)]
            rows += [AwaitedSuccess(**awaited, **about)]
    return rows
