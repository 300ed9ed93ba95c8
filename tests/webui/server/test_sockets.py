import json

import pytest
from websockets.exceptions import InvalidStatus

from tests.support.domain import PaperNode, define, request_run
from tests.webui.api.support import ship
from tests.webui.server.support import signed_in, with_token


@pytest.fixture
def log_path(project):
    run = request_run(define())
    ship(*PaperNode().claim(), "hello\n")
    return f"/runs/{run.pk}/attempts/1/log"


def assert_denied(web, *arguments, **options):
    with pytest.raises(InvalidStatus, match="403"), web.connect(*arguments, **options):
        pass


def test_a_signed_in_user_reaches_the_consumer(web, log_path):
    with web.connect(log_path, signed_in()) as socket:
        socket.send('{"line": 1}')

        assert json.loads(socket.recv(60))["fragments"][0]["text"] == "hello\n"


def test_a_socket_needs_a_session(web, log_path):
    assert_denied(web, log_path, {})
    assert_denied(web, log_path, with_token())


@pytest.mark.parametrize("origin", [None, "null", "http://other.invalid", "http://127.0.0.1:1"])
def test_a_page_from_elsewhere_cannot_use_the_session(web, log_path, origin):
    assert_denied(web, log_path, signed_in(), origin=origin)


def test_an_unknown_host_name_is_denied(web, log_path):
    assert_denied(web, log_path, signed_in(), host="other.invalid", origin="http://other.invalid")


def test_an_unknown_path_is_denied(web):
    assert_denied(web, "/nothing", signed_in())
