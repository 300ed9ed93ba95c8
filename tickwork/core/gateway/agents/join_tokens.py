"""Join tokens, which a machine trades for an agent's credential. They open nothing else."""

import secrets
from collections.abc import Collection
from datetime import datetime, timedelta
from typing import Annotated

from django.db.models import F, Q, QuerySet
from pydantic import BaseModel, ConfigDict, Field

from tickwork.common.digests import digest
from tickwork.common.errors import Forbidden, Invalid, NotFound
from tickwork.common.words import moment
from tickwork.core.audit import audit
from tickwork.core.db.database import transactional
from tickwork.core.gateway import nodes
from tickwork.core.models import JoinToken
from tickwork.spec.values import Duration, Name, Whole

PREFIX = "twj_"  # So that a scanner can spot one in a repository.
LIFETIME = timedelta(hours=1)
KEPT_AFTER_EXPIRY = timedelta(days=7)  # Until then, a machine that is too late is told so.
_HOW_TO_MAKE_ONE = "Make another with: tickwork nodes join-token"


class Refused(Forbidden):
    """The token lets no machine join, or not this one."""


class JoinTokenRequest(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    groups: list[Name] = Field(
        min_length=1, max_length=nodes.MAX_GROUPS, description="All the groups of its nodes."
    )
    uses: Annotated[Whole, Field(ge=1, le=10**6)] | None = Field(
        1, description="How many machines may join with it; null for any number."
    )
    expires_in: Duration = Field(LIFETIME.total_seconds(), description="How long it serves.")
    ephemeral: bool = Field(
        False, strict=True, description="Its nodes are removed once they have been gone an hour."
    )
    name: Name | None = Field(
        None,
        description="The one name that it gives. The machine replaces an agent or a stopped "
        "trigger of that name.",
    )


@transactional
def create(wish: JoinTokenRequest, *, by: str, now: datetime) -> tuple[JoinToken, str]:
    """Return the token and its secret, which cannot be had again."""
    if wish.expires_in < 1:
        raise Invalid({"expires_in": "It must serve for at least a second."})
    if wish.name and wish.uses != 1:
        raise Invalid({"uses": "A token for one name serves once."})
    secret = PREFIX + secrets.token_urlsafe(32)
    token = JoinToken.objects.create(
        digest=digest(secret),
        groups=sorted(set(wish.groups)),
        node_name=wish.name or "",
        uses=wish.uses,
        ephemeral=wish.ephemeral,
        created_by=by,
        created_at=now,
        expires_at=now + timedelta(seconds=wish.expires_in),
    )
    audit.record("join_token.create", token.pk, by=by, now=now, after=_terms(token))
    return token, secret


def _terms(token: JoinToken) -> dict[str, object]:
    terms = {"groups": token.groups, "uses": token.uses or "any", "expires_at": token.expires_at}
    options = {"name": token.node_name, "ephemeral": token.ephemeral}
    return terms | {key: value for key, value in options.items() if value}


def serving(now: datetime) -> QuerySet[JoinToken]:
    """Those of which `JoinToken.serves` holds."""
    return JoinToken.objects.filter(Q(uses=None) | Q(used__lt=F("uses")), expires_at__gt=now)


def made_by(makers: Collection[str], now: datetime) -> list[JoinToken]:
    """Of those that still serve."""
    return [token for token in serving(now) if token.created_by in makers]


def lock(secret: str) -> JoinToken | None:
    """Machines that race for a token take turns on its row."""
    return JoinToken.objects.select_for_update().filter(digest=digest(secret)).first()


def spend(token: JoinToken | None, now: datetime) -> JoinToken:
    """Count one use of what `lock` found."""
    if token is None:
        raise Refused(
            "This installation knows no such join token: it was mistyped, withdrawn or made "
            f"elsewhere. {_HOW_TO_MAKE_ONE}"
        )
    if token.is_used_up:
        raise Refused(f"This join token has been used. {_HOW_TO_MAKE_ONE}")
    if not token.serves(now):
        raise Refused(f"This join token expired at {moment(token.expires_at)}. {_HOW_TO_MAKE_ONE}")
    token.used += 1
    token.save(update_fields=["used"])
    return token


@transactional
def withdraw(token_id: int, *, by: str = "") -> None:
    """The agents that have joined with it stay."""
    if not (token := JoinToken.objects.select_for_update().filter(pk=token_id).first()):
        raise NotFound(f"There is no join token {token_id}.")
    audit.record("join_token.withdraw", token_id, by=by, before=_terms(token))
    token.delete()


def expire(now: datetime) -> None:
    JoinToken.objects.filter(expires_at__lt=now - KEPT_AFTER_EXPIRY).delete()
