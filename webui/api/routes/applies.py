"""The routes of the record of applies."""

from datetime import datetime
from typing import Any, Self

from ninja import Query, Router
from pydantic import BaseModel, Field

from tickwork.core import models
from tickwork.core.db.clock import database_now
from tickwork.core.importing.files import applies, restoring
from tickwork.spec.definition_file import Outcome
from tickwork.spec.values import validate
from webui.api import openapi
from webui.api.bodies import read_object
from webui.api.paging import Page, PageQuery, page
from webui.api.tokens import ApiRequest, caller

router = Router(tags=["definitions"])

APPLIES = "/projects/{project}/applies"
APPLY = APPLIES + "/{int:number}"


class Apply(BaseModel):
    number: int
    author: str
    created_at: datetime
    commit: str | None
    dirty: bool = Field(description="The files had changes that were not committed.")
    sources: list[str]
    restores: int | None = Field(description="The apply that this one brought back.")
    summary: str = Field(description="What it changed, for people.")

    @classmethod
    def of(cls, apply: models.Apply, **more: Any) -> Self:
        return cls(
            number=apply.number,
            author=apply.author,
            created_at=apply.created_at,
            commit=apply.commit or None,
            dirty=apply.is_dirty,
            sources=apply.sources,
            restores=apply.restores,
            summary=apply.summary,
            **more,
        )


class AppliedItem(BaseModel):
    kind: str = Field(description="task, script, bundle or calendar.")
    name: str
    action: str = Field(description="As in the answer to the apply.")
    fields: list[str] = Field(description="Those of a task or calendar that it changed.")
    version: int | None = Field(description="The one that it left in use, if it defined one.")

    @classmethod
    def of(cls, item: models.AppliedItem) -> Self:
        fields = item.changed_fields.split(", ") if item.changed_fields else []
        return cls(
            kind=item.kind, name=item.name, action=item.action, fields=fields, version=item.version
        )


class WholeApply(Apply):
    changes: list[AppliedItem]


@router.get(APPLIES, response=Page[Apply])
def list_applies(request: ApiRequest, project: str, query: Query[PageQuery]) -> dict[str, Any]:
    """List the applies that were carried out."""
    return page(query, applies.of(request.project), lambda rows: map(Apply.of, rows))


@router.get(APPLY, response=WholeApply)
def get_apply(request: ApiRequest, project: str, number: int) -> WholeApply:
    """Get one apply, with all that it defined and changed."""
    apply = applies.find(request.project, number)
    return WholeApply.of(apply, changes=list(map(AppliedItem.of, apply.items.order_by("pk"))))


@router.post(
    APPLY + "/restore",
    response=Outcome,
    openapi_extra=openapi.json_body(restoring.Options, required=False),
)
def restore_apply(request: ApiRequest, project: str, number: int) -> Outcome:
    """Bring back what it defined, and delete what its sources have added since: all or none."""
    options = validate(restoring.Options, read_object(request))
    owner, by = request.project, caller(request)
    return restoring.restore(owner, number, options, by=by, now=database_now())
