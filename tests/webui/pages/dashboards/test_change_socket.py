"""The socket that every page listens to, on a real web role."""

import json

import pytest
from django.conf import settings
from django.contrib.sessions.models import Session
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from tests.support.domain import define
from tests.support.waiting import wait_until
from tests.webui.pages.support import start_web
from tickwork.core.reports import change_token


def test_only_the_consoles_own_signed_in_pages_are_sent_changes(cluster, console, project):
    host = start_web(cluster, TICKWORK_REDIS_URL="")
    cookie = console.cookies[settings.SESSION_COOKIE_NAME]

    def listen(session=cookie.value, origin=f"http://{host}"):
        headers = {"Cookie": f"{cookie.key}={session}"}
        return connect(f"ws://{host}/pulse", origin=origin, additional_headers=headers, proxy=None)

    def handle_report(socket):
        return json.loads(socket.recv(timeout=30))["pulse"]

    for refused in ({"session": "unknown"}, {"origin": "http://127.0.0.1:1"}, {"origin": None}):
        with pytest.raises(InvalidStatus, match="403"):
            listen(**refused)

    with listen() as socket:
        handle_report(socket)
        define()
        wait_until(lambda: handle_report(socket) == change_token.take(project), "the new pulse")

        Session.objects.all().delete()
        with pytest.raises(ConnectionClosed) as closed:
            wait_until(lambda: not handle_report(socket), "the socket to close")
        assert closed.value.rcvd.code == 4401
