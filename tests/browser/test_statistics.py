"""Statistics and Forecast, fed by a real monitor."""

from playwright.sync_api import expect

from tests.browser.steps import check_page, press


def test_statistics_fill_by_themselves_and_feed_the_forecast(page, installation):
    page.goto("/statistics")
    page.get_by_text("Choose a period, task, node or group").click()
    page.get_by_role("textbox", name="Task", exact=True).fill("stats-failing")
    press(page, "Show")
    expect(page.get_by_text("Nothing ran in this period")).to_be_visible()

    installation.start_run("stats-failing", command="sleep 1.5; exit 3", every="2s", max_runs=1)
    expect(page.get_by_role("link", name="Exit code")).to_be_visible()
    expect(page.get_by_role("img", name="Executions, by how they ended")).to_be_visible()
    page.get_by_role("link", name="All statistics").click()
    page.get_by_role("link", name="15m", exact=True).click()
    expect(page.get_by_role("cell", name="stats-failing").first).to_be_visible()
    check_page(page)

    task = "/projects/default/tasks/stats-failing"
    installation.api("PUT", task, json={"command": "sleep 1.5", "every": "1s"})
    page.get_by_role("link", name="Forecast", exact=True).click()
    lane = page.locator(".forecast-lane", has_text="stats-failing")
    expect(lane).to_contain_text("Will overlap itself")
    check_page(page)
    installation.api("DELETE", task)
