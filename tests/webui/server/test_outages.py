import secrets
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from django.db import connection
from websockets.exceptions import InvalidStatus

from tests.support.domain import define
from tests.support.proxy import Proxy
from tests.support.remote import PaperAgent
from tests.support.servers import HOST
from tests.support.waiting import wait_until
from tests.webui.api.support import fields_at_fault
from tests.webui.server.support import MIB, P, Web, answer_on, signed_in, with_token
from tickwork.common.errors import Outage
from tickwork.core.cluster import services
from tickwork.core.db.clock import database_now
from tickwork.core.models import Hold, Role, Run
from trigger.remote.gateway import RemoteGateway
from trigger.remote.server import Server
from webui.http.threads import MOST_AT_ONCE

pytestmark = pytest.mark.mysql


@pytest.fixture
def proxy(project, database_server):
    """The way to the database for a user who, unlike its administrator, obeys `read_only`."""
    user, password = f"web_{secrets.token_hex(4)}", secrets.token_hex(16)
    database_server.execute(
        f"CREATE USER {user}@'{HOST}' IDENTIFIED BY '{password}';"
        f"GRANT ALL ON tickwork.* TO {user}@'{HOST}'"
    )
    with Proxy(f"mysql://{user}:{password}@{HOST}:{database_server.port}/tickwork") as proxy:
        yield proxy


@pytest.fixture
def web(proxy, tmp_path):
    with Web(tmp_path, TICKWORK_DATABASE_URL=proxy.url) as web:
        web.http.headers.update(with_token() | signed_in())
        yield web
        assert "Traceback" not in web.output


def assert_unavailable(response, content_type):
    assert (response.status_code, response.headers["Retry-After"]) == (503, "5")
    assert response.headers["Content-Type"].startswith(content_type)


def await_a_new_heartbeat():
    now = database_now()
    wait_until(lambda: services.live(Role.WEB, now).filter(beat_at__gt=now).exists(), "a heartbeat")


@pytest.mark.parametrize("fault", [Proxy.cut, Proxy.black_hole])
def test_a_lost_database_gives_503_until_it_is_back(web, proxy, fault):
    fault(proxy)
    with ThreadPoolExecutor() as pool:
        upload = pool.submit(web.http.put, f"{P}/scripts/big.jar", content=bytes(3 * MIB))
        api, page, health = pool.map(web.http.get, [f"{P}/tasks", "/tasks", "/healthz"])

    fields_at_fault(api, 503)
    assert_unavailable(api, "application/problem+json")
    assert_unavailable(upload.result(), "application/problem+json")
    assert_unavailable(page, "text/html")
    assert_unavailable(health, "text/plain")
    assert web.http.get("/static/django_htmx/django-htmx.js").status_code == 200

    proxy.heal()

    for path in (f"{P}/tasks", "/tasks", "/healthz"):
        assert web.http.get(path).status_code == 200
    await_a_new_heartbeat()


def test_a_read_only_database_refuses_writes_with_503_and_still_answers_reads(web, database_server):
    define()
    agent, stranger = PaperAgent(web.url), RemoteGateway(Server(web.url), "not-replicated-yet")
    database_server.execute("SET GLOBAL read_only = 1")
    try:
        for call in (agent.beat, stranger.now):
            with pytest.raises(Outage, match="read-only"):
                call()
        assert_unavailable(web.http.post(f"{P}/tasks/job/runs"), "application/problem+json")
        assert_unavailable(web.http.post("/tasks/job/run"), "text/html")
        assert web.http.get(f"{P}/tasks/job").status_code == 200
        assert not Run.objects.exists()
    finally:
        database_server.execute("SET GLOBAL read_only = 0")

    assert web.http.post(f"{P}/tasks/job/runs").status_code == 201
    await_a_new_heartbeat()


def test_requests_that_pile_up_take_no_more_connections_even_if_their_clients_leave(
    web, database_server
):
    headers = with_token()

    def send_a_full_load(connections):
        requests = [web.begin("GET", "/api/v1/hold", headers) for _ in range(MOST_AT_ONCE)]
        return [connections.enter_context(request) for request in requests]

    def blocked():
        return sum(
            "metadata lock" in str(row) for row in database_server.execute("SHOW PROCESSLIST")
        )

    with ExitStack() as patient, connection.cursor() as cursor:
        cursor.execute(f"LOCK TABLES {Hold._meta.db_table} WRITE")
        try:
            with ExitStack() as impatient:
                send_a_full_load(impatient)
                wait_until(lambda: blocked() == MOST_AT_ONCE, "the first requests to block")
            waiting = send_a_full_load(patient)
            with pytest.raises(AssertionError, match="in vain"):
                wait_until(lambda: blocked() > MOST_AT_ONCE, "one too many", timeout=1)
        finally:
            cursor.execute("UNLOCK TABLES")

        assert {answer_on(each).status_code for each in waiting} == {200}


def test_a_socket_is_refused_during_an_outage(web, proxy):
    headers = signed_in()
    proxy.cut()

    with pytest.raises(InvalidStatus), web.connect("/runs/1/attempts/1/log", headers):
        pass

    web.await_line("Closed a WebSocket")


def test_a_web_node_stops_in_good_order_during_an_outage(web, proxy):
    proxy.cut()

    web.send(signal.SIGTERM)

    assert web.wait() == 0
