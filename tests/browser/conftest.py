"""A real `tickwork up`, embedded, and the system's Chromium to look at it."""

import os
import re
import shutil
import signal
from contextlib import suppress

import psutil
import pytest
from playwright.sync_api import expect, sync_playwright

from tests.browser.steps import PASSWORD, USERNAME
from tests.support.cluster import Role, tickwork
from tests.support.servers import free_port

PATIENCE = 30_000
BROWSERS = ("chromium", "chromium-browser", "google-chrome")


class Installation:
    def __init__(self, folder):
        self.url = f"http://127.0.0.1:{free_port()}"
        env = {name: text for name, text in os.environ.items() if not name.startswith("TICKWORK_")}
        env["TICKWORK_HOME"] = str(folder / "home")
        command = tickwork("up", f"--bind={self.url.removeprefix('http://')}", "--slots=8")
        self.up = Role(command, env, folder / "up.log")

    def await_admin_link(self):
        self.up.await_line("/setup/")
        return re.search(r"http\S+/setup/\S+", self.up.output)[0]

    def processes(self):
        return psutil.Process(self.up.process.pid).children(recursive=True)

    def close(self):
        started = self.processes()
        # The first signal drains, and the second stops what still runs.
        self.up.send(signal.SIGINT)
        self.up.send(signal.SIGTERM)
        try:
            self.up.wait()
        finally:
            self.up.kill()
            for process in started:
                with suppress(psutil.Error):
                    process.kill()


@pytest.fixture(scope="package")
def installation(tmp_path_factory):
    installation = Installation(tmp_path_factory.mktemp("up"))
    yield installation
    installation.close()
    assert "Traceback" not in installation.up.output, installation.up.output


@pytest.fixture(scope="module")
def browser():
    """Playwright's event loop keeps Django from its database, so it must not outlive a module."""
    program = next(filter(None, map(shutil.which, BROWSERS)), None)
    assert program, f"None of {BROWSERS} is on the PATH."
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def complaints():
    """What the browser's console reported, which includes every breach of the CSP."""
    found = []
    yield found
    assert not found


@pytest.fixture
def page(browser, installation, complaints, cookies):
    """A tab of the first admin, who came in by the one-time link."""
    with browser.new_context(base_url=installation.url, timezone_id="Asia/Tokyo") as context:
        context.set_default_timeout(PATIENCE)
        page = context.new_page()
        page.on("pageerror", lambda error: complaints.append(str(error)))
        page.on("console", lambda said: said.type == "error" and complaints.append(said.text))
        if cookies:
            context.add_cookies(cookies)
        else:
            page.goto(installation.await_admin_link())
            page.get_by_label("User name").fill(USERNAME)
            page.get_by_label("Password").fill(PASSWORD)
            page.get_by_role("button", name="Save and sign in").click()
            expect(page.get_by_role("link", name="Create your first task")).to_be_visible()
            cookies.extend(context.cookies())
        yield page


@pytest.fixture(scope="package")
def cookies():
    return []
