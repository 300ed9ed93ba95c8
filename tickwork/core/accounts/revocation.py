"""Ending the sessions and one-time links that would outlive the access they stand for."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.contrib.auth import SESSION_KEY
from django.contrib.auth.models import User
from django.contrib.sessions.models import Session
from django.db.models import Exists, OuterRef, Q, QuerySet

from tickwork.core.audit import audit
from tickwork.core.db.database import batches
from tickwork.core.models import AdminLink, Invitation, Member, Project, ProjectRole, ResetLink

# In the session of someone who has given their password, and has yet to give a code.
AWAITED_CODE = "awaited_code"


def backed_invitations() -> QuerySet[Invitation]:
    """A link counts only while its maker could make it, or they could return by it themselves."""
    as_admin = Member.objects.filter(
        project=OuterRef("project"), user=OuterRef("inviter"), role=ProjectRole.ADMIN
    )
    return Invitation.objects.filter(
        Q(inviter__is_superuser=True) | Exists(as_admin), inviter__is_active=True
    )


@contextmanager
def changing_access(user: User) -> Iterator[None]:
    """Put this around a change to a user's roles or flags, inside its transaction.

    The links that they could no longer make are deleted, so that they do not come back with the
    role. That is done first as well, since an earlier release left such links in place.
    """
    _delete_unbacked_links(user)
    yield
    _delete_unbacked_links(user)


def _delete_unbacked_links(maker: User) -> None:
    made = Invitation.objects.filter(inviter=maker)
    revoke_invitations(made.exclude(pk__in=backed_invitations().filter(inviter=maker)))
    if not User.objects.filter(pk=maker.pk, is_superuser=True, is_active=True).exists():
        ResetLink.objects.filter(issuer=maker).exclude(user=maker).delete()


def invitations_for(project: Project, username: str) -> QuerySet[Invitation]:
    """Those under this name, with or without the suffix that a project's admin must give it."""
    stem = username.removesuffix(f"@{project.name}")
    is_theirs = Q(username__iexact=stem) | Q(username__iexact=f"{stem}@{project.name}")
    return Invitation.objects.filter(is_theirs, project=project)


def revoke_invitations(invitations: QuerySet[Invitation], *, by: str = "") -> None:
    for invitation in invitations.select_related("project"):
        invitation.delete()
        audit.record("invitation.revoke", invitation.username, project=invitation.project, by=by)


def end_invitations_of(member: Member, *, by: str) -> None:
    """For a member who loses their role, or some of it, and may hold another invitation."""
    revoke_invitations(invitations_for(member.project, member.user.username), by=by)
    # One under another name is presumably someone else's, so it only becomes useless to them.
    for other in Invitation.objects.select_for_update().filter(project=member.project):
        other.barred_users = sorted({*(other.barred_users or []), member.user_id})
        other.save(update_fields=["barred_users"])


def end_password_links(user: User) -> None:
    """The links that would set the password of an account that has changed since."""
    ResetLink.objects.filter(user=user).delete()
    if user.is_superuser:
        end_admin_links()


def end_admin_links() -> None:
    """They name no user, so whoever holds one could undo a change to any account."""
    AdminLink.objects.all().delete()


def delete_sessions(user: User) -> None:
    """Django only ignores an inactive user's sessions. Its table has no column for the user."""
    keys = [each.pk for each in Session.objects.iterator() if str(user.pk) in _users_of(each)]
    for batch in batches(keys):
        Session.objects.filter(pk__in=batch).delete()


def _users_of(session: Session) -> set[str]:
    """A browser may be signed in as one user, and half-way there as another."""
    data = session.get_decoded()
    return {str(data.get(SESSION_KEY)), str(data.get(AWAITED_CODE, {}).get("user"))}
