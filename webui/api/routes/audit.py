"""The routes of the audit log."""

from datetime import datetime
from typing import Any, Self

from ninja import Query, Router
from pydantic import BaseModel, Field

from tickwork.core.models import AuditEntry, Project
from tickwork.core.reports import audit_search
from tickwork.core.reports.audit_search import AuditFilter
from webui.api.paging import Page, PageQuery, page
from webui.api.tokens import ApiRequest

router = Router(tags=["audit"])


class AuditQuery(PageQuery, AuditFilter):
    pass


class AuditRecord(BaseModel):
    id: int
    at: datetime
    project: str | None = Field(description="Null for the installation.")
    actor: str | None = Field(description="Null if nobody was signed in.")
    via: str = Field(description="`console`, `api`, `command_line` or `system`.")
    address: str | None = Field(description="An IP address, or the host of a command.")
    action: str
    subject: str
    before: dict[str, Any] = Field(description="Only the fields that changed.")
    after: dict[str, Any]

    @classmethod
    def of(cls, entry: AuditEntry) -> Self:
        optional = {"project": entry.project_name, "actor": entry.actor, "address": entry.address}
        return cls(**vars(entry) | {name: text or None for name, text in optional.items()})


@router.get("/projects/{project}/audit", response=Page[AuditRecord])
def list_project_audit(
    request: ApiRequest, project: str, query: Query[AuditQuery]
) -> dict[str, Any]:
    """List who changed what. With a filter, a page may be short or empty."""
    return _page(query, request.project)


@router.get("/audit", response=Page[AuditRecord])
def list_audit(request: ApiRequest, query: Query[AuditQuery]) -> dict[str, Any]:
    """The entries of the installation and of every project."""
    return _page(query, None)


def _page(query: AuditQuery, project: Project | None) -> dict[str, Any]:
    entries = audit_search.scan(project, query)
    return page(query, entries, lambda rows: map(AuditRecord.of, rows))
