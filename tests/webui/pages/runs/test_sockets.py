"""The live log's socket, on a real web role."""

import json
import os

import pytest
from django.conf import settings
from django.contrib.auth.models import User
from django.contrib.sessions.models import Session
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from tests.support.domain import PaperNode, define
from tests.webui.pages.support import start, start_web, write_log


@pytest.fixture
def node(project):
    return PaperNode()


@pytest.fixture
def attempt(node):
    return start(define(), node)[1]


def serve(cluster, console, attempt, **env):
    """Start a web role, and return a function that opens a socket on it."""
    host = start_web(cluster, **env)
    cookie = console.cookies[settings.SESSION_COOKIE_NAME]

    def open_socket(number=1):
        url = f"ws://{host}/runs/{attempt.run_id}/attempts/{number}/log"
        headers = {"Cookie": f"{cookie.key}={cookie.value}"}
        return connect(url, origin=f"http://{host}", additional_headers=headers, proxy=None)

    return open_socket


def ask(socket, after):
    socket.send(json.dumps({"after": [after + 1, 0]}))
    return json.loads(socket.recv(timeout=30))


def texts(answer):
    return [fragment["text"] for fragment in answer["fragments"]]


def close_code(socket, message="{}"):
    socket.send(message)
    with pytest.raises(ConnectionClosed) as closed:
        socket.recv(timeout=30)
    return closed.value.rcvd.code


def test_a_new_socket_goes_on_where_the_last_ended(cluster, console, node, attempt):
    open_socket = serve(cluster, console, attempt)
    write_log(attempt, "one\n", "two\n")
    with open_socket() as socket:
        assert texts(ask(socket, 0)) == ["one\n", "two\n"]
        socket.send('{"after": [3, 0]}')  # Its answer will find nobody there.
    write_log(attempt, "three\n", first=3)
    node.finish(attempt, log_chunks=3)

    with open_socket() as socket:
        answer = ask(socket, 2)

    assert (texts(answer), answer["state"]) == (["three\n"], "complete")


def test_each_follower_gets_every_line_at_its_own_pace_until_its_session_ends(
    cluster, console, attempt
):
    open_socket = serve(cluster, console, attempt)
    with open_socket() as quick, open_socket() as slow:
        write_log(attempt, "0\n")
        assert texts(ask(quick, 0)) == texts(ask(slow, 0)) == ["0\n"]
        for seq in (2, 12, 22):
            quick.send(json.dumps({"after": [seq, 0]}))
            write_log(
                attempt, *(chunks := [f"{n}\nmore\n" for n in range(seq, seq + 10)]), first=seq
            )
            assert "".join(texts(json.loads(quick.recv(timeout=30)))) == "".join(chunks)
        assert "".join(texts(ask(slow, 1))) == "".join(f"{n}\nmore\n" for n in range(2, 32))

        quick.send('{"after": [32, 0]}')
        Session.objects.all().delete()
        write_log(attempt, "not for them\n", first=32)
        with pytest.raises(ConnectionClosed):
            quick.recv(timeout=30)


def test_a_new_question_replaces_one_that_waits(cluster, console, attempt):
    open_socket = serve(cluster, console, attempt)
    write_log(attempt, "one\ntwo\nthree\n", thread="loader")
    with open_socket() as socket:
        socket.send('{"id": 1, "after": [2, 0]}')
        socket.send('{"id": 2, "line": 2, "text": "E"}')
        answer = json.loads(socket.recv(timeout=30))

    assert (answer["id"], answer["lines"], texts(answer)) == (2, 3, ["three\n"])
    assert answer["threads"] == ["loader"]


def test_a_socket_is_closed_for_a_bad_request_or_an_ended_session(cluster, console, attempt):
    open_socket = serve(cluster, console, attempt)
    write_log(attempt, "one\n")
    for message in ("", "[]", '{"after": [0, 0]}', '{"line": "1"}', '{"text": "\\ud800"}', b"\0"):
        with open_socket() as socket:
            assert close_code(socket, message) == 4400
    with open_socket(number=2) as socket:
        assert close_code(socket) == 4404

    with open_socket() as first, open_socket() as second:
        assert texts(ask(first, 0)) == texts(ask(second, 0)) == ["one\n"]
        User.objects.update(is_superuser=False)
        assert close_code(first) == 4401
        User.objects.update(is_superuser=True)
        Session.objects.all().delete()
        assert close_code(second) == 4401


@pytest.mark.mysql
def test_a_socket_outlasts_a_database_outage(cluster, console, attempt):
    proxy = cluster.proxy(os.environ["TICKWORK_DATABASE_URL"])
    open_socket = serve(cluster, console, attempt, TICKWORK_DATABASE_URL=proxy.url)
    write_log(attempt, "one\n", "two\n")
    with open_socket() as socket:
        proxy.cut()
        assert ask(socket, 1)["state"] == "outage"
        proxy.heal()
        assert texts(ask(socket, 1)) == ["two\n"]
