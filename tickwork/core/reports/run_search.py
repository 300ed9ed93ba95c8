"""Picking runs out of history by their task, state, cause, node and due time."""

from collections.abc import Sequence
from datetime import datetime

from django.db.models import Exists, OuterRef, Q, QuerySet
from pydantic import BaseModel, Field, ValidationInfo, field_validator

from tickwork.common.names import is_name
from tickwork.core.accounts import task_scope
from tickwork.core.db.indexes import along
from tickwork.core.db.scanning import Scan
from tickwork.core.models import UNFINISHED, Attempt, Cause, Node, Project, Run, RunState, Task
from tickwork.spec.run_options import Problems
from tickwork.spec.task import refuse
from tickwork.spec.values import RunId, UtcInstant


class Scope(BaseModel):
    """What runs and logs are both filtered by."""

    task: str | None = None
    node: str | None = None
    since: UtcInstant | None = Field(None, description="From this time on. UTC by default.")
    until: UtcInstant | None = Field(None, description="Before this time. UTC by default.")

    @field_validator("until")
    @classmethod
    def _in_order(cls, until: datetime | None, known: ValidationInfo) -> datetime | None:
        if until and (since := known.data.get("since")) and until <= since:
            raise ValueError("The end must come after the start.")
        return until

    def require_known(self, project: Project) -> None:
        """Raise `Invalid` if a name is misspelt, which would pass for "nothing happened"."""
        refuse(self._unknown(project))

    def _unknown(self, project: Project) -> Problems:
        kinds = [
            ("task", self.task, Task.objects.filter(project=project)),
            ("node", self.node, Node.objects.all()),
        ]
        for kind, name, rows in kinds:
            if name and not (is_name(name) and rows.filter(name=name).exists()):
                yield kind, f"There is no {kind} named {name[:40]!r}."


class RunFilter(Scope):
    state: RunState | None = None
    cause: Cause | None = None
    parent: RunId | None = None

    @property
    def is_about_the_present(self) -> bool:
        """Programs wait on such a list, so a replica's old answer would mislead them."""
        return self.parent is not None or self.state in UNFINISHED


def scan(
    project: Project,
    by: RunFilter,
    *,
    with_children: bool = True,
    among: Sequence[str] | None = None,
) -> Scan[Run]:
    """The time is a run's due time, and the node that of any of its attempts."""
    key, is_among = key_among(project, by, among)
    key |= {"state": by.state} if by.state else {}
    due = Q(due_at__gte=by.since) if by.since else Q()
    if by.until:
        due &= Q(due_at__lt=by.until)
    wanted = (due & Q(cause=by.cause) if by.cause else due) & is_among
    if by.node:
        wanted &= Q(Exists(Attempt.objects.filter(run=OuterRef("pk"), node=node_id_of(by))))
    if by.parent is not None:
        key, wanted = {"parent": by.parent}, Q(wanted, **key)
    if not with_children:
        wanted &= Q(parent=None)
    period = along("runs_by_due_time", Run.objects.filter(due).order_by("due_at"))
    return Scan(Run.objects.for_display(), key, wanted, period if due else None)


def key_among(
    project: Project, by: Scope, among: Sequence[str] | None
) -> tuple[dict[str, object], Q]:
    """For a `Scan` of the project's runs or the task's: its key, and the limit to some tasks."""
    tasks = Task.objects.filter(project=project)
    # One task has an index, so its pages are full however rarely it runs.
    name = by.task or (among[0] if among and len(among) == 1 else None)
    key: dict[str, object] = {"task": _id_of(name, tasks)} if name else {"project": project.pk}
    return key, Q(task__in=task_scope.task_ids(project.pk, among)) if among else Q()


def node_id_of(by: Scope) -> int:
    return _id_of(by.node or "", Node.objects.all())


def _id_of(name: str, rows: QuerySet[Task] | QuerySet[Node]) -> int:
    """0, which no row has, if there is none of that name."""
    ids = rows.filter(name=name).values_list("pk", flat=True)
    return (is_name(name) and ids.first()) or 0
