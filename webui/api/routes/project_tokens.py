"""The routes of a project's tokens."""

from datetime import datetime
from typing import Any

from ninja import Query, Router, Status
from pydantic import BaseModel, ConfigDict, Field

from tickwork.core.accounts import tokens
from tickwork.core.db.clock import database_now
from tickwork.spec.values import validate
from webui.api import openapi
from webui.api.bodies import read_object
from webui.api.paging import Page, PageQuery, page
from webui.api.tokens import ApiRequest, caller

router = Router(tags=["projects"])

TOKENS = "/projects/{project}/tokens"


class Token(BaseModel):
    model_config = ConfigDict(from_attributes=True)

    id: int
    name: str
    role: str
    tasks: list[str] | None = Field(description="Those that it is limited to. Null for all.")
    created_by: str
    created_at: datetime
    expires_at: datetime | None
    last_used_at: datetime | None = Field(description="To within a minute.")


class NewToken(Token):
    token: str = Field(description="The secret. It is never shown again.")


@router.get(TOKENS, response=Page[Token])
def list_tokens(request: ApiRequest, project: str, query: Query[PageQuery]) -> dict[str, Any]:
    """List the project's tokens."""
    rows = tokens.of(request.project)
    return page(query, rows, lambda rows: map(Token.model_validate, rows))


@router.post(
    TOKENS,
    response={201: NewToken},
    openapi_extra=openapi.json_body(tokens.TokenRequest, required=True),
)
def create_token(request: ApiRequest, project: str) -> Status[NewToken]:
    """Create a token. Only this answer holds its secret."""
    owner = request.project
    wish = validate(tokens.TokenRequest, read_object(request))
    token, secret = tokens.create(owner, wish, by=caller(request), now=database_now())
    return Status(201, NewToken.model_validate(vars(token) | {"token": secret}))


@router.delete(TOKENS + "/{int:token_id}", response={204: None})
def revoke_token(request: ApiRequest, project: str, token_id: int) -> None:
    """Revoke a token."""
    tokens.revoke(request.project, token_id)
