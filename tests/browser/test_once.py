"""One intent has one effect, however the browser comes to send it."""

import time

import pytest
from playwright.sync_api import expect

from tests.browser.steps import await_refresh, check_page, choose_file, follow, press, write

PROJECT = "/projects/default"
# As a hand does it. Playwright's own has no pause, and a touch screen counts no clicks.
DOUBLE_CLICKS = [(60, 2), (150, 1)]


def double_click(control, pause=100, count=2):
    page = control.page
    page.wait_for_load_state()
    control.hover()
    box, mouse = control.bounding_box(), page.context.new_cdp_session(page)
    place = {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2, "button": "left"}

    def click(count, at):
        """It bears its time, as a hand's does, however late a busy machine delivers it."""
        for kind in ("mousePressed", "mouseReleased"):
            event = {"type": kind, "clickCount": count, "timestamp": at}
            mouse.send("Input.dispatchMouseEvent", place | event)

    click(1, first_at := time.time())
    page.wait_for_timeout(pause)
    click(count, first_at + pause / 1000)


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


@pytest.fixture
def job(installation):
    """Defines a task, and gives the means to count its runs."""

    def define(name, **task):
        installation.api("PUT", f"{PROJECT}/tasks/{name}", json={"command": "true", **task})
        return lambda: len(installation.api("GET", f"{PROJECT}/runs?task={name}").json()["items"])

    return define


@pytest.mark.parametrize(("pause", "count"), DOUBLE_CLICKS)
def test_a_double_click_runs_once_and_another_press_runs_again(page, job, pause, count):
    runs = job(name := f"billing-{pause}")
    page.goto(f"/tasks/{name}")

    double_click(button(page, "Run now"), pause, count)
    page.wait_for_url("/runs/*")
    assert runs() == 1

    page.wait_for_load_state()
    page.go_back()
    await_refresh(page)
    page.get_by_role("button", name="Run now").press("Enter")
    page.wait_for_url("/runs/*")
    assert runs() == 2


def test_without_scripts_the_server_alone_sees_to_it(page, browser, installation, job):
    runs = job("scriptless")
    with browser.new_context(base_url=installation.url, java_script_enabled=False) as context:
        context.add_cookies(page.context.cookies())
        tab, sent = context.new_page(), []
        tab.goto("/tasks/scriptless")

        def lose_answer(route):
            sent.append(route.fetch(max_redirects=0).headers["location"])
            route.fulfill(status=204)

        tab.route("**/run", lose_answer, times=1)
        with tab.expect_response("**/run"):
            button(tab, "Run now").click(no_wait_after=True)
        button(tab, "Run now").click()
        tab.wait_for_url(sent[0])
    assert runs() == 1


def test_after_back_the_same_form_is_a_repeat_and_a_changed_one_is_not(page, job):
    runs, reached = job("invoice", params={"day": {}}), []
    page.goto("/tasks/invoice/run-with")
    for day in ("mon", "mon", "tue"):
        page.get_by_label("day").fill(day)
        button(page, "Run now").press("Enter")
        page.wait_for_url("/runs/*")
        reached.append((page.url, page.locator(".toast").count()))
        page.go_back()

    assert reached[1] == (reached[0][0], 1)
    assert runs() == 2


def test_a_lost_answer_is_given_again(page, tolerated):
    def lose_answer(route):
        if lost or route.request.method != "POST":  # The page also refreshes itself.
            route.fallback()
        else:
            lost.append(route.fetch().text())
            route.abort()

    lost = []
    tolerated += ["net::ERR_FAILED", "htmx:sendError"]
    page.goto("/settings/tokens")
    page.route("/settings/tokens", lose_answer)
    page.get_by_label("Name", exact=True).fill("lost-once")
    page.get_by_label("Name", exact=True).press("Enter")
    expect(page.locator(".toast")).to_contain_text("did not answer")
    await_refresh(page)

    double_click(button(page, "Create token"))

    assert page.get_by_label("New token").input_value() in lost[0]
    expect(button(page, "Revoke lost-once")).to_have_count(1)


def test_a_second_click_does_not_press_the_button_that_has_come_in_its_place(page):
    page.goto("/nodes")
    press(page, "Drain")
    button(page, "Undrain").hover()
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    await_refresh(page)

    for name in ("Undrain", "Drain", "Undrain"):
        button(page, name).press("Enter")
    expect(button(page, "Drain")).to_be_visible()


def test_a_clone_keeps_a_changed_file_as_its_own(page, installation):
    installation.api("PUT", f"{PROJECT}/scripts/report.py", content=b"print(1)")
    for name in ("report", "report-copy"):
        installation.api("PUT", f"{PROJECT}/tasks/{name}", json={"script": "report.py"})
    page.goto("/tasks/report-copy/edit")
    page.get_by_role("radio", name="Upload").check()
    choose_file(page, "report.py", "print(2)")

    double_click(button(page, "Save changes"))

    expect(page.locator(".conflict").get_by_role("link")).to_have_text("report")
    check_page(page)
    press(page, "Keep the file as this task’s own")  # noqa: RUF001
    expect(page.locator("#task-definition")).to_contain_text("report-copy.py")
    assert installation.api("GET", f"{PROJECT}/scripts/report.py").text == "print(1)"
    assert installation.api("GET", f"{PROJECT}/scripts/report-copy.py").text == "print(2)"


def test_an_upload_asks_about_unsaved_text_before_it_is_sent(page, installation):
    installation.api("PUT", f"{PROJECT}/scripts/stay.sh", content=b"echo 1")
    page.goto("/scripts/stay.sh")
    write(page, "# unsaved")
    choose_file(page, "other.sh", "echo 2")

    page.once("dialog", lambda dialog: dialog.dismiss())
    button(page, "Upload new version").press("Enter")
    await_refresh(page)
    assert installation.api("GET", f"{PROJECT}/scripts/stay.sh").text == "echo 1"
    expect(page.locator(".editor")).to_contain_text("# unsaved")
    expect(page.locator(".toast")).to_have_count(0)

    page.once("dialog", lambda dialog: dialog.accept())
    button(page, "Upload new version").press("Enter")
    expect(page.locator(".toast")).to_have_text("stay.sh is stored as version 2.")


def test_a_stale_secret_keeps_the_value_that_was_typed(page, installation):
    path = f"{PROJECT}/secrets/CONTESTED"
    installation.api("PUT", path, json={"value": "the first"})
    page.goto("/secrets")
    follow(page, "Replace CONTESTED")
    page.get_by_label("Value").fill("my own value")
    installation.api("PUT", path, json={"value": "their value"})

    press(page, "Replace value")

    expect(page.locator(".conflict")).to_contain_text("token tests")
    expect(page.get_by_label("Value")).to_have_value("my own value")
    check_page(page)
    press(page, "Replace value")
    expect(page.locator(".toast")).to_have_text("Replaced the secret CONTESTED.")
