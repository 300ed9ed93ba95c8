"""Who has which role in a project."""

from django.contrib.auth.models import User
from django.db.models import QuerySet
from pydantic import BaseModel, ConfigDict

from tickwork.common.errors import Conflict, NotFound
from tickwork.core.accounts import revocation, tokens, users
from tickwork.core.accounts.actors import Actor, Rank
from tickwork.core.audit import audit
from tickwork.core.db.database import transactional
from tickwork.core.models import Member, Project, ProjectRole


class RoleRequest(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    role: ProjectRole


def of(project: Project) -> QuerySet[Member]:
    return Member.objects.filter(project=project).select_related("user")


def find(project: Project, username: str) -> Member:
    if not (member := _named(project, username)):
        # The same words whether or not there is such a user: the project must not learn that.
        raise NotFound(f"The project has no member named {username[: users.LONGEST_NAME]!r}.")
    return member


def _named(project: Project, username: str) -> Member | None:
    user = users.named(username)
    return of(project).filter(user=user).first() if user else None


def already_one(member: Member) -> Conflict:
    return Conflict(
        f"The user {member.user.username} is a member already, with the role {member.role}. "
        "Nothing was changed."
    )


@transactional
def add_named(project: Project, username: str, role: str, *, by: Actor) -> Member:
    """Only a superuser adds a user who was not invited."""
    project.lock()
    if by.is_superuser and not _named(project, username):
        return add(project, users.find(username), role, by=by.name)
    raise already_one(find(project, username))


def add(project: Project, user: User, role: str, *, by: str) -> Member:
    """Call it with the project locked."""
    audit.record("member.add", user.username, project=project, by=by, after={"role": role})
    with revocation.changing_access(user):
        return Member.objects.create(project=project, user=user, role=role)


@transactional
def change_role(
    project: Project, username: str, role: str, *, by: Actor, revoke_tokens: bool = False
) -> Member:
    """`revoke_tokens` revokes those of their making that have a higher role than the new one."""
    project.lock()
    member = find(project, username)
    if role != ProjectRole.ADMIN:
        _keep_an_admin(member)
    if revoke_tokens:
        for token in users.tokens_made_by(member.user, among=tokens.of(project)):
            if Rank.of(token.role) > Rank.of(role):
                tokens.revoke(project, token.pk)
    if role == member.role:
        return member
    if Rank.of(role) < Rank.of(member.role):
        revocation.end_invitations_of(member, by=by.name)
    old, new = {"role": member.role}, {"role": role}
    with revocation.changing_access(member.user):
        member.role, member.is_from_groups = role, False
        member.save()
    name = member.user.username
    audit.record("member.update", name, project=project, by=by.name, before=old, after=new)
    return member


@transactional
def set_role(
    project: Project, username: str, role: str, *, by: Actor, revoke_tokens: bool = False
) -> tuple[Member, bool]:
    """Add them or change their role. Return the member, and if they are new."""
    project.lock()
    if not _named(project, username):
        return add_named(project, username, role, by=by), True
    return change_role(project, username, role, by=by, revoke_tokens=revoke_tokens), False


@transactional
def remove(
    project: Project, username: str, *, by: Actor, revoke_tokens: bool, force: bool = False
) -> None:
    """With `force`, a superuser may remove the last admin."""
    project.lock()
    member = find(project, username)
    if not (force and by.is_superuser):
        _keep_an_admin(member)
    if revoke_tokens:
        users.revoke_tokens(member.user, among=tokens.of(project))
    revocation.end_invitations_of(member, by=by.name)
    with revocation.changing_access(member.user):
        member.delete()
    name, old = member.user.username, {"role": member.role}
    audit.record("member.remove", name, project=project, by=by.name, before=old)


def is_last_admin(member: Member) -> bool:
    return users.sole_adminships(member.user).filter(pk=member.pk).exists()


def _keep_an_admin(member: Member) -> None:
    if is_last_admin(member):
        raise Conflict(
            f"{member.user.username} is the project's last admin. Make someone else an admin first."
        )
