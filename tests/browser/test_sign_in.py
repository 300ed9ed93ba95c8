"""Each way of signing in, under the content security policy."""

import os
import subprocess
import time

import pyotp
import pytest
from playwright.sync_api import expect

from tests.browser.conftest import PATIENCE
from tests.browser.steps import PASSWORD, USERNAME, check_page, press
from tests.support import migrated, plain_http
from tests.support.cluster import Role, tickwork
from tests.support.oidc import Provider
from tests.support.servers import free_port
from tests.support.up import plain_env
from tests.support.waiting import wait_until


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A web role with a provider: its address, the provider and an admin link."""
    folder, bind = tmp_path_factory.mktemp("sso"), f"127.0.0.1:{free_port()}"
    url = f"http://{bind}"
    with Provider(folder, url) as provider:
        env = plain_env(
            folder,
            PYTHONPATH=os.environ.get("PYTHONPATH", ""),
            TICKWORK_PUBLIC_URL=url,
            TICKWORK_OIDC_ROLES="devs=default:editor",
            **provider.settings,
        )
        migrated.copy_sqlite(folder / "home")
        web = Role(tickwork("web", f"--bind={bind}", "--workers=1"), env, folder / "web.log")
        try:
            link = subprocess.check_output(tickwork("admin-link"), env=env, text=True).strip()
            wait_until(lambda: plain_http.answers(f"{url}/healthz"), "the web role", 120)
            yield url, provider, link
        finally:
            web.process.terminate()
            web.wait()
    assert "Traceback" not in web.output, web.output


@pytest.fixture
def tab(browser, site, complaints):
    with browser.new_context(base_url=site[0]) as context:
        context.set_default_timeout(PATIENCE)
        # Chromium also calls the status of a refusal an error.
        context.on("console", lambda said: "Policy" in said.text and complaints.append(said.text))
        yield context.new_page()


def follow(tab, name):
    tab.get_by_role("link", name=name).click()


def check_page_named(tab, heading):
    expect(tab.get_by_role("heading", level=1)).to_have_text(heading)
    tab.wait_for_load_state()
    check_page(tab)


def test_single_sign_on_refuses_a_stranger_and_admits_a_member(tab, site):
    _, provider, _ = site
    provider.know("u-1", preferred_username="grace", groups=["chess"])
    tab.goto("/runs")
    check_page_named(tab, "Sign in")
    follow(tab, "Use single sign-on")
    tab.get_by_label("Subject").fill("u-1")
    press(tab, "Continue")
    check_page_named(tab, "You have no access yet")

    provider.know("u-1", preferred_username="grace", groups=["devs"])
    tab.goto("/runs")
    follow(tab, "Use single sign-on")

    tab.wait_for_url("/runs")
    tab.goto("/account")
    expect(tab.get_by_text("default: editor, from your groups")).to_be_visible()


def test_an_admin_turns_on_two_step_sign_in_and_uses_it(tab, site):
    def give_password(button):
        tab.get_by_label("User name").fill(USERNAME)
        tab.get_by_label("Password").fill(PASSWORD)
        press(tab, button)

    tab.goto(site[2])
    give_password("Save and sign in")
    tab.wait_for_url("/tasks")
    tab.goto("/account")
    check_page_named(tab, "Your account")
    follow(tab, "Set up")
    check_page_named(tab, "Set up two-step sign-in")
    app = pyotp.TOTP(tab.locator("#key").inner_text())
    tab.get_by_label("Password").fill(PASSWORD)
    # The next period's code, which stays good for at least a minute.
    tab.get_by_label("Code", exact=True).fill(app.at(int(time.time()) + 30))
    press(tab, "Turn on")
    check_page_named(tab, "Save your recovery codes")
    recovery_code = tab.locator("#recovery-codes").inner_text().split()[0]
    follow(tab, "I have saved them")
    press(tab, "Sign out")

    give_password("Sign in")
    check_page_named(tab, "Enter your code")
    tab.get_by_label("Code").fill(recovery_code)
    press(tab, "Sign in")

    expect(tab.get_by_role("button", name="Sign out")).to_be_visible()
