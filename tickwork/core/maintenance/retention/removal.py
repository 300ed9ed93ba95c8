"""Deleting runs and logs, inside the transaction of a sweep."""

from django.db.models import Exists, Model, OuterRef

from tickwork.core.db.database import IDS_AT_ONCE, batches, id_list
from tickwork.core.maintenance.retention.kept import among
from tickwork.core.models import (
    Approval,
    Artifact,
    Attempt,
    AwaitedSuccess,
    Definition,
    Edge,
    EventInput,
    LogChunk,
    OpenFailure,
    OutputFile,
    Pin,
    Run,
    Signal,
    SparedLog,
    StartEvent,
)
from tickwork.core.projects import storage
from tickwork.core.runs.workflows import upstreams
from tickwork.core.store import cleanup

CHUNKS_A_BATCH = 2000

# The rows that go with a run, by the field that points to it.
HANGING_ON_RUNS: list[tuple[type[Model], str]] = [
    (Attempt, "run"),
    (Artifact, "run"),
    (Signal, "run"),
    (Approval, "run"),
    (Pin, "run"),
    (OpenFailure, "run"),
    (OutputFile, "run"),
    (Edge, "run"),
    (Edge, "upstream"),
    (SparedLog, "run"),
    (StartEvent, "run"),
    (EventInput, "run"),
    (AwaitedSuccess, "source"),
]


def remove_logs(project_id: int, run_ids: list[int]) -> bool:
    """Mark the runs' logs as expired, and delete a batch of chunks; return whether that was all."""
    # Shipping locks these rows too, so late output is either deleted here or never stored.
    attempt_ids = sorted(pk for (pk,) in among(Attempt.objects.all(), "run", run_ids, "pk"))
    chunk_ids: list[int] = []
    for batch in batches(attempt_ids, IDS_AT_ONCE):
        attempts = Attempt.objects.filter(pk__in=id_list(batch)).order_by("pk")
        states = attempts.select_for_update().values_list("pk", "log_chunks")
        if unmarked := [pk for pk, chunks in states if chunks != 0]:
            Attempt.objects.filter(pk__in=id_list(unmarked)).update(log_expired=True, log_chunks=0)
        # From the end, so that what is left for a reader is a shorter log and not a broken one.
        chunks = LogChunk.objects.filter(attempt__in=id_list(batch)).order_by("-attempt_id", "-seq")
        chunk_ids += chunks.values_list("pk", flat=True)[: CHUNKS_A_BATCH - len(chunk_ids)]
    if not chunk_ids:
        return True
    doomed = LogChunk.objects.filter(pk__in=id_list(chunk_ids))
    if counter := storage.lock([project_id]).get(project_id):
        if not counter.is_counted:
            raise BeingCounted
        storage.release(project_id, storage.size_of(doomed))
    doomed.delete()
    return len(chunk_ids) < CHUNKS_A_BATCH


class BeingCounted(Exception):
    """The project's stored bytes are being added up, and a deletion would spoil the sum."""


def remove_runs(run_ids: list[int]) -> None:
    """Delete locked runs whose logs and artifacts are gone."""
    definition_ids = {pk for (pk,) in among(Run.objects.all(), "pk", run_ids, "definition")}
    going = set(run_ids)
    edges = among(Edge.objects.all(), "upstream", run_ids, "run", "upstream")
    upstreams.keep_copies((run, upstream) for run, upstream in edges if run not in going)
    bodies = {pk for (pk,) in among(StartEvent.objects.all(), "run", run_ids, "body") if pk}
    lists = OutputFile.objects.exclude(name="")
    for project_id, size in list(among(lists, "run", run_ids, "run__project", "size")):
        storage.release(project_id, size)
    for batch in map(id_list, batches(run_ids, IDS_AT_ONCE)):
        for model, field in HANGING_ON_RUNS:
            model._default_manager.filter(**{f"{field}__in": batch}).delete()
        Run.objects.filter(pk__in=batch).delete()
    _remove_one_off_definitions(definition_ids)
    cleanup.release(bodies)


def _remove_one_off_definitions(ids: set[int]) -> None:
    """Those that no run is left to share. A task's versions stay, and so do their steps."""
    is_used = Exists(Run.objects.filter(definition=OuterRef("pk")))
    rows = among(Definition.objects.all(), "pk", ids, "pk", "number", "workflow", is_used)
    unused = [pk for pk, *reasons_to_stay in rows if not any(reasons_to_stay)]
    for batch in batches(unused, IDS_AT_ONCE):
        Definition.objects.filter(workflow__in=batch).only("pk").delete()
        Definition.objects.filter(pk__in=batch).only("pk").delete()
