"""Finding tasks by their words, tags, group and condition."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.db.models import Count, Exists, F, OuterRef, Q, QuerySet
from django.db.models.functions import Greatest
from django.db.models.lookups import GreaterThan

from tickwork.core.errors import Invalid
from tickwork.core.failures import BAD_STATES, last_run_in
from tickwork.core.models import Listing, Project, Run, RunState, Tag, Task

MAX_TERMS = 10
MAX_TEXT = 200

_EXECUTING = (RunState.RUNNING, RunState.PAUSED)
CONDITIONS = {
    "failing": Q(
        GreaterThan(Greatest(*map(last_run_in, BAD_STATES)), last_run_in(RunState.SUCCEEDED))
    ),
    "running": Q(Exists(Run.objects.filter(task=OuterRef("pk"), state__in=_EXECUTING))),
    "paused": Q(paused=True),
    "scheduled": Q(paused=False, next_at__isnull=False),
    "unscheduled": Q(paused=False, next_at=None, schedule_error=""),
    "bad_schedule": ~Q(schedule_error=""),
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
    return rows.filter(CONDITIONS[search.state]) if search.state else rows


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
    return list(listings.order_by("group").values_list("group", flat=True).distinct())
