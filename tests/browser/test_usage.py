from playwright.sync_api import expect

from tests.browser.steps import await_state, check_page, define, follow, press
from tests.support.waiting import wait_until


def test_a_run_shows_in_the_usage_and_its_export(page):
    define(page, "billed", "echo one")
    press(page, "Run now")
    await_state(page, "Succeeded")
    table = page.get_by_role("columnheader", name="Memory-hours")
    # Midnight may bring a new month, so the period is given in full.
    day = page.evaluate("new Date(Date.now() - 864e5).toISOString().slice(0, 10)")

    wait_until(lambda: page.goto(f"/settings/usage?since={day}") and table.count(), "the count")

    check_page(page)
    with page.expect_download() as download:
        page.get_by_role("link", name="Export CSV").click()
    assert download.value.path().read_text().splitlines()[1].startswith('"default",')
    follow(page, "Quotas")
    expect(page.get_by_role("row", name="Queued runs")).to_contain_text("None")
    check_page(page)
