"""The event that started a run, as its attempts and its reruns need it."""

from collections.abc import Mapping
from typing import NamedTuple

from tickwork.common import file_patterns
from tickwork.common.errors import Unstartable
from tickwork.core import queue
from tickwork.core.cluster import wakeups
from tickwork.core.models import EventInput, QueueEntry, Run, StartEvent
from tickwork.core.runs.events import consent
from tickwork.core.sql import bulk, targets
from tickwork.core.sql import events as event_sql
from tickwork.core.sql.needs import Needs
from tickwork.core.store import artifacts, blobs
from tickwork.spec.on import TaskRef

BODY = ".event-body"  # Among the inputs. No step or task can have this name.
PREFIX = "TICKWORK_EVENT"


class Source(NamedTuple):
    folder: str
    run_id: int
    outputs: Mapping[str, str]
    has_artifacts: bool


def _of(run: Run) -> event_sql.Started | None:
    """A step has its workflow's. It is read once for each instance."""
    head = run.outermost
    if head.event and "_started" not in vars(head):
        vars(head)["_started"] = event_sql.last_of_run(head.pk, small=blobs.SMALL)
    return vars(head).get("_started")


def details_of_file(path: str) -> dict[str, str]:
    """A name that is not UTF-8 is kept twice: as text for people, and exactly for the task."""
    text = file_patterns.readable(path)
    return {"file": text} | ({} if text == path else {"file_bytes": file_patterns.quoted(path)})


def variables(run: Run) -> dict[str, str]:
    if not (event := _of(run)):
        return {}
    named = {f"{PREFIX}_{name.upper()}": value for name, value in event.details.items()}
    if exact := named.pop(f"{PREFIX}_FILE_BYTES", ""):
        named[f"{PREFIX}_FILE"] = file_patterns.unquoted(exact)
    return named | {PREFIX: run.outermost.event, f"{PREFIX}_COUNT": str(run.outermost.count)}


def small_body(run: Run) -> bytes | None:
    """One that goes along with the assignment, as fetching it would delay the start."""
    return event.content if (event := _of(run)) else None


def body(run: Run) -> list[artifacts.File]:
    """Any other is among the inputs."""
    event = _of(run)
    is_fetched = event and event.content is None
    return [artifacts.File(BODY, *event.body)] if event and event.body and is_fetched else []


def sources(run: Run) -> list[Source]:
    """The runs whose end started this one. May raise `Unstartable`."""
    if run.event != "task":
        return []
    if "_sources" not in vars(run):
        vars(run)["_sources"] = _sources(run)
    return list(vars(run)["_sources"])


def _sources(run: Run) -> list[Source]:
    project = run.project
    rows = EventInput.objects.filter(run=run).order_by("pk")
    by_ref = {TaskRef.read(row.source_name, ""): row for row in rows}
    for ref in consent.lacking([ref for ref in by_ref if ref.project != project.name], project):
        raise Unstartable(f"the task {ref} is no longer shared with its project")
    return [
        Source(ref.as_input(project.name), row.source_id, row.outputs, row.has_artifacts)
        for ref, row in by_ref.items()
    ]


def copy(original: Run, rerun: Run) -> None:
    """Give a new rerun the event of the locked run that it repeats."""
    if not original.event:
        return
    rerun.event, rerun.event_node, rerun.count = original.event, original.event_node, original.count
    bulk.update([rerun], ["event", "event_node", "count"])
    if rerun.event_node:  # It has just been queued for its task's group.
        QueueEntry.objects.filter(pk=rerun.pk).update(**queue.placement_of(rerun, Needs()))
        wakeups.announce([(targets.of_run(rerun), rerun.definition.spec.user or "")])
    events = list(StartEvent.objects.filter(run=original).order_by("-pk")[:1])
    inputs = list(EventInput.objects.filter(run=original).order_by("pk"))
    for event in events:
        event.run_id, event.key_digest, event.flurry, event.is_copy = rerun.pk, None, "", True
    for each in inputs:
        each.run_id = rerun.pk
    bulk.insert(events)
    bulk.insert(inputs)
