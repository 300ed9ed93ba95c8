"""Two installations behind the shipped shards.conf, and a project that moves between them."""

import json
import re
import ssl
import subprocess
from contextlib import ExitStack, closing
from types import SimpleNamespace

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright

from tests.browser.conftest import PATIENCE, chromium
from tests.browser.steps import PASSWORD, USERNAME, await_line, await_state, press
from tests.deploy import nginx
from tests.deploy.support import DEPLOY
from tests.support.cluster import tickwork
from tests.support.servers import HOST, free_port
from tests.support.up import Up
from tests.support.waiting import wait_until
from tickwork.core.cluster import shards

pytestmark = pytest.mark.timeout(400)

LINES = 5000


@pytest.fixture
def site(tmp_path):
    port, certificate = free_port(), nginx.make_certificate(tmp_path)
    url, trust = f"https://{HOST}:{port}", ssl.create_default_context(cafile=certificate)
    shared = {"TICKWORK_PUBLIC_URL": url, "SSL_CERT_FILE": str(certificate)}
    with ExitStack() as exits:
        ups = []
        for number in "01":
            (folder := tmp_path / number).mkdir()
            ups.append(
                exits.enter_context(Up(folder, settings=shared | {"TICKWORK_SHARD": number}))
            )
        changes = nginx.on_ports(tmp_path, free_port(), port)
        for number, up in enumerate(ups):
            changes |= {f"127.0.0.1:80{number}{node} ": f"{up.bind} " for node in (1, 2)}
        exits.callback(nginx.start(tmp_path, {"shards.conf": changes}).kill)
        for up in ups:
            up.await_admin_link()
        wait_until(lambda: nginx.answers(url, verify=trust), "nginx to answer", timeout=60)

        def api(token, base=url):
            headers = {"Authorization": f"Bearer {token}"}
            client = httpx.Client(base_url=f"{base}/api/v1", headers=headers, verify=trust)
            client.timeout, client.token = 60, token
            return exits.enter_context(closing(client))

        yield SimpleNamespace(url=url, ups=ups, api=api, folder=tmp_path)


def ok(response):
    assert response.is_success, response.text
    return response.json()


def create_project(site, number, name):
    """Through the proxy, which must pick the shard that knows this superuser."""
    superuser = site.api(site.ups[number].token)
    ok(superuser.put(f"/projects/{name}"))
    made = ok(superuser.post(f"/projects/{name}/tokens", json={"name": "ci", "role": "editor"}))
    api = site.api(made["token"])
    ok(api.put(f"/projects/{name}/tasks/job", json={"command": f"seq {LINES}; echo {name}"}))
    return api, await_success(api, ok(api.post(f"/projects/{name}/tasks/job/runs")))


def await_success(api, run):
    def is_done():
        now = ok(api.get(f"/runs/{run['id']}"))
        return now["state"] == "succeeded" and now["log_complete"]

    wait_until(is_done, f"run {run['id']} to succeed", timeout=60)
    return run["id"]


def log_of(name):
    return "".join(f"{line}\n" for line in [*range(1, LINES + 1), name])


def succeed(up, *arguments):
    done = up.command(*arguments)
    assert done.returncode == 0, done.stderr
    return done.stdout


def move(site, name, source, target):
    file = str(site.folder / f"{name}.gz")
    succeed(source, "move", "export", name, file)
    receipt = re.search(rf"move finish {name} (\S+)", succeed(target, "move", "import", file))[1]
    said = succeed(source, "move", "finish", name, receipt, "--to", site.url)
    succeed(target, "move", "start", name, re.search(rf"move start {name} (\S+)", said)[1])


def test_two_shards_share_an_address_and_a_project_moves_between_them(site):
    zero, one = site.ups
    shop, shops_run = create_project(site, 0, "shop")
    billing, old = create_project(site, 1, "billing")
    assert (shops_run, old) == (1, 1_000_000_000_001)
    assert ok(shop.get("/nodes"))["items"]
    assert [billing.get(f"/nodes{query}").status_code for query in ("", "?shard=1")] == [401, 200]

    for run_id in (7, 10**12 - 1, 42 * shards.BLOCK + 7, 3 * shards.ERA + shards.BLOCK, 2**53 - 1):
        chosen = shop.get(f"{site.url}/runs/{run_id}").cookies["tickwork_shard"]
        assert int(chosen) == shards.of(run_id)

    move(site, "billing", one, zero)

    forwards = json.loads(succeed(one, "forwards", "--json"))
    assert forwards == [{"project": "billing", "shard": 0, "url": site.url}]
    # The proxy's list still says shard 1.
    reruns = []
    for api in (billing, site.api(billing.token, one.url)):
        assert api.get(f"/runs/{old}/log").text == log_of("billing")
        reruns.insert(0, await_success(api, ok(api.post(f"/runs/{old}/rerun"))))
        assert [run["id"] for run in ok(api.get("/projects/billing/runs"))["items"]] == [
            *reruns,
            old,
        ]
    assert reruns == [shards.ERA + 2, shards.ERA + 1]
    assert (shop.get(f"/runs/{old}").status_code, shop.get("/runs/1").status_code) == (404, 200)

    env = one.env | {"TICKWORK_URL": one.url, "TICKWORK_TOKEN": billing.token}
    command = tickwork("run", "job", "--wait")
    assert subprocess.check_output(command, env=env, text=True) == log_of("billing")

    browse(site, old)


def browse(site, moved_run):
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium())
        context = browser.new_context(base_url=site.url, ignore_https_errors=True)
        context.set_default_timeout(PATIENCE)
        page = context.new_page()

        def sign_in(button):
            page.get_by_label("User name").fill(USERNAME)
            page.get_by_label("Password").fill(PASSWORD)
            press(page, button)
            expect(page.get_by_role("button", name="Sign out")).to_be_visible()

        for number, up in enumerate(site.ups):
            page.goto(f"{up.await_admin_link()}?shard={number}")
            sign_in("Save and sign in")
        context.clear_cookies(name="tickwork_session")

        page.goto(f"/runs/{moved_run}")
        sign_in("Sign in")
        await_line(page, "billing")  # By the log's socket.
        assert {"tickwork_session", "tickwork_session_1"} < {c["name"] for c in context.cookies()}
        press(page, "Rerun")
        page.wait_for_url(f"/projects/billing/runs/{shards.ERA + 4}*")
        await_state(page, "Succeeded")
        await_line(page, "billing")


def test_the_proxy_of_shards_keeps_every_setting_of_the_plain_one():
    plain, sharded = (
        {line.strip() for line in (DEPLOY / "nginx" / name).read_text().splitlines()[1:]}
        for name in ("tickwork.conf", "shards.conf")
    )
    assert plain - sharded == {"proxy_pass http://tickwork;"}
