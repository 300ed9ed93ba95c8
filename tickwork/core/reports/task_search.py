"""Finding tasks by their words, tags, group and condition."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from django.db.models import Count, F, OuterRef, QuerySet, Subquery

from tickwork.common.errors import Invalid
from tickwork.core.db import bounded
from tickwork.core.db.indexes import along
from tickwork.core.models import Listing, NodeGroup, Project, Run, RunState, Tag, Task
from tickwork.core.models.tasks import TaskQuerySet
from tickwork.core.reports import failures

MAX_TERMS = 10
MAX_TEXT = 200


def _running(tasks: TaskQuerySet) -> QuerySet[Task]:
    # A paused run that has not started has no attempt, and counts all the same.
    projects = list(Project.objects.values_list("pk", flat=True))
    runs = Run.objects.filter(project__in=projects, state__in=(RunState.RUNNING, RunState.PAUSED))
    return tasks.filter(pk__in=along("runs_of_project_by_state", runs).values("task"))


CONDITIONS: dict[str, Callable[[TaskQuerySet], QuerySet[Task]]] = {
    "failing": failures.failing,
    "running": _running,
    "active": lambda tasks: tasks.paused(False),
    "paused": TaskQuerySet.paused,
    "scheduled": lambda tasks: tasks.filter(paused=False).exclude(next_at=None, awaited_at=None),
    "unscheduled": lambda tasks: tasks.filter(
        paused=False, next_at=None, awaited_at=None, schedule_error=""
    ),
    "bad_schedule": TaskQuerySet.unplannable,
}


@dataclass(frozen=True)
class Search:
    """A task must match all of it."""

    text: str = ""
    state: str = ""
    group: str = ""
    tags: Sequence[str] = ()


def find(project: Project, search: Search) -> QuerySet[Task]:
    _check(search)
    rows = Task.objects.existing().filter(project=project)
    for word in search.text.casefold().replace("\0", " ").split():
        rows = rows.filter(listing__words__contains=word)
    for tag in search.tags:
        rows = rows.filter(pk__in=Tag.objects.filter(name=tag).values("task"))
    if search.group:
        rows = rows.filter(listing__group=search.group)
    return CONDITIONS[search.state](rows) if search.state else rows


def _check(search: Search) -> None:
    if search.state and search.state not in CONDITIONS:
        raise Invalid({"state": f"Use one of: {', '.join(CONDITIONS)}."})
    if len(search.text) > MAX_TEXT or len(search.text.split()) > MAX_TERMS:
        raise Invalid({"q": f"Use at most {MAX_TERMS} words and {MAX_TEXT} characters."})
    if len(search.tags) > MAX_TERMS:
        raise Invalid({"tag": f"Use at most {MAX_TERMS} tags."})


def soonest_first(rows: QuerySet[Task]) -> QuerySet[Task]:
    return rows.order_by("paused", F("next_at").asc(nulls_last=True), "name")


def commonest_tags(rows: QuerySet[Task], most: int) -> list[tuple[str, int]]:
    """Each with how many of these tasks have it."""
    counts = Tag.objects.filter(task__in=rows).values_list("name").annotate(count=Count("pk"))
    return sorted(counts.order_by("-count", "name")[:most])


def groups_in_use(project: Project) -> list[str]:
    listings = Listing.objects.filter(task__project=project, task__deleted_at=None)
    if bounded.count(Task.objects.existing().filter(project=project)) <= bounded.MOST_COUNTED:
        return list(listings.order_by("group").values_list("group", flat=True).distinct())
    one = Subquery(listings.filter(group=OuterRef("name")).values("pk")[:1])
    return [
        name for name, task in NodeGroup.objects.order_by("name").values_list("name", one) if task
    ]
