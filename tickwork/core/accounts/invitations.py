"""One-time links that give whoever follows them a role in a project."""

import secrets
from datetime import datetime, timedelta

from django.contrib.auth.models import User
from django.db import IntegrityError
from django.db.models import QuerySet

from tickwork.common import names
from tickwork.common.digests import digest
from tickwork.common.errors import Conflict, Invalid, NotFound
from tickwork.core.accounts import members, revocation, users
from tickwork.core.audit import audit
from tickwork.core.db.database import transactional
from tickwork.core.models import Invitation, Member, Project

LIFE = timedelta(days=7)
MOST_IN_A_PROJECT = 100


def pending(now: datetime) -> QuerySet[Invitation]:
    live = revocation.backed_invitations().filter(expires_at__gt=now)
    return live.select_related("project", "inviter")


def outlasting(member: Member, now: datetime) -> QuerySet[Invitation]:
    """Those of the project that this member's removal would leave open."""
    theirs = revocation.invitations_for(member.project, member.user.username)
    others = pending(now).filter(project=member.project).exclude(pk__in=theirs)
    return others if member.user.is_superuser else others.exclude(inviter=member.user)


@transactional
def create(
    project: Project, name: str, role: str, *, by: str, now: datetime
) -> tuple[Invitation, str]:
    """Return the invitation and its secret, which cannot be had again."""
    inviter = users.find(by)
    username = _username(project, name, inviter)
    project.lock()
    live = list(pending(now).filter(project=project).values_list("pk", flat=True))
    if len(live) >= MOST_IN_A_PROJECT:
        raise Conflict(f"A project may have {MOST_IN_A_PROJECT} invitations. Revoke one first.")
    Invitation.objects.filter(project=project).exclude(pk__in=live).delete()
    secret = secrets.token_urlsafe(32)
    invitation = Invitation.objects.create(
        digest=digest(secret),
        project=project,
        role=role,
        username=username,
        inviter=inviter,
        expires_at=now + LIFE,
    )
    audit.record("invitation.create", username, project=project, by=by, after={"role": role})
    return invitation, secret


def _username(project: Project, name: str, inviter: User) -> str:
    """With a free choice, a project's admin could learn who has an account, or pose as them."""
    if not inviter.is_superuser:
        name = f"{names.require_name(name)}@{project.name}"
    if not users.is_name(name):
        rule = f"Use letters, digits and . @ + - _, {users.LONGEST_NAME} at most."
        raise Invalid({"name": rule if inviter.is_superuser else "Choose a shorter name."})
    username = User.normalize_username(name)
    if member := members.of(project).filter(user__username__iexact=username).first():
        raise members.already_one(member)
    if inviter.is_superuser and _is_taken(username):
        raise Invalid({"name": f"There is a user named {username}. Add them, with no invitation."})
    return username


def _is_taken(username: str) -> bool:
    return User.objects.filter(username__iexact=username).exists()


@transactional
def revoke(project: Project, invitation_id: int, *, by: str) -> Invitation:
    project.lock()
    named = Invitation.objects.filter(project=project, pk=invitation_id)
    if not (invitation := named.first()):
        raise NotFound("That invitation has been used or revoked.")
    revocation.revoke_invitations(named, by=by)
    return invitation


def find(secret: str, now: datetime) -> Invitation:
    if not (invitation := pending(now).filter(digest=digest(secret)).first()):
        raise NotFound("This invitation has expired, or was used or revoked. Ask for a new one.")
    return invitation


@transactional
def accept(secret: str, user: User, now: datetime) -> None:
    """A member keeps their role, and the link stays good for whom it was meant."""
    invitation = _lock(secret, now)
    if user.is_superuser or members.of(invitation.project).filter(user=user).exists():
        raise Conflict("You have access to this project already, so the link was not used up.")
    if user.pk in (invitation.barred_users or []):
        raise Conflict("This invitation was made before your access ended. Ask for a new one.")
    _use(invitation, user)


def sign_up(secret: str, password: str, now: datetime) -> User:
    """Accept with a new account."""
    newcomer = User(username=find(secret, now).username)
    users.give_password(newcomer, password)
    try:
        return _sign_up(secret, newcomer, now)
    except IntegrityError:  # Another project's invitation has just taken the name.
        return _sign_up(secret, newcomer, now)


@transactional
def _sign_up(secret: str, newcomer: User, now: datetime) -> User:
    invitation = _lock(secret, now)
    if _is_taken(newcomer.username):
        raise Conflict(
            "This invitation cannot make an account. Sign in to accept it, "
            "or ask for one under another name."
        )
    user = User.objects.create(username=newcomer.username, password=newcomer.password)
    audit.record("user.create", user.username, by=user.username)
    _use(invitation, user)
    return user


def _lock(secret: str, now: datetime) -> Invitation:
    find(secret, now).project.lock()
    return find(secret, now)  # It may have been used while this waited.


def _use(invitation: Invitation, user: User) -> None:
    invitation.delete()
    project, name = invitation.project, user.username
    audit.record("invitation.accept", invitation.username, project=project, by=name)
    # Whoever was invited twice would keep a way back in, under this account or a new one.
    revocation.revoke_invitations(revocation.invitations_for(project, invitation.username), by=name)
    members.add(project, user, invitation.role, by=name)
