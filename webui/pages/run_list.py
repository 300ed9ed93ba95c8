"""Run history."""

from django.http import HttpResponse

from tickwork.core import history
from tickwork.core.models import RunState, Task
from webui.pages.run_rows import rows_of
from webui.pages.shell import PAGE_SIZE, Visit, number_in, page, show


@page
def run_list(request: Visit) -> HttpResponse:
    task_name, state = request.GET.get("task", "").strip(), request.GET.get("state", "")
    is_state = not state or state in RunState.values
    matching = history.runs(request.project, task=task_name or None, state=state or None)
    with_children = "children" in request.GET
    # A task's history is whole only with the runs that workflows made of it.
    if not (with_children or task_name):
        matching = history.without_children(matching)
    cursor = number_in(request, "cursor")
    found = history.page(matching if is_state else matching.none(), before=cursor, limit=PAGE_SIZE)
    known = Task.objects.existing().filter(project=request.project).order_by("name")
    context = {
        "rows": rows_of(found.items, request.now),
        "cursor": cursor,
        "next_cursor": found.next,
        "task_name": task_name,
        "task_names": known.values_list("name", flat=True),
        "state": state,
        "with_children": with_children,
        "states": RunState.choices,
        "problem": "" if is_state else f"A run cannot be in the state {state[:40]!r}.",
    }
    return show(request, "runs/list.html", context)
