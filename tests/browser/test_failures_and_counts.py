"""From a failed backfill or one-off run to its rows and its end; and the next real run."""

from datetime import UTC, datetime, timedelta

from playwright.sync_api import expect

from tests.browser.steps import check_page, click

P = "/projects/default"


def test_failures_stay_until_mended_or_dismissed_and_counts_lead_to_them(page, installation):
    tomorrow = datetime.now(UTC).date() + timedelta(days=1)
    closed = [{"start": str(tomorrow), "end": str(tomorrow + timedelta(days=2)), "note": "Audit"}]
    installation.api("PUT", f"{P}/calendars/closed", json={"dates": closed})
    task = {"cron": "@daily", "calendars": ["closed"], "retries": 1, "retry_delay": 0}
    command = 'case "$TICKWORK_DUE_AT" in 2020-01-03*) echo no ledger; exit 3;; esac'
    installation.api("PUT", f"{P}/tasks/ledger", json=task | {"command": command})
    days = {"start": "2020-01-01T00:00", "end": "2020-01-05T00:00"}
    installation.api("POST", f"{P}/tasks/ledger/backfill", json=days)
    one_offs = [{"command": f"exit {code}"} for code in (4, 5, 6)]
    installation.api("POST", f"{P}/runs/batch", json={"runs": one_offs})

    page.goto("/")
    day = page.get_by_role("listitem").filter(has_text="in a backfill of")
    expect(day).to_contain_text("no ledger")
    for one_off in one_offs:
        expect(page.get_by_text(one_off["command"], exact=True)).to_be_visible()
    check_page(page)

    one = page.get_by_role("listitem").filter(has_text="exit 4")
    one.get_by_role("button", name="Dismiss").press("Enter")
    expect(one).to_have_count(0)
    page.once("dialog", lambda dialog: dialog.accept())
    click(page.get_by_role("button", name="Dismiss all"))
    expect(page.get_by_text("One-off run #")).to_have_count(0)

    page.goto("/statistics?task=ledger")
    expect(page.locator(".headlines")).to_contain_text("Executions6")
    click(page.get_by_role("link", name="Exit code"))
    expect(page.locator("tbody tr")).to_have_count(2)
    check_page(page)

    installation.api("PUT", f"{P}/tasks/ledger", json=task | {"command": "true"})
    page.goto("/")
    click(day.get_by_role("button", name="Rerun"))
    expect(day).to_have_count(0)

    page.goto("/forecast?next=24h")
    expect(page.get_by_role("row").filter(has_text="ledger")).to_contain_text("Audit")
    installation.api("DELETE", f"{P}/tasks/ledger")
    page.goto("/tasks/ledger")
    expect(page.get_by_text("This task was deleted")).to_be_visible()
    installation.api("DELETE", f"{P}/calendars/closed")
