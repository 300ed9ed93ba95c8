"""Tokens for the REST API."""

import secrets
from contextlib import suppress
from datetime import datetime, timedelta

from django.db.models import QuerySet
from pydantic import BaseModel, ConfigDict, Field

from tickwork.common.digests import digest
from tickwork.common.errors import Conflict, Invalid, NotFound
from tickwork.common.names import is_name, require_name
from tickwork.common.suggestions import did_you_mean
from tickwork.common.words import moment
from tickwork.core.audit import audit
from tickwork.core.db.clock import database_now
from tickwork.core.db.database import OUTAGES, retrying, transactional
from tickwork.core.models import Project, ProjectRole, Task, Token
from tickwork.core.sql import tokens as token_sql
from tickwork.core.sql.tokens import TokenUse
from tickwork.spec.values import Name, UtcInstant

PREFIX = "tw_"  # So that a scanner can spot one in a repository.
MOST_IN_A_PROJECT = 1000
MOST_TASKS = 100
# Noting every use would make each read a write.
USE_NOTED_EVERY = timedelta(minutes=1)


class TokenRequest(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    name: Name
    role: ProjectRole
    expires_at: UtcInstant | None = Field(None, description="Without an offset, in UTC.")
    tasks: list[Name] | None = Field(
        None,
        min_length=1,
        max_length=MOST_TASKS,
        description="Limits a viewer's or an operator's token to these tasks and their runs.",
    )


@transactional
def create_for_superuser(name: str, *, by: str = "", expires_at: datetime | None = None) -> str:
    name, now = require_name(name), database_now()
    return _issue(Token(name=name, created_by=by, created_at=now, expires_at=expires_at))


@transactional
def create(project: Project, wish: TokenRequest, *, by: str, now: datetime) -> tuple[Token, str]:
    """Return the token and its secret, which cannot be had again."""
    if wish.expires_at and wish.expires_at <= now:
        raise Invalid({"expires_at": f"This time has passed: it is now {moment(now)}."})
    project.lock()
    if of(project).count() >= MOST_IN_A_PROJECT:
        raise Conflict(f"A project may have {MOST_IN_A_PROJECT:,} tokens. Revoke one first.")
    token = Token(
        name=wish.name,
        project=project,
        role=wish.role,
        tasks=_task_names(project, wish),
        created_by=by,
        created_at=now,
        expires_at=wish.expires_at,
    )
    return token, _issue(token)


def _task_names(project: Project, wish: TokenRequest) -> list[str] | None:
    if wish.tasks is None:
        return None
    if wish.role not in (ProjectRole.VIEWER, ProjectRole.OPERATOR):
        raise Invalid(
            {
                "role": "A token that is limited to tasks is a viewer or an operator. Whoever "
                "may define one task can have it run any other, or read any secret."
            }
        )
    known = Task.objects.existing().filter(project=project).values_list("name", flat=True)
    if unknown := set(wish.tasks) - set(known.filter(name__in=wish.tasks)):
        name = min(unknown)
        raise Invalid({"tasks": f"There is no task named {name!r}.{did_you_mean(name, known)}"})
    return sorted(set(wish.tasks))


def _limited_digest(secret: str) -> str:
    """A release that knows no limits must not find the token, and no text has this SHA-256."""
    return "t" + digest(secret)[1:]


def _issue(token: Token) -> str:
    secret = PREFIX + secrets.token_urlsafe(32)
    token.digest = _limited_digest(secret) if token.tasks else digest(secret)
    token.save()
    who, when, terms = token.created_by, token.created_at, _terms(token)
    audit.record("token.create", token.name, project=token.project, by=who, now=when, after=terms)
    return secret


def _terms(token: Token) -> dict[str, object]:
    expiry = {"expires_at": token.expires_at} if token.expires_at else {}
    limit = {"tasks": token.tasks} if token.tasks else {}
    return {"id": token.pk, "role": token.role or "superuser", **expiry, **limit}


def of(project: Project | None) -> QuerySet[Token]:
    """A project's tokens; for None, those of superusers."""
    return Token.objects.filter(project=project)


def made_by(makers: list[str], among: QuerySet[Token]) -> list[Token]:
    # Compared here too, since MySQL takes the tokens `ci` and `CI` for one.
    return [token for token in among.filter(created_by__in=makers) if token.created_by in makers]


def find(secret: str) -> Token | None:
    """The token, unless it has expired or was revoked."""
    return use.token if (use := find_use(secret)) else None


@retrying
def find_use(secret: str, project_name: str = "") -> TokenUse | None:
    """The same, with the time and the project of that name, at no further cost."""
    whole = digest(secret)
    name = project_name if is_name(project_name) else ""
    if not (use := token_sql.by_digest([whole, _limited_digest(secret)], name)):
        return None
    token = use.token
    has_expired = token.expires_at and token.expires_at <= use.now
    return use if (token.digest == whole or token.tasks) and not has_expired else None


def note_use(token: Token, now: datetime) -> None:
    if token.last_used_at is None or now - token.last_used_at >= USE_NOTED_EVERY:
        with suppress(*OUTAGES):  # A read-only database still answers reads.
            Token.objects.filter(pk=token.pk).update(last_used_at=now)


@transactional
def revoke(project: Project | None, token_id: int) -> Token:
    if not (token := of(project).filter(pk=token_id).first()):
        raise NotFound(f"There is no token {token_id}.")
    if Token.objects.filter(pk=token_id).delete()[0]:
        # What was made with it must stay traceable to its maker.
        reach = of(project) if project else Token.objects.all()
        if not of(project).filter(name=token.name).exists():
            made = [each.pk for each in made_by([f"token {token.name}"], reach)]
            reach.filter(pk__in=made).update(created_by=token.created_by)
        audit.record("token.revoke", token.name, project=project, before=_terms(token))
    return token
