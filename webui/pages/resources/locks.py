"""The named locks: who holds each, who waits, and its capacity."""

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpResponse

from tickwork.common.errors import Invalid, NotFound
from tickwork.core.db.bounded import MOST_COUNTED
from tickwork.core.definitions.usage import Users
from tickwork.core.models import Lock
from tickwork.core.projects import locks
from tickwork.core.projects.locks import LockReport
from tickwork.core.sql import limits
from webui.http.page_request import PageRequest
from webui.pages.forms.conflicts import Edit, Stale, Subject
from webui.pages.forms.controls import Control, boxes
from webui.pages.layout import PAGE_SIZE, form_page, go_to, show
from webui.pages.widgets.run_rows import titles

NAME = Control("name", "Lock", "As tasks name it in their locks.", example="shop-db")
CAPACITY = Control("capacity", "Capacity", "How many runs may hold it at once.", example="2")
SHOWN = 5


@form_page
def lock_list(request: PageRequest) -> HttpResponse:
    form = _edit(request)
    problems = _change(request, form) if request.method == "POST" else None
    if problems == {} and not form.conflict:
        return go_to(request, "locks")
    shown = Paginator(locks.survey(request.project), PAGE_SIZE).get_page(request.GET.get("page"))
    locks.add_waiters(request.project, reports := list(shown))
    title = titles([pk for r in reports for pk in r.holders[:SHOWN] + r.first_waiting[:SHOWN]])
    # A row's button fills the form in by the address.
    given = request.POST or request.GET
    context = {
        "edit": form,
        "page": shown,
        "rows": [_row(report, title) for report in reports],
        "boxes": boxes([NAME, CAPACITY], given.dict(), problems or {}),
    }
    return show(request, "locks/list.html", context, status=422 if problems else 200)


def _row(report: LockReport, title: dict[int, str]) -> dict[str, object]:
    holders, waiters = (
        [(pk, title.get(pk, "")) for pk in run_ids[:SHOWN]]
        for run_ids in (report.holders, report.first_waiting)
    )
    return {
        "lock": report,
        "users": Users(len(report.tasks), report.tasks[:SHOWN]),
        "holders": holders,
        "more_holders": len(report.holders) - len(holders),
        "waiters": waiters,
        "more_waiters": report.waiting - len(waiters),
        "is_uncounted": report.waiting > MOST_COUNTED,
    }


def _edit(request: PageRequest) -> Edit:
    """Any lock may be named in the form, so it carries every capacity."""
    name = request.POST.get("name", "").strip()
    declared = Lock.objects.filter(project=request.project)
    form = Edit(
        request,
        Subject("lock", name, request.project),
        [Control(f"of {name}", f"Capacity of {name}")],
        lambda: {f"of {lock.name}": str(lock.capacity) for lock in declared.all()},
    )
    form.texts[f"of {name}"] = request.POST.get(CAPACITY.name, "")
    return form


def _change(request: PageRequest, form: Edit) -> dict[str, str]:
    """Do what was asked, or return what is wrong with each field."""
    name, project = request.POST.get("name", "").strip(), request.project
    try:
        if forgotten := request.POST.get("reset"):
            locks.delete(request.project, forgotten)
            messages.success(request, f"The lock {forgotten} has its default capacity, 1.")
        else:
            form.save(
                lambda: locks.save(project, name, {"capacity": request.POST.get("capacity", "")}),
                lock=lambda: limits.lock([limits.project_lock_of(project.pk)]),
            )
            messages.success(request, f"Set the capacity of {name}.")
    except Stale:
        pass
    except Invalid as refusal:
        return refusal.problems
    except NotFound as refusal:
        messages.error(request, str(refusal))
    return {}
