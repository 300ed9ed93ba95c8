"""The passwords of local accounts."""

from datetime import datetime

from django.contrib.auth.models import User
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError

from tickwork.common.errors import Invalid
from tickwork.core.accounts import revocation, throttle
from tickwork.core.audit import audit
from tickwork.core.db.database import transactional


def weakness(password: str, user: User) -> str:
    """Why it will not do as a new password; empty if it will."""
    try:
        validate_password(password, user)
    except ValidationError as error:
        return " ".join(error.messages)
    return ""


def confirm(user: User, password: str, now: datetime) -> None:
    """A session alone must not be enough to change how its user signs in."""
    allowance = throttle.for_owner(user.username)
    if not throttle.guess([allowance], lambda: user.check_password(password), now):
        raise Invalid({"password": "That is not your password."})


def change(user: User, *, old: str, new: str, now: datetime) -> None:
    confirm(user, old, now)
    if problem := weakness(new, user):
        raise Invalid({"new_password": problem})
    user.set_password(new)  # Slow on purpose, so it stays outside the transaction.
    _save_change(user)


@transactional
def _save_change(user: User) -> None:
    user.save(update_fields=["password"])
    revocation.end_password_links(user)
    audit.record("password.change", user.username, by=user.username)


def end_sessions(user: User, password: str) -> None:
    """Store the password under a new salt. Django ends the sessions that began with the old one."""
    confirmed = user.password
    user.set_password(password)
    # A change from another session in the meantime must not be undone.
    User.objects.filter(pk=user.pk, password=confirmed).update(password=user.password)
    revocation.end_password_links(user)
