from pathlib import Path

from playwright.sync_api import expect

from tests.browser.steps import await_line, await_refresh, await_state, check_page, follow, press


def test_a_one_off_run_is_found_by_its_log_exported_and_rerun(page):
    page.goto("/runs")
    follow(page, "One-off run")
    page.get_by_role("textbox", name="Command").fill("seq 3; echo quota at 99%; exit 7")
    check_page(page)
    press(page, "Queue")
    await_state(page, "Failed")
    await_line(page, "quota at 99%")
    number = page.url.rpartition("/")[2]

    page.goto("/runs/logs")
    page.get_by_label("Text", exact=True).fill("AT 99%")
    press(page, "Search")
    expect(page.locator("mark")).to_have_text("at 99%")
    check_page(page)
    page.locator("mark").click()
    page.wait_for_url(f"/runs/{number}?attempt=1#L4")
    await_line(page, "quota at 99%")

    page.goto("/runs")
    page.get_by_label("Cause").select_option("exit_code")
    press(page, "Filter")
    page.wait_for_url("/runs?*cause=exit_code*")
    with page.expect_download() as download:
        follow(page, "Export CSV")
    assert f"\n{number}," in Path(download.value.path()).read_text()
    page.get_by_label(f"Run {number}", exact=True).check()
    await_refresh(page)
    check_page(page)
    press(page, "Rerun…")
    expect(page.locator("h1")).to_have_text("Rerun 1 run?")
    check_page(page)
    press(page, "Rerun 1 run")
    expect(page.locator("h1")).to_have_text("Queued 1 run again")


def test_a_secret_and_a_calendar_are_added_and_deleted(page):
    page.goto("/secrets")
    page.get_by_label("Name", exact=True).fill("LISTS_TOKEN")
    page.get_by_label("Value").fill("never-shown")
    press(page, "Add secret")
    expect(page.locator("#secrets")).to_contain_text("LISTS_TOKEN")
    expect(page.get_by_label("Value")).to_be_empty()
    check_page(page)
    follow(page, "Delete LISTS_TOKEN")
    press(page, "Delete secret")
    expect(page.locator("#secrets")).not_to_contain_text("LISTS_TOKEN")

    page.goto("/calendars")
    follow(page, "New calendar")
    page.get_by_label("Name", exact=True).fill("lists-weekends")
    page.get_by_label("Windows").fill("0 0 * * SAT for 2d # weekend")
    check_page(page)
    press(page, "Create calendar")
    expect(page.get_by_role("cell", name="weekend").first).to_be_visible()
    check_page(page)
    follow(page, "Delete")
    press(page, "Delete calendar")
    expect(page.locator("#calendars")).not_to_contain_text("lists-weekends")


def test_runs_are_stopped_together(page, installation):
    installation.start_run("stranded", command="true", group="nowhere")
    installation.api("POST", "/projects/default/tasks/stranded/runs")
    page.goto("/runs?task=stranded")
    page.get_by_label("This page").check()

    press(page, "Stop…")
    press(page, "Stop 2 runs")

    follow(page, "Back to the runs")
    expect(page.locator("#runs .badge")).to_have_text(["Stopped", "Stopped"])
