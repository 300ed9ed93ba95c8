"""Users who come from single sign-on, and the roles that their groups give them."""

import itertools
import logging
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from django.contrib.auth.models import User
from django.db import IntegrityError

from settings.sign_in import GroupRole
from tickwork.common.digests import digest
from tickwork.core.accounts import revocation
from tickwork.core.accounts.actors import Rank
from tickwork.core.audit import audit
from tickwork.core.db.database import transactional
from tickwork.core.models import Project
from tickwork.core.models.access import Identity, Member

logger = logging.getLogger(__name__)

LONGEST_NAME = 128
BY = "single sign-on"


@dataclass(frozen=True)
class Person:
    """Whom the provider vouches for."""

    issuer: str
    subject: str
    name: str
    groups: Collection[str]


def is_external(user: User) -> bool:
    return Identity.objects.filter(user=user).exists()


def admit(person: Person, rules: Sequence[GroupRole]) -> User | None:
    """Their user, with its roles up to date; None if that leaves them no way in."""
    given = [rule for rule in rules if rule.group in person.groups]
    try:
        return _admit(person, given)
    except IntegrityError:  # Another sign-in has just taken the name, or made this very user.
        return _admit(person, given)


@transactional
def _admit(person: Person, given: list[GroupRole]) -> User | None:
    roles, is_superuser = _best_roles(given), any(rule.project is None for rule in given)
    # A name or an address may be anyone's at the provider, so only the subject finds a user.
    key = digest(f"{person.issuer} {person.subject}")
    if not (identity := Identity.objects.select_for_update().filter(digest=key).first()):
        if not (roles or is_superuser):
            return None
        newcomer = User.objects.create_user(_free_name(person.name))
        identity = Identity.objects.create(user=newcomer, digest=key)
        origin = {"issuer": person.issuer, "subject": person.subject}
        audit.record("user.create", newcomer.username, by=BY, after=origin)
    user = identity.user
    with revocation.changing_access(user):
        _update_superuser(identity, is_superuser)
        _update_roles(user, roles)
    return user if user.is_active and (user.is_superuser or user.memberships.exists()) else None


def _best_roles(given: list[GroupRole]) -> dict[Project, str]:
    rising = sorted(given, key=lambda rule: Rank.of(rule.role))
    by_name = {rule.project: rule.role for rule in rising if rule.project}
    projects = Project.objects.visible().filter(name__in=by_name)
    for name in by_name.keys() - {project.name for project in projects}:
        logger.warning("TICKWORK_OIDC_ROLES names the project %s, which does not exist.", name)
    return {project: by_name[project.name] for project in projects}


def _free_name(wish: str) -> str:
    # Other alphabets could pass for the name of someone else.
    stem = re.sub(r"[^\w.@+-]+", "-", wish, flags=re.ASCII).strip("-")[:LONGEST_NAME] or "user"
    names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
    return next(name for name in names if not User.objects.filter(username__iexact=name).exists())


def _update_superuser(identity: Identity, is_due: bool) -> None:
    user = identity.user
    is_by_hand = user.is_superuser and not identity.is_superuser_from_groups
    if is_by_hand or user.is_superuser == identity.is_superuser_from_groups == is_due:
        return
    old, new = {"is_superuser": user.is_superuser}, {"is_superuser": is_due}
    audit.record("user.update", user.username, by=BY, before=old, after=new)
    user.is_superuser = identity.is_superuser_from_groups = is_due
    user.save(update_fields=["is_superuser"])
    identity.save(update_fields=["is_superuser_from_groups"])
    revocation.end_admin_links()


def _update_roles(user: User, due: dict[Project, str]) -> None:
    held = {one.project: one for one in Member.objects.select_for_update().filter(user=user)}
    for project in {**held, **due}:
        member, role = held.get(project), due.get(project)
        if member and (not member.is_from_groups or member.role == role):
            continue
        if member and Rank.of(role) < Rank.of(member.role):
            revocation.end_invitations_of(member, by=BY)
        if role:
            fields = {"role": role, "is_from_groups": True}
            Member.objects.update_or_create(project=project, user=user, defaults=fields)
        else:
            held[project].delete()
        action = "member.remove" if not role else "member.update" if member else "member.add"
        old, new = {"role": member.role} if member else {}, {"role": role} if role else {}
        audit.record(action, user.username, project=project, by=BY, before=old, after=new)
