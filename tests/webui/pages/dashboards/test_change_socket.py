"""The socket that every page listens to, on a real web role."""

import json
from datetime import timedelta
from functools import partial

import pytest
from django.conf import settings
from django.contrib.auth.models import User
from django.contrib.sessions.models import Session
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from tests.support.domain import PaperNode, define, request_run
from tests.support.waiting import wait_until
from tests.webui.pages.support import start_web
from tickwork.core.db.clock import database_now
from tickwork.core.models import Member
from tickwork.core.reports import change_token


def test_only_the_consoles_own_signed_in_pages_are_sent_changes(cluster, console, project):
    host = start_web(cluster, TICKWORK_REDIS_URL="")
    cookie = console.cookies[settings.SESSION_COOKIE_NAME]

    def listen(session=cookie.value, origin=f"http://{host}", query=""):
        headers = {"Cookie": f"{cookie.key}={session}"}
        return connect(
            f"ws://{host}/pulse{query}", origin=origin, additional_headers=headers, proxy=None
        )

    def pulse(socket):
        return json.loads(socket.recv(timeout=30))["pulse"].split()

    def handle_report(socket):
        return pulse(socket)[0]

    for refused in ({"session": "unknown"}, {"origin": "http://127.0.0.1:1"}, {"origin": None}):
        with pytest.raises(InvalidStatus, match="403"):
            listen(**refused)

    with listen() as socket:
        handle_report(socket)
        task = define()
        wait_until(lambda: handle_report(socket) == change_token.take(project).text, "a new pulse")
        run = request_run(task)
        PaperNode(now=database_now() + timedelta(hours=1)).claim()
        with listen(query=f"?run={run.pk}") as of_run, listen(query="?run=x") as of_none:
            take = partial(change_token.take, project)
            wait_until(lambda: handle_report(of_run) == take().of_run(run.pk), "the run's pulse")
            wait_until(lambda: handle_report(of_none) == take().text, "the project's pulse")

        Member.objects.create(project=project, user=User.objects.get(), role="viewer")
        User.objects.update(is_superuser=False)
        wait_until(lambda: pulse(socket)[1] == "VIEWER", "a pulse for the new role")

        Session.objects.all().delete()
        with pytest.raises(ConnectionClosed) as closed:
            wait_until(lambda: not handle_report(socket), "the socket to close")
        assert closed.value.rcvd.code == 4401
