"""An installation under a path, behind the shipped nginx files."""

import shlex
import ssl
import subprocess
import sys
from contextlib import ExitStack, closing
from types import SimpleNamespace

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright

from tests.browser.conftest import PATIENCE, chromium
from tests.browser.steps import PASSWORD, USERNAME, await_line, await_state, follow, press, write
from tests.deploy import nginx
from tests.support.cluster import tickwork
from tests.support.oidc import Provider
from tests.support.receivers import Receiver
from tests.support.servers import HOST, free_port
from tests.support.up import Up
from tests.support.waiting import wait_until
from tests.trigger.agent.support import Machine
from tickwork.core.cluster import shards

pytestmark = pytest.mark.timeout(400)

P = "/projects/default"
UNDER_THE_PATH = {"    location / {": "    location /tickwork/ {"}


@pytest.fixture
def site(tmp_path):
    port, certificate = free_port(), nginx.make_certificate(tmp_path)
    url, trust = f"https://{HOST}:{port}/tickwork", ssl.create_default_context(cafile=certificate)
    with ExitStack() as exits:
        provider = exits.enter_context(Provider(tmp_path, url))
        settings = provider.settings | {
            "TICKWORK_PUBLIC_URL": f"{url}/",
            "TICKWORK_OIDC_ROLES": "devs=default:editor",
            "TICKWORK_ALERT_NETWORKS": f"{HOST}/32",
        }
        up = exits.enter_context(Up(tmp_path, settings=settings))
        files = {
            "upstream.conf": {f"127.0.0.1:800{node} ": f"{up.bind} " for node in (1, 2)},
            "tickwork.conf": nginx.on_ports(tmp_path, free_port(), port) | UNDER_THE_PATH,
        }
        exits.callback(nginx.start(tmp_path, files).kill)
        headers = {"Authorization": f"Bearer {up.token}"}
        wait_until(lambda: nginx.answers(url, verify=trust), "nginx to answer", timeout=60)
        api = httpx.Client(base_url=f"{url}/api/v1", headers=headers, verify=trust, timeout=60)
        exits.enter_context(closing(api))
        yield SimpleNamespace(url=url, up=up, api=api, provider=provider, certificate=certificate)


@pytest.fixture
def page(site):
    """Its browser has the cookies of another installation, at the top of the host."""
    expect.set_options(timeout=PATIENCE)
    strays, origin = [], site.url.removesuffix("/tickwork")
    others = ("tickwork_session", "csrftoken", "messages", "tickwork_zone")

    def check(request):
        url = request.url.replace("wss:", "https:")
        if url.startswith(origin) and not url.startswith(site.url):
            strays.append(url)

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium())
        context = browser.new_context(ignore_https_errors=True, timezone_id="Asia/Tokyo")
        context.set_default_timeout(PATIENCE)
        context.add_cookies([{"name": name, "value": "other", "url": origin} for name in others])
        context.on("request", check)
        context.on("response", lambda got: got.status == 404 and strays.append(got.url))
        context.on("weberror", lambda failure: strays.append(str(failure.error)))
        page = context.new_page()
        page.on("websocket", check)
        yield page
        at_the_top = {c["name"]: c["value"] for c in context.cookies(f"{origin}/")}
        assert at_the_top == dict.fromkeys(others, "other")
    assert strays == []


def ok(response):
    return response.raise_for_status().json()


