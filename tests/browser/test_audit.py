from playwright.sync_api import expect

from tests.browser.steps import check_page, define, press


def test_a_change_is_found_in_the_audit_log_and_exported(page):
    define(page, "audited", "echo one")

    page.goto("/settings/audit")
    check_page(page)
    page.get_by_label("Task", exact=True).fill("audited")
    press(page, "Search")

    created = page.get_by_role("row", name="task.create audited")
    expect(created).to_contain_text("echo one")
    expect(created).to_contain_text("Console, 127.0.0.1")
    with page.expect_download() as download:
        page.get_by_role("link", name="Export CSV").click()
    assert "echo one" in download.value.path().read_text()
