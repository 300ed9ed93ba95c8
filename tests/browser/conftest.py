"""A real `tickwork up`, embedded, and the system's Chromium to look at it."""

import shutil
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.browser.steps import PASSWORD, USERNAME
from tests.support.up import Up

PATIENCE = 60_000
# The first is Chromium without its windows, which need not be drawn for each test.
BROWSERS = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")


def chromium():
    program = next(filter(None, map(shutil.which, BROWSERS)), None)
    assert program, f"None of {BROWSERS} is on the PATH."
    return program


@pytest.fixture(scope="package")
def installation(tmp_path_factory):
    with Up(tmp_path_factory.mktemp("up"), "--slots=8") as up:
        yield up


@pytest.fixture(scope="module")
def browser():
    """Playwright's event loop keeps Django from its database, so it must not outlive a module."""
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium())


@pytest.fixture
def tolerated():
    """Parts of the errors that a test causes on purpose. These may come at any time."""
    return ["htmx:afterRequest", "htmx:sendAbort"]  # To leave a page may cut its request short.


@pytest.fixture
def complaints(tolerated):
    """Errors in any tab, which include every breach of the CSP, and requests to other hosts."""
    found = []
    yield found
    assert not [text for text in found if not any(part in text for part in tolerated)]


def collect_complaints(context, own_host, complaints):
    def check_host(request):
        url = urlsplit(request.url)
        if url.scheme not in ("blob", "data") and url.netloc != own_host:
            complaints.append(f"A request left for another host: {request.url}")

    context.on("request", check_host)
    context.on("page", lambda page: page.on("websocket", check_host))
    context.on("weberror", lambda failure: complaints.append(str(failure.error)))
    context.on("console", lambda said: said.type == "error" and complaints.append(said.text))


@pytest.fixture
def page(browser, installation, complaints, cookies):
    """A tab of the first admin, who came in by the one-time link."""
    with browser.new_context(base_url=installation.url, timezone_id="Asia/Tokyo") as context:
        context.set_default_timeout(PATIENCE)
        collect_complaints(context, installation.bind, complaints)
        page = context.new_page()
        if cookies:
            context.add_cookies(cookies)
        else:
            page.goto(installation.await_admin_link())
            page.get_by_label("User name").fill(USERNAME)
            page.get_by_label("Password").fill(PASSWORD)
            page.get_by_role("button", name="Save and sign in").click()
            expect(page.get_by_role("button", name="Sign out")).to_be_visible()
            cookies.extend(context.cookies())
        yield page


@pytest.fixture
def guest(browser, installation, complaints):
    """A tab of somebody else, who is not signed in."""
    with browser.new_context(base_url=installation.url) as context:
        context.set_default_timeout(PATIENCE)
        collect_complaints(context, installation.bind, complaints)
        yield context.new_page()


@pytest.fixture(scope="package")
def cookies():
    return []
