"""The audit log's entries for signing in and out. These receive Django's signals."""

from collections.abc import Mapping
from datetime import timedelta

from django.contrib.auth.models import User

from tickwork.core.audit import audit
from tickwork.core.db.clock import database_now
from tickwork.core.models import AuditEntry

# For one user from one address. Anyone can fail to sign in, and must not fill the disk that way.
MOST_FAILURES, FAILURES_WITHIN = 10, timedelta(minutes=1)


def signed_in(user: User, **_: object) -> None:
    audit.record("login.succeed", user.username, by=user.username)


def signed_out(user: User | None, **_: object) -> None:
    if user:
        audit.record("login.end", user.username, by=user.username)


def refused(credentials: Mapping[str, str], **_: object) -> None:
    # What names no user may be a password that was typed into the wrong box.
    user = User.objects.filter(username=credentials.get("username", "")).first()
    subject, now = user.username if user else "(unknown user)", database_now()
    lately = AuditEntry.objects.filter(
        project=None,
        at__gt=now - FAILURES_WITHIN,
        action="login.fail",
        subject=subject,
        address=audit.origin().address,
    ).count()
    if lately < MOST_FAILURES:
        is_last = lately + 1 == MOST_FAILURES
        note = {"note": "More failures within this minute are not recorded."} if is_last else {}
        audit.record("login.fail", subject, now=now, after=note)
