"""Picking entries out of the audit log."""

import json
from typing import Annotated

from django.db.models import Q
from pydantic import Field

from tickwork.core.db.indexes import along
from tickwork.core.db.scanning import Scan
from tickwork.core.models import AuditEntry, Project
from tickwork.core.reading.run_search import Scope

Words = Annotated[str, Field(max_length=200, pattern=r"^[^\x00]*$")]
_PLAIN_COLUMNS = ("actor", "address", "action", "subject", "project_name")
SPAN = 8000  # Less than for runs, as a text is looked for in seven columns of each entry.


class AuditFilter(Scope):
    text: Words | None = Field(None, description="Found anywhere in the entry.")
    actor: Words | None = Field(None, description="A user's name, or `token NAME`.")
    action: Words | None = Field(None, description="Such as `task.pause`, or `task` for any.")


def scan(
    project: Project | None, by: AuditFilter, *, with_installation: bool = False
) -> Scan[AuditEntry]:
    """Without a project, every entry."""
    rows, period = AuditEntry.objects.all(), _period(by)
    wanted = period & _content(by)
    in_period = rows.filter(period).order_by("at")
    if project and not with_installation:
        in_period = along("audit_by_project_and_age", in_period.filter(project=project))
        return Scan(rows, {"project": project.pk}, wanted, in_period if period else None, SPAN)
    if project:
        wanted &= Q(project=project) | Q(project=None)  # No index gives both in one order.
    return Scan(rows, {}, wanted, along("audit_by_age", in_period) if period else None, SPAN)


def _period(by: AuditFilter) -> Q:
    return (Q(at__gte=by.since) if by.since else Q()) & (Q(at__lt=by.until) if by.until else Q())


def _content(by: AuditFilter) -> Q:
    wanted = Q()
    if by.actor:  # An import signs as `ana (crontab import)`.
        wanted &= Q(actor__iexact=by.actor) | Q(actor__istartswith=f"{by.actor} (")
    if by.action:
        wanted &= Q(action__iexact=by.action) | Q(action__istartswith=f"{by.action}.")
    if by.task:
        of_its_runs = Q(action__startswith="run.", subject__startswith=f"{by.task} #")
        wanted &= Q(action__startswith="task.", subject=by.task) | of_its_runs
    if by.node:
        wanted &= Q(action__startswith="node.", subject=by.node)
    if by.text:
        as_stored = json.dumps(by.text)[1:-1]
        places = [(f"{column}__icontains", by.text) for column in _PLAIN_COLUMNS]
        places += [(f"{side}__icontains", as_stored) for side in ("before", "after")]
        wanted &= Q(*places, _connector=Q.OR)
    return wanted
