"""What a superuser does to accounts: shut one out, promote it, or let its owner back in."""

import re
import secrets
from datetime import datetime, timedelta

from django.contrib.auth.models import User
from django.db.models import Exists, F, OuterRef, Q, QuerySet

from tickwork.common.digests import digest
from tickwork.common.errors import Conflict, Invalid, NotFound
from tickwork.core.accounts import identities, passwords, revocation, throttle, tokens, totp
from tickwork.core.audit import audit
from tickwork.core.db.database import transactional
from tickwork.core.models import Member, ProjectRole, ResetLink, Token
from tickwork.core.models.access import Identity

LONGEST_NAME = 150
RESET_LINK_PATH = "reset"
RESET_LINK_LIFE = timedelta(hours=24)


def is_name(text: str) -> bool:
    return re.fullmatch(rf"[\w.@+-]{{1,{LONGEST_NAME}}}", text) is not None


def named(username: str) -> User | None:
    """Compared here too, since MySQL takes `jose` for `José`, who is somebody else."""
    alike = User.objects.filter(username=username) if is_name(username) else []
    return next((user for user in alike if user.username == username), None)


def find(username: str) -> User:
    if user := named(username):
        return user
    raise NotFound(f"There is no user named {username[:LONGEST_NAME]!r}.")


def sole_adminships(user: User) -> QuerySet[Member]:
    """The user's places in the projects that have no other active admin."""
    admins = Member.objects.filter(role=ProjectRole.ADMIN, user__is_active=True)
    others = admins.filter(project=OuterRef("project")).exclude(user=user)
    return admins.filter(~Exists(others), user=user)


def tokens_made_by(user: User, *, among: QuerySet[Token]) -> list[Token]:
    """With those that were made with one of them, which the user has seen as well."""
    found = {token.pk: token for token in tokens.made_by([user.username], among)}
    makers = list(found.values())
    while makers:
        made = tokens.made_by([f"token {maker.name}" for maker in makers], among)
        reach = {maker.project_id for maker in makers}
        makers = [t for t in made if t.pk not in found and reach & {None, t.project_id}]
        found |= {token.pk: token for token in makers}
    return list(found.values())


def revoke_tokens(user: User, *, among: QuerySet[Token]) -> None:
    for token in tokens_made_by(user, among=among):
        tokens.revoke(token.project, token.pk)


def lock_superusers() -> list[User]:
    """Changes to users take turns, or two superusers could each demote the other."""
    superusers = User.objects.select_for_update().filter(is_superuser=True, is_active=True)
    return list(superusers.order_by("pk"))


@transactional
def change(username: str, flags: dict[str, bool], *, by: str, with_tokens: bool = False) -> None:
    """Set `is_active` or `is_superuser`. `with_tokens` revokes the tokens that the user made."""
    in_charge = lock_superusers()
    user = find(username)
    if in_charge == [user] and not all(flags.values()):
        raise Conflict(f"{user.username} is the last superuser. Make someone else one first.")
    if with_tokens:
        revoke_tokens(user, among=Token.objects.all())
    before = {flag: getattr(user, flag) for flag in flags}
    if before == flags:
        return
    with revocation.changing_access(user):
        User.objects.filter(pk=user.pk).update(**flags)
    revocation.end_password_links(user)
    revocation.end_admin_links()
    if "is_active" in flags:
        # On activation too: an earlier release kept them, and so does a sign-in that was under way.
        revocation.delete_sessions(user)
    if not all(flags.values()):
        for member in Member.objects.filter(user=user).select_related("project", "user"):
            revocation.end_invitations_of(member, by=by)
    if "is_superuser" in flags:
        Identity.objects.filter(user=user).update(is_superuser_from_groups=False)
    audit.record("user.update", user.username, by=by, before=before, after=flags)


@transactional
def create_reset_link(username: str, *, by: str = "", now: datetime) -> str:
    """Return its secret. It replaces the user's earlier link. On the server there is no `by`."""
    user = find(username)
    if identities.is_external(user):
        raise Conflict(f"{user.username} comes from single sign-on, and has no password here.")
    if not user.is_active:
        raise Conflict(f"{user.username} is deactivated. Activate the account first.")
    secret, issuer = secrets.token_urlsafe(32), find(by) if by else user
    link = {"digest": digest(secret), "issuer": issuer, "expires_at": now + RESET_LINK_LIFE}
    ResetLink.objects.update_or_create(link, user=user)
    audit.record("user.offer_reset", user.username, by=by, now=now)
    return secret


def find_reset_link(secret: str, now: datetime) -> ResetLink:
    # A link must not bring back a superuser who has since been shut out.
    is_backed = Q(issuer__is_superuser=True) | Q(issuer=F("user"))
    live = ResetLink.objects.filter(is_backed, expires_at__gt=now, issuer__is_active=True)
    if not (link := live.filter(digest=digest(secret)).select_related("user").first()):
        raise NotFound(
            "This link has expired, was used, or is older than a change to the account. "
            "Ask a superuser for a new one."
        )
    return link


def reset_password(secret: str, password: str, now: datetime) -> User:
    """Use the link up. The user's sessions, second factor and lock-out end."""
    link = find_reset_link(secret, now)
    give_password(link.user, password)
    _save_password(link, secret, now)
    return link.user


def give_password(user: User, password: str) -> None:
    """Without saving. It is slow on purpose, so call it outside a transaction."""
    if weakness := passwords.weakness(password, user):
        raise Invalid({"password": weakness})
    user.set_password(password)


@transactional
def _save_password(link: ResetLink, secret: str, now: datetime) -> None:
    list(ResetLink.objects.select_for_update().filter(pk=link.pk))
    find_reset_link(secret, now)
    link.user.save(update_fields=["password"])
    revocation.end_password_links(link.user)
    totp.turn_off(link.user)
    throttle.pardon(link.user.username)
    audit.record("user.reset_password", link.user.username, by=link.user.username, now=now)
