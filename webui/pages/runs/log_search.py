"""The search in the logs of many runs."""

from functools import partial

from django.http import HttpResponse
from django.urls import reverse

from tickwork.common.errors import Invalid
from tickwork.core.reports import log_search
from tickwork.core.reports.log_search import Hit, LogFilter
from tickwork.core.sql import replica
from webui.http.page_request import PageRequest
from webui.pages.forms.controls import Control
from webui.pages.forms.filters import NODE, TASK, Filters, period
from webui.pages.forms.notation import VERBATIM
from webui.pages.layout import page, show
from webui.pages.widgets.run_rows import titles

HITS_SHOWN = 100

CONTROLS = (
    Control("text", "Text", notation=VERBATIM, example="connection refused", wide=True),
    TASK,
    NODE,
    Control("thread", "Thread", notation=VERBATIM, example="Any"),
    *period("Written from", "Written before"),
)


@page
def search(request: PageRequest) -> HttpResponse:
    filters = Filters(request, LogFilter, CONTROLS, others=["cursor"])
    cursor, found = request.GET.get("cursor"), None
    if filters.chosen and filters.are_set:
        look = partial(log_search.search, request.project, filters.chosen, cursor=cursor)
        try:
            found = replica.read(lambda: look(limit=HITS_SHOWN), by=request.by)
        except Invalid as refusal:
            filters.problems = refusal.problems
    hits = found.hits if found else []
    title = titles({hit.attempt.run_id for hit in hits})
    context = {
        "found": found,
        "cursor": cursor,
        "further": str(found.next) if found and found.next else None,
        "rows": [
            {"hit": hit, "title": title[hit.attempt.run_id], "link": _link(hit)}
            for hit in hits
            if hit.attempt.run_id
            in title  # It may have expired on the primary, ahead of the replica.
        ],
    }
    return show(request, "logs/search.html", filters.context() | context)


def _link(hit: Hit) -> str:
    log = f"{reverse('run', args=[hit.attempt.run_id])}?attempt={hit.attempt.number}"
    return f"{log}#L{hit.line}" if hit.line else log
