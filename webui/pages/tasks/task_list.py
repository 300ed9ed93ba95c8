"""The list of tasks, with its search and filters."""

from django.core.paginator import Paginator
from django.db.models import QuerySet, prefetch_related_objects
from django.http import HttpResponse

from tickwork.common.errors import Invalid
from tickwork.core.db import bounded
from tickwork.core.models import Task
from tickwork.core.reports import next_runs, overview, task_search
from tickwork.core.reports.task_search import Search
from tickwork.core.submitting import task_actions
from webui.http.page_request import PageRequest
from webui.pages.forms.controls import explain
from webui.pages.layout import PAGE_SIZE, number_in, page, show
from webui.pages.tasks import task_events
from webui.pages.tasks.tasks import schedule_in_words
from webui.pages.widgets.summaries import routine_of

LAST_RESULTS = 8
TAGS_OFFERED = 20


class _Pages(Paginator):  # type: ignore[type-arg]
    """Counts only so far past the page that is wanted. `count` is then the least that there are."""

    def __init__(self, rows: QuerySet[Task], wanted: int) -> None:
        super().__init__(rows, PAGE_SIZE)
        most = min(wanted - 1, 10**9) * PAGE_SIZE + max(PAGE_SIZE, bounded.MOST_COUNTED)
        self.count = bounded.count(rows, most)
        self.more_than = most if self.count > most else None


def search_in(request: PageRequest) -> Search:
    given = request.GET
    tags = list(dict.fromkeys(filter(None, given.getlist("tag"))))
    return Search(given.get("q", "").strip(), given.get("state", ""), given.get("group", ""), tags)


@page
def task_list(request: PageRequest) -> HttpResponse:
    search, problem = search_in(request), ""
    try:
        found = task_search.find(request.project, search)
    except Invalid as refusal:
        found, problem = Task.objects.none(), explain(refusal)
    by_next = request.GET.get("order") == "next"
    ordered = task_search.soonest_first(found) if by_next else found.order_by("name")
    pages = _Pages(ordered, number_in(request, "page") or 1)
    shown = pages.get_page(request.GET.get("page"))
    # Joined, every definition would go through the database's sort.
    prefetch_related_objects(tasks := list(shown), "definition")
    next_run = next_runs.of_tasks(tasks)
    if by_next:  # The database knows only their due times.
        tasks.sort(key=lambda task: (task.paused, next_run[task.pk].rank))
    runs = overview.latest_runs(tasks, LAST_RESULTS)
    groups = {*task_search.groups_in_use(request.project), search.group} - {""}
    counts = dict.fromkeys(search.tags, 0) | _tags_offered(found, tasks, pages.count)
    context = {
        "page": shown,
        "rows": [
            (t, routine_of(t.spec), schedule_in_words(t), next_run[t.pk], runs[t.pk]) for t in tasks
        ],
        "has_links": task_events.has_links(request.project),
        "search": search,
        "is_filtered": any((search.text, search.state, search.group, search.tags)),
        "problem": problem,
        "by_next": by_next,
        "states": [(key, key.replace("_", " ").capitalize()) for key in task_search.CONDITIONS],
        "groups": sorted(groups),
        "tags": [(tag, count, _toggled(search, tag)) for tag, count in counts.items()],
        "most_at_once": task_actions.MAX_TASKS,
    }
    return show(request, "tasks/list.html", context, status=400 if problem else 200)


def _tags_offered(found: QuerySet[Task], shown: list[Task], count: int) -> dict[str, int]:
    """Of too many tasks to count, the tags of those on the page, with no number."""
    if count <= bounded.MOST_COUNTED:
        return dict(task_search.commonest_tags(found, TAGS_OFFERED))
    on_page = Task.objects.filter(pk__in=[task.pk for task in shown])
    return {tag: 0 for tag, _ in task_search.commonest_tags(on_page, TAGS_OFFERED)}


def _toggled(search: Search, tag: str) -> list[str]:
    return sorted({*search.tags} ^ {tag})
