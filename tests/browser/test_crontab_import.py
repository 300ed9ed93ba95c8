from playwright.sync_api import expect

from tests.browser.steps import check_page, press

CRONTAB = """\
MAILTO=ops@example.com
# Nightly dump
30 2 * * * backup flock -n /tmp/dump.lock /srv/shop/bin/dump-db >/dev/null 2>&1
61 * * * * root /srv/shop/bin/poll
@reboot root mkdir -p /run/shop
"""


def test_a_crontab_is_uploaded_previewed_and_imported(page):
    page.goto("/tasks")
    page.get_by_role("link", name="Import a crontab").first.click()
    file = {"name": "shop", "mimeType": "text/plain", "buffer": CRONTAB.encode()}
    page.get_by_label("Or upload it").set_input_files(file)
    page.get_by_label("Format").select_option("system")
    page.get_by_label("Runs on").select_option("group:default")
    press(page, "Preview")

    expect(page.get_by_text("At 02:30 every day")).to_be_visible()
    check_page(page)
    press(page, "Import 2 jobs")

    expect(page.get_by_role("heading", name="To switch over")).to_be_visible()
    check_page(page)
    page.get_by_role("link", name="Show these tasks").click()
    expect(page.get_by_role("link", name="default.dump-db-").first).to_be_visible()
