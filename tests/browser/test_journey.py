from playwright.sync_api import expect

from tests.browser.steps import (
    PASSWORD,
    USERNAME,
    answer,
    await_line,
    await_more_lines,
    await_refresh,
    await_state,
    await_whole_log,
    choose_file,
    click,
    counted_lines,
    define,
    follow,
    press,
)
from tests.support.waiting import wait_until

COUNTER = """#!/bin/sh
n=0
while true; do n=$((n + 1)); echo $n; sleep 0.1; done
"""


def test_upload_schedule_watch_pause_resume_stop_and_rerun(page):
    page.goto("/")
    follow(page, "New task")
    page.get_by_label("Name", exact=True).fill("counter")
    choose_file(page, "counter.sh", COUNTER)
    page.get_by_label("Cron expression").fill("*/2 * * * * *")
    expect(page.locator("#preview")).to_contain_text("Every 2 seconds")
    expect(page.locator("#preview li")).to_have_count(5)
    press(page, "Create task")

    expect(page.locator("#task-runs .badge").first).to_be_visible()
    follow(page, "Pause")
    page.get_by_label("Reason").fill("So that no other run comes between")
    press(page, "Pause task")
    expect(page.get_by_role("button", name="Resume")).to_be_visible()
    page.goto("/runs?task=counter&state=running")
    click(page.locator("#runs a.name"))
    await_more_lines(page, 3)

    assert "All of its processes are ended" in answer(page, "Stop", agree=False)
    press(page, "Pause")
    await_state(page, "Paused")
    expect(page.locator("#run-sentence")).to_contain_text("Paused by ada.")

    press(page, "Resume")
    await_state(page, "Running")
    await_more_lines(page, 5)

    answer(page, "Stop")
    await_state(page, "Stopped")
    await_whole_log(page)
    assert len(counted_lines(page)) > 8

    first_run = page.url
    press(page, "Rerun")
    await_state(page, "Running")
    assert page.url != first_run
    await_more_lines(page, 1)

    page.get_by_role("link", name="Nodes").click()
    page.get_by_role("link", name="counter #").click()
    answer(page, "Stop")
    await_state(page, "Stopped")


def test_a_hold_keeps_a_run_waiting_until_the_banner_releases_it(page):
    define(page, "patient", "echo done")
    page.goto("/nodes")
    page.get_by_label("Reason for the hold").fill("upgrading")
    await_refresh(page)  # A refresh must not take what was typed.
    press(page, "Hold all nodes")
    expect(page.locator("#banners")).to_contain_text("upgrading")

    page.goto("/tasks/patient")
    press(page, "Run now")
    assert "It will never start" in answer(page, "Withdraw")
    await_state(page, "Stopped")
    press(page, "Rerun")
    expect(page.locator("#run-sentence")).to_contain_text("put on hold by ada: upgrading")
    press(page, "Release")

    await_state(page, "Succeeded")
    await_line(page, "done")
    expect(page.locator("#banners")).not_to_contain_text("On hold")


def test_signing_in_switching_the_zone_and_signing_out(page, tolerated):
    tolerated.append("WebSocket")  # One that opens as its session ends is refused.
    page.context.clear_cookies()
    page.goto("/")
    page.get_by_label("User name").fill(USERNAME)
    page.get_by_label("Password").fill(PASSWORD)
    page.keyboard.press("Enter")

    press(page, "Asia/Tokyo")
    expect(page.get_by_role("button", name="UTC")).to_be_visible()

    other_tab = page.context.new_page()
    other_tab.goto("/runs")
    press(other_tab, "Sign out")
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()


def test_a_page_that_loads_slowly_still_refreshes(page):
    held = []
    page.clock.install()
    page.route("**/forms.js", lambda route: held.append(route))
    page.goto("/scripts", wait_until="commit")
    wait_until(lambda: page.evaluate("'htmx' in window") and held, "the scripts to be asked for")
    page.evaluate("() => import('/static/console/live.js').then(() => {})")
    page.clock.run_for(5000)

    with page.expect_request(lambda request: request.headers.get("hx-trigger") == "poller"):
        held[0].continue_()


def test_a_request_to_another_host_would_be_noticed(page, complaints):
    elsewhere = "http://elsewhere.invalid/"
    page.route(f"{elsewhere}**", lambda route: route.fulfill(body="Answered without the network."))

    page.goto(elsewhere)

    complaints.remove(f"A request left for another host: {elsewhere}")
