"""The shipped nginx files, with TLS, between Chromium and two web nodes."""

import hashlib
import os
import signal
import ssl
import subprocess
from contextlib import closing
from types import SimpleNamespace

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright

from tests.browser.conftest import PATIENCE
from tests.browser.steps import PASSWORD, USERNAME, await_more_lines, counted_lines, press
from tests.deploy import nginx
from tests.deploy.nginx import answers
from tests.deploy.support import program
from tests.support.cluster import tickwork
from tests.support.servers import HOST, free_port
from tests.support.waiting import wait_until
from tickwork.core.definitions import scripts
from tickwork.core.models import AuditEntry

COUNTER = "n=0; while true; do n=$((n + 1)); echo $n; sleep 0.1; done"
CLIENT = "127.0.0.5"


def start_nginx(cluster, folder, plain, secure, binds):
    certificate = nginx.make_certificate(folder)
    nodes = dict(zip(["127.0.0.1:8001", "127.0.0.1:8002"], binds, strict=True))
    files = {"upstream.conf": nodes, "tickwork.conf": nginx.on_ports(folder, plain, secure)}
    cluster.roles.append(nginx.start(folder, files))
    return ssl.create_default_context(cafile=certificate)


@pytest.fixture
def site(cluster, tmp_path):
    plain, secure, binds = free_port(), free_port(), [f"{HOST}:{free_port()}" for _ in range(2)]
    url = f"https://{HOST}:{secure}"
    cluster.settings = {"TICKWORK_PUBLIC_URL": url, "TICKWORK_TRUSTED_PROXIES": HOST}
    webs = {f"http://{b}": cluster.start("web", f"--bind={b}", "--workers=1") for b in binds}
    trust = start_nginx(cluster, tmp_path, plain, secure, binds)

    def ask(*words):
        env = os.environ | cluster.settings
        return subprocess.check_output(tickwork(*words), env=env, text=True).strip()

    api = httpx.Client(
        base_url=f"{url}/api/v1/projects/default",
        headers={"Authorization": f"Bearer {ask('token', 'create', 'check', '--superuser')}"},
        transport=httpx.HTTPTransport(verify=trust, local_address=CLIENT),
        timeout=120,
    )
    try:
        wait_until(lambda: all(map(answers, webs)) and answers(url, verify=trust), "the site", 120)
        with closing(api):
            yield SimpleNamespace(url=url, plain=plain, webs=webs, api=api, ask=ask)
    finally:
        for web in webs.values():
            web.send(signal.SIGTERM)
            web.wait()


def test_the_api_takes_the_largest_script_and_knows_the_clients_address(site):
    moved = httpx.get(f"http://{HOST}:{site.plain}/runs?task=a")
    assert (moved.status_code, moved.headers["Location"]) == (308, f"https://{HOST}/runs?task=a")

    largest = os.urandom(scripts.MAX_BYTES)
    site.api.put("/scripts/large.jar", content=largest).raise_for_status()
    back = site.api.get("/scripts/large.jar").content
    assert hashlib.sha256(back).digest() == hashlib.sha256(largest).digest()
    refusal = site.api.put("/scripts/large.jar", content=largest + b"!")
    assert (refusal.status_code, scripts.TOO_LARGE in refusal.text) == (413, True)

    hearsay = {"X-Forwarded-For": "192.0.2.1"}
    site.api.put("/tasks/a", json={"command": "true"}, headers=hearsay).raise_for_status()
    assert AuditEntry.objects.latest("pk").address == CLIENT


def test_a_browser_signs_in_uploads_and_follows_a_log_past_each_nodes_stop(site, cluster, tmp_path):
    cluster.trigger()
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"))
        context = browser.new_context(base_url=site.url, ignore_https_errors=True)
        context.set_default_timeout(PATIENCE)
        page, sockets = context.new_page(), []
        page.on("websocket", lambda socket: socket.on("framereceived", lambda _: heard(socket)))

        def heard(socket):
            sockets.append(socket.url)

        for address, button in ((site.ask("admin-link"), "Save and sign in"), ("/", "Sign in")):
            context.clear_cookies()
            page.goto(address)
            page.get_by_label("User name").fill(USERNAME)
            page.get_by_label("Password").fill(PASSWORD)
            press(page, button)
            expect(page.get_by_role("button", name="Sign out")).to_be_visible()
        assert {c["name"]: c["secure"] for c in context.cookies()}["tickwork_session"]

        (large := tmp_path / "large.jar").write_bytes(b"PK\3\4" + os.urandom(50 * 1024**2))
        page.goto("/tasks/new")
        page.get_by_label("Name", exact=True).fill("large")
        page.get_by_label("Script file").set_input_files(large)
        page.get_by_role("radio", name="On request").check()
        press(page, "Create task")
        page.wait_for_url("/tasks/large")
        assert len(site.api.get("/scripts/large.jar").content) == large.stat().st_size

        site.api.put("/tasks/counter", json={"command": COUNTER}).raise_for_status()
        page.goto(f"/runs/{site.api.post('/tasks/counter/runs').json()['id']}")
        await_more_lines(page, 5)
        for url, web in site.webs.items():  # One of them has the socket.
            web.send(signal.SIGTERM)
            web.wait()
            sockets.clear()
            await_more_lines(page, 20)
            assert any(address.startswith("wss://") for address in sockets)
            assert {site.api.post("/tasks/counter/pause").status_code for _ in range(4)} == {200}
            web.start()
            wait_until(lambda url=url: answers(url), "the web node", 120)
        assert len(counted_lines(page)) > 40
