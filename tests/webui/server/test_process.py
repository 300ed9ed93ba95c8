import select
import signal
import socket
import subprocess
import sys
from contextlib import closing
from http.client import HTTPConnection

import pytest
from django.contrib.auth.models import User

from tests.support.domain import define, request_run
from tests.support.servers import HOST
from tests.support.waiting import wait_until
from tests.webui.server.support import P, Web, answer_on, signed_in, with_token
from tickwork.core.db.clock import database_now
from tickwork.core.models import Role, Service


def listed(web):
    return Service.objects.filter(role=Role.WEB, name__endswith=f":{web.process.pid}")


def is_listening(web):
    with socket.socket() as probe:
        return probe.connect_ex((HOST, web.port)) == 0


def test_web_nodes_share_a_data_folder_and_each_signs_off(project, tmp_path):
    with Web(tmp_path, workers=2) as first, Web(tmp_path) as second:
        wait_until(lambda: listed(first).exists() and listed(second).exists(), "both heartbeats")
        workers = first.workers

        first.send(signal.SIGINT)

        assert first.wait() == 0
        assert not any(worker.is_running() for worker in workers)
        assert not listed(first).exists()
        assert second.is_healthy()
        assert listed(second).exists()


def test_a_client_that_polls_every_few_seconds_keeps_its_connection(project, tmp_path):
    with Web(tmp_path) as web, closing(HTTPConnection(HOST, web.port)) as client:
        client.request("GET", "/healthz")
        client.getresponse().read()

        has_hung_up, _, _ = select.select([client.sock], [], [], 3)

        assert not has_hung_up


def test_sigterm_waits_for_a_request_and_not_for_idle_connections(project, tmp_path):
    headers = {**with_token(), "Content-Length": 4, "Expect": "100-continue"}
    with (
        Web(tmp_path) as web,
        socket.create_connection((HOST, web.port)),
        web.connect("/pulse", signed_in()),
        web.begin("PUT", f"{P}/scripts/late.sh", headers) as upload,
    ):
        assert b"100 Continue" in upload.recv(100)

        web.send(signal.SIGTERM)
        wait_until(lambda: not is_listening(web), "the port to close")
        upload.sendall(b"true")

        assert answer_on(upload).status_code == 201
        assert web.wait() == 0
        # gunicorn would have logged a forced close, or the killing of the worker.
        assert [line.split()[1] for line in web.output.splitlines()] == ["INFO"]  # The upload.
        assert not listed(web).exists()


def test_a_killed_worker_is_replaced_and_a_killed_master_leaves_no_listener(project, tmp_path):
    with Web(tmp_path) as web:
        web.workers[0].kill()
        wait_until(web.is_healthy, "a new worker")
        now = database_now()
        wait_until(listed(web).filter(beat_at__gt=now).exists, "its heartbeat")

        web.kill()

        wait_until(lambda: not is_listening(web), "the port to close")


def test_behind_https_the_public_name_is_trusted_and_cookies_are_secure(project, tmp_path):
    User.objects.create_superuser("admin", password="a long passphrase")
    origin = "https://console.invalid"
    with Web(tmp_path, TICKWORK_PUBLIC_URL="https://Console.invalid:443") as web:
        assert web.http.get("/login").headers["Location"] == "https://Console.invalid:443/login"
        assert web.http.get("/healthz").status_code == 200
        assert web.http.get("/api/v1/nodes").status_code == 401
        web.http.headers["X-Forwarded-Proto"] = "https"
        form = web.http.get("/login", headers={"Host": "console.invalid"})
        assert form.headers["Strict-Transport-Security"].startswith("max-age=")
        csrf = form.cookies["csrftoken"]
        web.http.cookies.clear()

        def sign_in(origin):
            fields = {"username": "admin", "password": "a long passphrase"}
            headers = {"Origin": origin, "Cookie": f"csrftoken={csrf}", "X-CSRFToken": csrf}
            return web.http.post("/login", data=fields, headers=headers)

        assert sign_in("https://other.invalid").status_code == 403
        cookies = sign_in(origin).headers.get_list("Set-Cookie")
        assert {cookie.partition("=")[0] for cookie in cookies} >= {"csrftoken", "tickwork_session"}
        assert all("; Secure" in cookie for cookie in cookies)
        log = f"/runs/{request_run(define()).pk}/attempts/1/log"
        with web.connect(log, signed_in(), origin=origin) as opened:
            assert opened.response.status_code == 101


@pytest.mark.parametrize(("path", "status"), [("/login", 400), ("/healthz", 200)])
def test_only_the_health_check_answers_to_any_host_name(web, path, status):
    assert web.http.get(path, headers={"Host": "other.invalid"}).status_code == status


def test_static_files_need_no_collecting(web):
    response = web.http.get("/static/django_htmx/django-htmx.js")

    assert response.status_code == 200
    assert response.headers["Content-Type"].startswith("text/javascript")


@pytest.mark.parametrize("tail", ["%FF", "%00", "%ED%A0%80", "a%2Fb", "a%0D%0Ab", "x?a=%FF"])
def test_odd_bytes_in_a_path_are_not_found(web, tail):
    response = web.http.get(f"{P}/tasks/{tail}", headers=with_token())

    assert (response.status_code, response.json()["status"]) == (404, 404)


def test_other_roles_do_not_load_the_web_stack():
    program = "import django, sys; django.setup(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-P", "-c", program], text=True).split()

    assert "tickwork.core.models" in loaded
    assert not {"channels", "gunicorn", "ninja", "servestatic", "webui.server"} & set(loaded)
