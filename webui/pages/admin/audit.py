"""The audit log: searched, and exported."""

from typing import Any, NamedTuple

from django.http import HttpResponse, HttpResponseBase
from django.utils import timezone

from tickwork.common.typed_times import read_time
from tickwork.common.words import moment
from tickwork.core.audit.audit_changes import as_text
from tickwork.core.db.scanning import Scan
from tickwork.core.models import AuditEntry
from tickwork.core.reports import audit_search
from tickwork.core.reports.audit_search import AuditFilter
from tickwork.core.reports.local_times import with_local_times
from webui.http.page_request import PageRequest
from webui.http.streams import CSV, name_attachment, streamed
from webui.pages.admin import audit_export
from webui.pages.forms.controls import Control
from webui.pages.forms.filters import TASK, Filters, period
from webui.pages.layout import PAGE_SIZE, number_in, page, show

CHANGES_SHOWN = 4  # The others are folded away.
TIME_FIELDS = ("at", "start_at", "end_at", "until", "expires_at", "not_before", "start", "end")

CONTROLS = (
    Control("text", "Text", example="Anywhere"),
    Control("actor", "Who", example="Anyone"),
    Control("action", "Action", example="Any"),
    TASK,
    *period("From", "Before"),
)


class Change(NamedTuple):
    field: str
    before: str | None
    after: str | None


def _filters(request: PageRequest) -> Filters[AuditFilter]:
    return Filters(request, AuditFilter, CONTROLS, others=["everywhere", "cursor"])


def _is_everywhere(request: PageRequest) -> bool:
    return request.actor.is_superuser and "everywhere" in request.GET


def _matching(request: PageRequest, by: AuditFilter) -> Scan[AuditEntry]:
    project = None if _is_everywhere(request) else request.project
    return audit_search.scan(project, by, with_installation=request.actor.is_superuser)


@page
def audit_log(request: PageRequest) -> HttpResponse:
    filters, cursor = _filters(request), number_in(request, "cursor")
    context = filters.context() | {"cursor": cursor, "is_everywhere": _is_everywhere(request)}
    if filters.chosen:
        found = _matching(request, filters.chosen).page(before=cursor, limit=PAGE_SIZE)
        context |= {
            "rows": [_row(entry) for entry in found.items],
            "next_cursor": found.next,
            "is_cut_short": found.next and len(found.items) < PAGE_SIZE,
        }
    return show(request, "audit/log.html", context)


def _row(entry: AuditEntry) -> tuple[AuditEntry, list[Change], list[Change]]:
    changes = [
        Change(field, _shown(entry.before, field), _shown(entry.after, field))
        for field in entry.after | entry.before
    ]
    return entry, changes[:CHANGES_SHOWN], changes[CHANGES_SHOWN:]


def _shown(side: dict[str, Any], field: str) -> str | None:
    if field not in side:
        return None
    text = as_text(side[field]) or '""'
    if field in TIME_FIELDS and (instant := read_time(text)) and instant.tzinfo:
        return with_local_times(moment(instant))
    return text


@page
def export_audit(request: PageRequest) -> HttpResponseBase:
    filters = _filters(request)
    if filters.chosen is None:
        return show(request, "audit/log.html", filters.context(), status=422)
    entries, zone = _matching(request, filters.chosen), timezone.get_current_timezone()
    response = streamed(audit_export.parts(entries, zone), CSV)
    name_attachment(response, f"audit-{timezone.localtime(request.now):%Y-%m-%d-%H%M}.csv")
    return response
