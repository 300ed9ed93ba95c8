"""Who is signed in, and what Django's signals have said about it."""

from contextlib import contextmanager

from django.contrib import auth


def user_of(client):
    user = auth.get_user(client)
    return user if user.is_authenticated else None


@contextmanager
def heard_signals():
    words = {auth.user_logged_in: "in", auth.user_login_failed: "failed"}
    heard = []

    def hear(signal, request, user=None, credentials=None, **_):
        assert request.path
        heard.append((words[signal], user.username if user else credentials["username"]))

    for signal in words:
        signal.connect(hear)
    try:
        yield heard
    finally:
        for signal in words:
            signal.disconnect(hear)
