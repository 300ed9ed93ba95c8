"""Every socket with every role, on a real web role."""

import re
from contextlib import ExitStack

import pytest
from django.conf import settings
from django.contrib.auth.models import User
from websockets.exceptions import ConnectionClosed, InvalidStatus

from settings.asgi import SOCKETS
from tests.support.domain import PaperNode, request_run
from tests.support.teams import console_as, make_project
from tests.support.waiting import wait_until
from tickwork.core.accounts import members, users
from tickwork.core.accounts.actors import Actor, Rank
from tickwork.core.db.clock import database_now
from tickwork.core.definitions import tasks
from tickwork.core.models import ProjectRole
from webui import policy


@pytest.fixture
def blue(project):
    return make_project("blue")


@pytest.fixture
def paths(blue):
    """Each socket's path within a project, by its name."""
    task, _ = tasks.save(blue, {"name": "job", "command": "true"}, by="ada", now=database_now())
    given = {"run_id": request_run(task).pk, "number": 1}
    PaperNode().claim()
    return {
        route.name: re.sub(r"<\w+:(\w+)>", lambda part: str(given[part[1]]), str(route.pattern))
        for route in SOCKETS
    }


def session_of(project, role):
    cookie = console_as(project, role).cookies[settings.SESSION_COOKIE_NAME]
    return {"Cookie": f"{cookie.key}={cookie.value}"}


def opens(web, path, session):
    try:
        with web.connect(path, session):
            return True
    except InvalidStatus as refusal:
        return refusal.response.status_code != 403


def test_each_socket_lets_in_exactly_the_roles_of_its_rule(web, blue, paths):
    for role in ProjectRole.values:
        session = session_of(blue, role)
        for name, path in paths.items():
            is_due = Rank[role.upper()] >= policy.PAGES[name]

            assert opens(web, f"/projects/blue/{path}", session) == is_due, (role, name)


def test_no_socket_opens_to_another_project(web, paths):
    session = session_of(make_project("green"), "admin")

    assert opens(web, "/projects/green/pulse", session)
    assert not opens(web, f"/projects/green/{paths['log_socket']}", session)
    for path in paths.values():
        assert not opens(web, f"/projects/blue/{path}", session)
        assert not opens(web, f"/{path}", session)


def test_removal_and_deactivation_close_open_sockets(web, blue, paths):
    root = Actor.of_user(User.objects.create_superuser("root"))
    sessions = [session_of(blue, role) for role in ("viewer", "operator", "editor")]
    with ExitStack() as stack:
        removed, deactivated, kept = (
            {
                name: stack.enter_context(web.connect(f"/projects/blue/{path}", session))
                for name, path in paths.items()
            }
            for session in sessions
        )

        members.remove(blue, "blue-viewer", by=root, revoke_tokens=False)
        users.change("blue-operator", {"is_active": False}, by="root")

        for socket in (*removed.values(), *deactivated.values()):
            with pytest.raises(ConnectionClosed) as closed:
                wait_until(lambda socket=socket: not socket.recv(60), "the socket to close")
            assert closed.value.rcvd.code == 4401
        kept["log_socket"].send("{}")
        assert all(socket.recv(60) for socket in kept.values())
