"""The one-time link that creates or resets a superuser."""

import secrets
from datetime import timedelta

from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.db.models import QuerySet

from settings import environment
from tickwork.common.digests import digest
from tickwork.common.errors import Invalid, NotFound
from tickwork.core.accounts import passwords, revocation, throttle, totp
from tickwork.core.audit import audit
from tickwork.core.db.clock import database_now
from tickwork.core.db.database import transactional
from tickwork.core.models import AdminLink

ADMIN_LINK_PATH = "setup"
ADMIN_LINK_LIFE = timedelta(hours=24)
BY = "admin link"


def has_admin() -> bool:
    return User.objects.filter(is_superuser=True, is_active=True).exists()


@transactional
def create_admin_link() -> str:
    secret = secrets.token_urlsafe(32)
    AdminLink.objects.create(digest=digest(secret), expires_at=database_now() + ADMIN_LINK_LIFE)
    audit.record("admin_link.create")
    return f"{environment.console_url()}/{ADMIN_LINK_PATH}/{secret}"


def is_admin_link(secret: str) -> bool:
    return _live_link(secret).exists()


def redeem_admin_link(secret: str, *, username: str, password: str) -> User:
    """Make this user a superuser with this password and no TOTP, and use up every link."""
    candidate = User(username=User.normalize_username(username))
    candidate.set_password(password)  # Slow on purpose, so it stays outside the transaction.
    problems = {}
    try:
        candidate.clean_fields()
    except ValidationError as error:
        problems["username"] = " ".join(error.messages)
    if weakness := passwords.weakness(password, candidate):
        problems["password"] = weakness
    if problems:
        raise Invalid(problems)
    return _redeem(secret, candidate)


@transactional
def _redeem(secret: str, candidate: User) -> User:
    namesakes = User.objects.filter(username=candidate.username)
    if namesakes.filter(identity__isnull=False).exists():
        raise Invalid({"username": "That user comes from single sign-on. Choose another name."})
    used, _ = _live_link(secret).delete()
    if not used:
        raise NotFound("This link has expired or was used. Make one with: tickwork admin-link")
    # Each start of `up` prints a link, and the earlier ones may still lie in a log.
    revocation.end_admin_links()
    flags = {"is_superuser": True, "is_active": True}
    old = namesakes.values(*flags).first()
    user, _ = User.objects.get_or_create(username=candidate.username)
    with revocation.changing_access(user):
        user.password, user.is_superuser, user.is_active = candidate.password, True, True
        user.save()
    revocation.end_password_links(user)
    action = "user.reset_password" if old else "user.create"
    audit.record(action, user.username, by=BY, before=old, after=flags)
    totp.turn_off(user, by=BY)
    throttle.pardon(user.username)
    return user


def _live_link(secret: str) -> QuerySet[AdminLink]:
    return AdminLink.objects.filter(digest=digest(secret), expires_at__gt=database_now())
