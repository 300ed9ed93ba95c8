"""Which rows are a project's, in the order in which they are loaded. They are removed in reverse.

A monitor is at work meanwhile. It would close a workflow whose open attempt it saw without its
steps, so all runs come before any attempt.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

from django.db.models import Model, Q

from tickwork.core import models
from tickwork.core.db.database import IDS_AT_ONCE, batches
from tickwork.core.maintenance.transfer.paging import pages


@dataclass(frozen=True)
class Part:
    model: type[Model]
    # Its rows point to the project, or else to the rows of another part, by this field.
    parent: "Part | None" = None
    link: str = "project"
    order: tuple[str, ...] = ("pk",)
    only: Q = field(default_factory=Q)

    def ids(self, project_id: int) -> Iterator[list[int]]:
        rows = self.model._base_manager.filter(self.only)
        if self.parent is None:
            yield from pages(rows.filter(project=project_id), self.order)
            return
        for page in self.parent.ids(project_id):
            for owners in batches(page, IDS_AT_ONCE):
                yield from pages(rows.filter(**{f"{self.link}__in": owners}), self.order)


def _under(parent: Part, model: type[Model], link: str, *order: str) -> Part:
    return Part(model, parent, link, (f"{link}_id", *order))


_BLOBS, _SCRIPTS, _ALERTS = Part(models.Blob), Part(models.Script), Part(models.Alert)
_TREES, _BUNDLES = Part(models.Tree), Part(models.Bundle)
_APPLIES = Part(models.Apply)
TASKS, RUNS = Part(models.Task, order=("name",)), Part(models.Run)
_WATCHES = _under(TASKS, models.FileWatch, "task", "node")
_ATTEMPTS = _under(RUNS, models.Attempt, "run", "number")

MOVED = [
    Part(models.Secret),
    Part(models.Calendar),
    Part(models.Lock),
    _BLOBS,
    _under(_BLOBS, models.BlobPart, "blob", "number"),
    _SCRIPTS,
    _under(_SCRIPTS, models.ScriptVersion, "script", "number"),
    _TREES,
    _under(_TREES, models.TreePack, "tree", "blob_id"),
    _BUNDLES,
    _under(_BUNDLES, models.BundleVersion, "bundle", "number"),
    Part(models.Definition, only=Q(workflow=None)),
    Part(models.Definition, only=~Q(workflow=None)),
    Part(models.Limit, TASKS, "task"),
    TASKS,
    _under(TASKS, models.Listing, "task"),
    _under(TASKS, models.Watch, "task"),
    _under(TASKS, models.Tag, "task", "pk"),
    _under(TASKS, models.Need, "task", "pk"),
    _under(TASKS, models.LockUse, "task", "pk"),
    _under(TASKS, models.Listener, "task", "pk"),
    _under(TASKS, models.EventLock, "task"),
    _WATCHES,
    _under(_WATCHES, models.SeenFile, "watch", "pk"),
    _under(TASKS, models.Refusal, "task", "pk"),
    _APPLIES,
    _under(_APPLIES, models.AppliedItem, "apply", "pk"),
    RUNS,
    _under(RUNS, models.Edge, "run", "upstream_id"),
    _under(RUNS, models.Pin, "run", "kind", "name"),
    _under(RUNS, models.Signal, "run", "pk"),
    _under(RUNS, models.OpenFailure, "run"),
    _under(RUNS, models.Approval, "run"),
    _under(TASKS, models.StartEvent, "task", "pk"),
    _under(TASKS, models.AwaitedSuccess, "task", "pk"),
    _under(RUNS, models.EventInput, "run", "pk"),
    _under(RUNS, models.OutputFile, "run", "attempt_number", "name"),
    _ATTEMPTS,
    _under(_ATTEMPTS, models.LogChunk, "attempt", "seq"),
    Part(models.Artifact),
    Part(models.IdempotencyKey, order=("key_digest",)),
    Part(models.Rollup, order=("scope", "name", "span", "start")),
    Part(models.Total),
    Part(models.Channel),
    Part(models.Silence),
    _ALERTS,
    _under(_ALERTS, models.Delivery, "alert", "pk"),
    Part(models.AuditEntry),
    Part(models.Token),
]

# The project's too, but the target makes its own. The rest of this kind go with the project's row.
ONLY_REMOVED = [Part(models.BlobUpload, _BLOBS, "blob"), Part(models.SparedLog)]