def test_people_and_programs_use_it(site, page):
    url, api = site.url, site.api
    assert f"Tickwork is running at {url}\n" in site.up.role.output
    assert "Strict-Transport-Security" not in api.get("/nodes").headers
    assert nginx.answers(f"{site.up.url}/tickwork")
    for path in ("/runs", "/static/console/base.css"):
        assert httpx.get(site.up.url + path).headers["Location"] == url + path

    page.goto(site.up.await_admin_link())
    page.get_by_label("User name").fill(USERNAME)
    page.get_by_label("Password").fill(PASSWORD)
    press(page, "Save and sign in")
    page.goto(url)
    expect(page.locator("#zone-switch")).to_have_text("Asia/Tokyo")

    page.goto(f"{url}/tasks/new")
    page.get_by_label("Name", exact=True).fill("typed")
    page.get_by_role("radio", name="Workflow").check()
    page.get_by_role("radio", name="Text").check()
    write(page, "- name: drawn\n  command: echo typed")
    expect(page.locator("main").get_by_role("button", name="drawn").first).to_be_attached()
    page.get_by_role("radio", name="On request").check()
    press(page, "Create task")
    page.wait_for_url(f"{url}/tasks/typed")
    expect(page.locator(".toast")).to_be_visible()

    page.goto(f"{url}/nodes")
    follow(page, "Add a machine")
    page.get_by_label("Name").fill("far")
    press(page, "Show the line")
    line = page.get_by_label("Run this on the machine").input_value()
    fetch, start = map(shlex.split, line.split(" && "))
    with Machine(api.get(fetch[-1]).content, sys.executable) as far, Receiver() as receiver:
        far.start(*start[2:], f"--ca-file={site.certificate}")
        expect(page.get_by_role("heading", name="far has joined")).to_be_visible()
        ok(api.put(f"{P}/channels/ops", json={"url": receiver.url, "events": ["failed"]}))
        ok(api.put(f"{P}/secrets/HOOK", json={"value": "a secret of the webhook"}))
        waits = f"echo begun; until [ -e {far.folder}/end ]; do sleep 0.1; done; echo over; exit 1"
        hook = [{"webhook": {"secret": "HOOK"}}]
        ok(api.put(f"{P}/tasks/hooked", json={"command": waits, "node": "far", "on": hook}))
        page.goto(f"{url}/tasks/hooked")
        address = page.locator("code", has_text="/hooks/").first.inner_text()
        proof = {"Authorization": "Bearer a secret of the webhook"}
        run = ok(api.post(address, headers=proof))["run"]
        page.goto(f"{url}/runs/{run}")
        await_line(page, "begun")
        (far.folder / "end").touch()
        await_line(page, "over")
        await_state(page, "Failed")
        [message] = wait_until(lambda: receiver.messages, "the alert")
        assert message["url"] == f"{url}/runs/{run}"

    ping = ok(api.put(f"{P}/tasks/watched", json={"cron": "@yearly", "ping": {}}))["ping_url"]
    assert (ping.startswith(f"{url}/ping/"), api.get(ping).text) == (True, "OK")
    remote = {"TICKWORK_URL": f"{url}/", "TICKWORK_TOKEN": site.up.token}
    env = site.up.env | remote | {"SSL_CERT_FILE": str(site.certificate)}
    assert b"typed\n" in subprocess.check_output(tickwork("run", "typed", "--wait"), env=env)

    press(page, "Sign out")
    site.provider.know("u-1", preferred_username="grace", groups=["devs"])
    page.goto(f"{url}/runs")
    follow(page, "Use single sign-on")
    page.get_by_label("Subject").fill("u-1")
    press(page, "Continue")
    page.wait_for_url(f"{url}/runs")


def test_the_proxy_of_shards_routes_by_what_is_below_the_path(tmp_path):
    port, certificate = free_port(), nginx.make_certificate(tmp_path)
    url, trust = f"https://{HOST}:{port}/tickwork", ssl.create_default_context(cafile=certificate)
    changes = nginx.on_ports(tmp_path, free_port(), port) | {"default /;": "default /tickwork/;"}
    with Receiver() as zero, Receiver() as one, ExitStack() as exits:
        for number, shard in enumerate((zero, one)):
            changes |= {f":80{number}{node} ": f":{shard.port} " for node in (1, 2)}
        exits.callback(nginx.start(tmp_path, {"shards.conf": changes | UNDER_THE_PATH}).kill)
        wait_until(lambda: nginx.answers(url, verify=trust), "nginx to answer", timeout=60)
        paths = ["/api/v1/projects/billing", f"/runs/{shards.BLOCK + 1}", "/hooks/billing/a"]
        cookies = [httpx.get(url + path, verify=trust).headers.get("Set-Cookie") for path in paths]
        httpx.get(f"{url}/projects/shop/tasks", verify=trust)
    assert [seen.path for seen in one.requests] == [f"/tickwork{path}" for path in paths]
    assert cookies[:2] == [None, "tickwork_shard=1; Path=/tickwork/; Secure; SameSite=Lax"]
