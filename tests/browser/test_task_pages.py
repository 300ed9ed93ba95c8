"""Finding tasks, acting on many, pausing, backfilling, restoring and cloning."""

from playwright.sync_api import expect

from tests.browser.steps import check_page, follow, press

TASKS = "/projects/default/tasks"


def define(installation, name, **fields):
    task = {"command": "true", "cron": "0 3 1 1 *", **fields}
    installation.api("PUT", f"{TASKS}/{name}", json=task)


def test_tasks_are_found_and_paused_together(page, installation):
    for name in ("herd-a", "herd-b", "herd-c"):
        define(installation, name, tags=["herd"])
    page.goto("/tasks")
    page.get_by_label("Search tasks").fill("HERD")
    page.keyboard.press("Enter")
    page.wait_for_url("/tasks?q=HERD*")
    expect(page.locator("#tasks .name")).to_have_count(3)
    page.get_by_label("Choose herd-b").check()
    page.get_by_label("Choose herd-c").check()

    define(installation, "herd-0", tags=["herd"])  # The rows shift under the ticks.
    expect(page.locator("#tasks .name")).to_have_count(4)
    expect(page.get_by_label("Choose herd-c")).to_be_focused()
    check_page(page)
    press(page, "Pause…")
    expect(page.locator("td.name")).to_have_text(["herd-b", "herd-c"])
    page.get_by_label("Reason").fill("Shearing")
    page.get_by_role("radio", name="1 day").check()
    check_page(page)
    press(page, "Pause 2 tasks")

    expect(page.locator(".toast")).to_have_text("Paused 2 tasks: herd-b, herd-c.")
    expect(page.get_by_label("Search tasks")).to_have_value("HERD")
    expect(page.get_by_text("Paused by ada: Shearing")).to_have_count(2)


def test_a_task_is_paused_backfilled_restored_cloned_and_deleted(page, installation):
    define(installation, "almanac", command="echo first")
    define(installation, "almanac", command="echo second")
    page.goto("/tasks/almanac")
    follow(page, "Pause")
    page.get_by_label("Reason").fill("Checking the figures")
    page.get_by_role("radio", name="Until…").check()
    page.get_by_label("Resume at").fill("2090-01-01T09:00")
    press(page, "Pause task")
    expect(page.locator("#task-facts")).to_contain_text("Checking the figures")
    assert (
        installation.api("GET", f"{TASKS}/almanac").json()["paused_until"] == "2090-01-01T00:00:00Z"
    )

    follow(page, "Backfill")
    page.get_by_label("From", exact=True).fill("2020-01-01T00:00")
    page.get_by_label("To", exact=True).fill("2021-06-01T00:00")
    press(page, "Count due times")
    expect(page.get_by_role("button", name="Queue 2 runs")).to_be_visible()
    check_page(page)
    press(page, "Queue 2 runs")
    expect(page.locator("#task-facts")).to_contain_text("2 of the last 2")
    check_page(page)

    follow(page, "All versions")
    follow(page, "Restore version 1")
    expect(page.locator(".diff .added")).to_contain_text("echo first")
    check_page(page)
    press(page, "Restore version 1")
    expect(page.locator("#task-definition")).to_contain_text("Version 3, by ada")
    expect(page.locator("#task-definition")).to_contain_text("echo first")

    follow(page, "Clone")
    press(page, "Create task")
    page.wait_for_url("/tasks/almanac-copy")
    expect(page.locator("#task-definition")).to_contain_text("echo first")
    expect(page.locator("#task-facts")).to_contain_text("Paused")

    follow(page, "Delete")
    press(page, "Delete task")
    expect(page.locator(".toast")).to_have_text("Deleted almanac-copy.")
