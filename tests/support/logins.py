"""Who is signed in, and what Django's signals and the audit log say about it."""

from contextlib import contextmanager

from django.contrib import auth

from tickwork.core.models import AuditEntry


def user_of(client):
    user = auth.get_user(client)
    return user if user.is_authenticated else None


def audited(by):
    entries = AuditEntry.objects.filter(actor=by).exclude(action__startswith="login.")
    return list(entries.order_by("pk").values_list("action", flat=True))


@contextmanager
def heard_signals():
    words = {auth.user_logged_in: "in", auth.user_login_failed: "failed"}
    heard = []

    def handle_report(signal, request, user=None, credentials=None, **_):
        assert request.path
        heard.append((words[signal], user.username if user else credentials["username"]))

    for signal in words:
        signal.connect(handle_report)
    try:
        yield heard
    finally:
        for signal in words:
            signal.disconnect(handle_report)
