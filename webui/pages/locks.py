"""The named locks: who holds each, who waits, and its capacity."""

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpResponse

from tickwork.core.claiming import locks
from tickwork.core.claiming.locks import LockReport
from tickwork.core.db.bounded import MOST_COUNTED
from tickwork.core.defining.usage import Users
from tickwork.core.errors import Invalid, NotFound
from webui.pages.controls import Control, boxes
from webui.pages.run_rows import titles
from webui.pages.shell import PAGE_SIZE, Visit, form_page, go_to, show

NAME = Control("name", "Lock", "As tasks name it in their locks.", example="shop-db")
CAPACITY = Control("capacity", "Capacity", "How many runs may hold it at once.", example="2")
SHOWN = 5


@form_page
def lock_list(request: Visit) -> HttpResponse:
    problems = _change(request) if request.method == "POST" else None
    if problems == {}:
        return go_to(request, "locks")
    shown = Paginator(locks.survey(request.project), PAGE_SIZE).get_page(request.GET.get("page"))
    locks.add_waiters(request.project, reports := list(shown))
    title = titles([pk for r in reports for pk in r.holders[:SHOWN] + r.first_waiting[:SHOWN]])
    # A row's button fills the form in by the address.
    given = request.POST or request.GET
    context = {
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


def _change(request: Visit) -> dict[str, str]:
    """Do what was asked, or return what is wrong with each field."""
    name = request.POST.get("name", "").strip()
    try:
        if forgotten := request.POST.get("reset"):
            locks.delete(request.project, forgotten)
            messages.success(request, f"The lock {forgotten} has its default capacity, 1.")
        else:
            locks.save(request.project, name, {"capacity": request.POST.get("capacity", "")})
            messages.success(request, f"Set the capacity of {name}.")
    except Invalid as refusal:
        return refusal.problems
    except NotFound as refusal:
        messages.error(request, str(refusal))
    return {}
