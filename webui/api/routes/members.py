"""The routes of a project's members."""

from typing import Any, Literal, Self

from ninja import Query, Router, Status
from ninja.params.functions import Header
from pydantic import BaseModel, Field

from tickwork.common.errors import Conflict, Outdated
from tickwork.core import models
from tickwork.core.accounts import members
from tickwork.spec.values import validate
from webui.api import openapi
from webui.api.bodies import read_replacement
from webui.api.paging import Page, PageQuery, page
from webui.api.tokens import ApiRequest

router = Router(tags=["projects"])

MEMBERS = "/projects/{project}/members"

IF_NONE_MATCH: Any = Header(
    None, alias="If-None-Match", description="`*` only adds, so that no member's role changes."
)
IS_A_MEMBER = {"responses": {412: {"description": "The user is a member already."}}}


class Member(BaseModel):
    user: str
    role: str
    active: bool = Field(description="False if a superuser has deactivated the account.")
    from_groups: bool = Field(description="Whether single sign-on gave the role.")

    @classmethod
    def of(cls, row: models.Member) -> Self:
        name, active = row.user.username, row.user.is_active
        return cls(user=name, role=row.role, active=active, from_groups=row.is_from_groups)


class RoleChange(BaseModel):
    revoke_tokens: bool = Field(
        False, description="Also revoke the tokens that they made with a role above the new one."
    )


class Removal(BaseModel):
    revoke_tokens: bool = Field(False, description="Also revoke the tokens that they made.")
    force: bool = Field(False, description="Lets a superuser remove the last admin.")


@router.get(MEMBERS, response=Page[Member])
def list_members(request: ApiRequest, project: str, query: Query[PageQuery]) -> dict[str, Any]:
    """List the members, with their roles."""
    rows = members.of(request.project)
    return page(query, rows, lambda rows: map(Member.of, rows))


@router.put(
    MEMBERS + "/{user}",
    response={200: Member, 201: Member},
    openapi_extra=openapi.json_body(members.RoleRequest, required=True) | IS_A_MEMBER,
)
def put_member(
    request: ApiRequest,
    project: str,
    user: str,
    query: Query[RoleChange],
    if_none_match: Literal["*"] | None = IF_NONE_MATCH,
) -> Status[Member]:
    """Change a member's role (200). A superuser may also add any user (201)."""
    owner = request.project
    data = read_replacement(request, ["active", "from_groups"], user=user)
    role = validate(members.RoleRequest, data).role.value
    if if_none_match:
        try:
            return Status(201, Member.of(members.add_named(owner, user, role, by=request.auth)))
        except Conflict as refusal:
            raise Outdated(str(refusal)) from None
    member, is_new = members.set_role(owner, user, role, by=request.auth, **dict(query))
    return Status(201 if is_new else 200, Member.of(member))


@router.delete(MEMBERS + "/{user}", response={204: None})
def remove_member(request: ApiRequest, project: str, user: str, query: Query[Removal]) -> None:
    """Remove a member. Refused (409) for the last admin."""
    members.remove(request.project, user, by=request.auth, **dict(query))
