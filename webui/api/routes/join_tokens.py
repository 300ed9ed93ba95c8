"""The routes of the tokens with which machines join as agents."""

from datetime import datetime
from typing import Any, Self

from ninja import Query, Router, Status
from pydantic import BaseModel, Field

from tickwork.core import models
from tickwork.core.gateway.agents import join_tokens
from tickwork.spec.values import validate
from webui.api import openapi
from webui.api.bodies import read_object
from webui.api.paging import Page, PageQuery, page
from webui.api.tokens import ApiRequest, caller
from webui.http import join_lines

router = Router(tags=["cluster"])


class JoinToken(BaseModel):
    id: int
    groups: list[str]
    name: str | None = Field(description="The one name that it gives, if it is for one.")
    uses: int | None = Field(description="How many machines may join with it; null for any number.")
    used: int
    ephemeral: bool
    created_by: str
    created_at: datetime
    expires_at: datetime

    @classmethod
    def of(cls, row: models.JoinToken, **more: object) -> Self:
        return cls.model_validate(vars(row) | {"name": row.node_name or None} | more)


class NewJoinToken(JoinToken):
    token: str = Field(description="The secret. It is never shown again.")
    commands: list[str] = Field(description="What to run on the machine.")
    advice: str = Field(description="What stands in their way on another machine; often empty.")


@router.get("/join-tokens", response=Page[JoinToken])
def list_join_tokens(request: ApiRequest, query: Query[PageQuery]) -> dict[str, Any]:
    """List the join tokens that still serve."""
    return page(query, join_tokens.serving(request.now), lambda rows: map(JoinToken.of, rows))


@router.post(
    "/join-tokens",
    response={201: NewJoinToken},
    openapi_extra=openapi.json_body(join_tokens.JoinTokenRequest, required=True),
)
def create_join_token(request: ApiRequest) -> Status[NewJoinToken]:
    """Create a token with which a machine joins as an agent. Only this answer holds its secret."""
    wish = validate(join_tokens.JoinTokenRequest, read_object(request))
    token, secret = join_tokens.create(wish, by=caller(request), now=request.now)
    lines = join_lines.of(request, token, secret)
    return Status(201, NewJoinToken.of(token, token=secret, **lines._asdict()))


@router.delete("/join-tokens/{int:token_id}", response={204: None})
def withdraw_join_token(request: ApiRequest, token_id: int) -> None:
    """Withdraw a join token. The agents that have joined with it stay."""
    join_tokens.withdraw(token_id)
