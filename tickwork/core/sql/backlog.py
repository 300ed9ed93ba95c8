"""Looking at the queue without reading all of it. Nothing here locks, or decides what starts."""

from collections.abc import Collection, Sequence

from django.db.models import OuterRef, QuerySet, Subquery

from tickwork.core.db.indexes import along
from tickwork.core.models import UNFINISHED, Attempt, Project, QueueEntry, Run, RunState, Stage

IN_LINE = (Stage.PARKED, Stage.READY)
ROWS_A_PAGE = 50
_ORDER = ("rank", "due_at", "run_id")


def heads(
    project_ids: Collection[int] | None = None,
    stages: Sequence[str] = IN_LINE,
    first_lane: str = "",
) -> list[QueueEntry]:
    """The first entry of each lane in each stage: one page for many short lanes, or for a long."""
    if project_ids is None:
        project_ids = list(Project.objects.values_list("pk", flat=True))
    found: dict[tuple[int, str, str], QueueEntry] = {}
    unread = [(list(project_ids), list(stages), first_lane)]
    while unread:
        projects, stages, lane = unread.pop()
        page = list(_by_lane(projects, stages).filter(lane__gte=lane)[:ROWS_A_PAGE])
        for entry in page:
            found.setdefault((entry.project_id, entry.stage, entry.lane), entry)
        if len(page) == ROWS_A_PAGE:
            last = page[-1]
            unread += [
                ([pk for pk in projects if pk > last.project_id], stages, lane),
                ([last.project_id], [stage for stage in stages if stage > last.stage], lane),
                ([last.project_id], [last.stage], _after(last.lane)),
            ]
    return list(found.values())


def lane_of(head: QueueEntry) -> QuerySet[QueueEntry]:
    """The entry and all behind it in its lane, in order."""
    # Given `lane =`, MariaDB would sort the whole lane.
    entries = _by_lane([head.project_id], [head.stage])
    return entries.filter(lane__gte=head.lane, lane__lt=_after(head.lane))


def _after(lane: str) -> str:
    return f"{lane}+"


def _by_lane(project_ids: Collection[int], stages: Sequence[str]) -> QuerySet[QueueEntry]:
    entries = QueueEntry.objects.filter(project__in=project_ids, stage__in=stages)
    return along("lane_order", entries).order_by("project_id", "stage", "lane", *_ORDER)


def of_project(project_id: int, stage: str) -> QuerySet[QueueEntry]:
    """In order."""
    entries = QueueEntry.objects.filter(project=project_id, stage=stage)
    return along("project_order", entries).order_by("project_id", "stage", *_ORDER)


def first_parked_behind(attempts: QuerySet[Attempt]) -> dict[int, int]:
    """By limit, the first run that waits for one of these attempts to end."""
    parked = QueueEntry.objects.filter(limit=OuterRef("run__limit"), stage=Stage.PARKED)
    line = along("limit_order", parked).order_by("limit_id", "stage", *_ORDER)
    firsts = attempts.values_list("run__limit", Subquery(line.values("pk")[:1]))
    return {limit: run_id for limit, run_id in firsts if run_id}


def runs_in(state: RunState, project: int | OuterRef) -> QuerySet[Run]:
    """In the order of their ids."""
    runs = Run.objects.filter(project=project, state=state)
    return along("runs_of_project_by_state", runs).order_by("project_id", "state", "pk")


def last_finished(of_task: QuerySet[Run], count: int) -> list[int]:
    """The ids of the latest of one task's runs to have ended, newest first, past any backlog."""
    runs = along("runs_of_task_by_state", of_task)
    newest_first = runs.order_by("-task_id", "-state", "-pk").values_list("pk", flat=True)
    states = (state for state in RunState if state not in UNFINISHED)
    ids = [pk for state in states for pk in newest_first.filter(state=state)[:count]]
    return sorted(ids, reverse=True)[:count]


def runs_by_project(state: RunState) -> dict[int, QuerySet[Run]]:
    """Of the projects that have any in this state."""
    first = Subquery(runs_in(state, OuterRef("pk")).values("pk")[:1])
    firsts = Project.objects.values_list("pk", first)
    return {project: runs_in(state, project) for project, run_id in firsts if run_id}
