"""Picking entries out of the audit log."""

import json
from typing import Annotated

from django.contrib.auth.models import User
from django.db.models import Q
from pydantic import Field

from tickwork.core.db.indexes import along
from tickwork.core.db.scanning import Scan
from tickwork.core.models import AuditEntry, Project, Token
from tickwork.core.reports import audit_of_task
from tickwork.core.reports.run_search import Scope

Words = Annotated[str, Field(max_length=200, pattern=r"^[^\x00]*$")]
_PLAIN_COLUMNS = ("actor", "address", "action", "subject", "project_name")
SPAN = 8000  # Less than for runs, as a text is looked for in seven columns of each entry.


class AuditFilter(Scope):
    text: Words | None = Field(None, description="Found anywhere in the entry.")
    actor: Words | None = Field(None, description="A user's name, `token NAME`, or a part.")
    action: Words | None = Field(None, description="Such as `task.pause`, or `task` for any.")


def scan(
    project: Project | None, by: AuditFilter, *, with_installation: bool = False
) -> Scan[AuditEntry]:
    """Without a project, every entry."""
    rows, period = AuditEntry.objects.all(), _period(by)
    wanted = period & _content(project, by)
    in_period = rows.filter(period).order_by("at")
    if project and not with_installation:
        in_period = along("audit_by_project_and_age", in_period.filter(project=project))
        return Scan(rows, {"project": project.pk}, wanted, in_period if period else None, SPAN)
    if project:
        wanted &= Q(project=project) | Q(project=None)  # No index gives both in one order.
    return Scan(rows, {}, wanted, along("audit_by_age", in_period) if period else None, SPAN)


def _period(by: AuditFilter) -> Q:
    return (Q(at__gte=by.since) if by.since else Q()) & (Q(at__lt=by.until) if by.until else Q())


def _actor(project: Project | None, name: str) -> Q:
    """A whole name finds only that actor, so that `ana` is not blamed for what `hana` did."""
    own = AuditEntry.objects.filter(project=project) if project else AuditEntry.objects.all()
    kind, _, token = name.partition(" ")
    tokens = Token.objects.filter(Q(project=project) | Q(project=None) if project else Q())
    if (
        User.objects.filter(username__iexact=name).exists()
        or (kind.lower() == "token" and tokens.filter(name__iexact=token).exists())
        or along("audit_by_actor_and_age", own.filter(actor__in=[name, name.lower()])).exists()
    ):
        # An import signs as `ana (crontab import)`.
        return Q(actor__iexact=name) | Q(actor__istartswith=f"{name} (")
    return Q(*(("actor__icontains", word) for word in name.split()))


def _content(project: Project | None, by: AuditFilter) -> Q:
    wanted = _actor(project, by.actor) if by.actor else Q()
    if by.action:
        wanted &= Q(action__iexact=by.action) | Q(action__istartswith=f"{by.action}.")
    if by.task:
        wanted &= audit_of_task.entries(project, by.task)
    if by.node:
        wanted &= Q(action__startswith="node.", subject=by.node)
    if by.text:
        as_stored = json.dumps(by.text)[1:-1]
        places = [(f"{column}__icontains", by.text) for column in _PLAIN_COLUMNS]
        places += [(f"{side}__icontains", as_stored) for side in ("before", "after")]
        wanted &= Q(*places, _connector=Q.OR)
    return wanted
