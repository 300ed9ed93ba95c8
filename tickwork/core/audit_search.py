"""Picking entries out of the audit log."""

import json
from typing import Annotated

from django.db.models import Q, QuerySet
from pydantic import Field

from tickwork.core.models import AuditEntry, Project
from tickwork.core.run_search import Scope
from tickwork.core.scanning import Scan

Words = Annotated[str, Field(max_length=200, pattern=r"^[^\x00]*$")]
_PLAIN_COLUMNS = ("actor", "address", "action", "subject", "project_name")


class AuditFilter(Scope):
    text: Words | None = Field(None, description="Found anywhere in the entry.")
    actor: Words | None = Field(None, description="A user's name, or `token NAME`.")
    action: Words | None = Field(None, description="Such as `task.pause`, or `task` for any.")


def scan(
    project: Project | None, by: AuditFilter, *, with_installation: bool = False
) -> Scan[AuditEntry]:
    """Without a project, every entry."""
    rows: QuerySet[AuditEntry] = AuditEntry.objects.all()
    period = _period(by)
    wanted = period & _content(by)
    if project and not with_installation:
        # Given an equality, MariaDB reaches an old page through all of the project's newer entries.
        rows = rows.filter(project__gte=project.pk, project__lte=project.pk)
    elif project:
        wanted &= Q(project=project) | Q(project=None)  # No index gives both in one order.
    return Scan(rows, wanted, (rows.filter(period).values("pk"),) if period else ())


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
