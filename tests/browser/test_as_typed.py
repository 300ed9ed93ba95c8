"""What is typed or pasted is what counts, at a desk and on a phone."""

from urllib.parse import parse_qs, urlsplit

from playwright.sync_api import expect

from tests.browser.steps import PHONE, await_line, check_page, click, press

P = "/projects/default"


def exported(page, link="Export CSV"):
    with page.expect_download() as download:
        click(page.get_by_role("link", name=link))
    return parse_qs(urlsplit(download.value.url).query), download.value.path().read_text()


def test_an_export_takes_the_filters_that_are_typed_and_not_submitted(page, installation):
    for name in ("typed-in", "typed-over"):
        installation.start_run(name, command="true")

    for path in ("/runs", "/settings/audit"):
        page.goto(f"{path}?task=typed-over&until=2001-01-01")
        page.get_by_label("Task", exact=True).fill("typed-in")
        page.locator("[name=since]").fill("2001-1-1 2:00")
        page.locator("[name=until]").fill("")
        _, rows = exported(page)
        assert "typed-in" in rows
        assert "typed-over" not in rows

    page.goto("/settings/usage")
    page.get_by_label("First day").fill("2020-02-01")
    page.get_by_label("Last day").fill("2020-02-03")
    assert exported(page)[0] == {"since": ["2020-02-01"], "until": ["2020-02-03"]}


def test_a_text_parameter_keeps_its_line_breaks(page, installation):
    task = {"command": 'echo "<$TICKWORK_PARAM_NOTE>"', "params": {"note": "none"}}
    installation.api("PUT", f"{P}/tasks/noted", json=task)

    page.goto("/tasks/noted/run-with")
    page.get_by_label("note", exact=True).fill("one\ntwo")
    click(page.locator("main form .primary"))

    await_line(page, "<one")
    await_line(page, "two>")


def test_on_a_phone_the_navigation_is_one_line_until_it_is_opened(page):
    page.set_viewport_size(PHONE)
    page.goto("/tasks")
    menu, runs = page.get_by_role("button", name="Menu"), page.get_by_role("link", name="Runs")
    assert page.locator(".sidebar").bounding_box()["height"] < 60

    press(page, "Menu")
    check_page(page)
    expect(page.locator("#zone-switch")).to_have_text("Asia/Tokyo")
    assert page.locator("#zone-switch span").bounding_box()["height"] < 25
    runs.press("Escape")
    expect(runs).to_be_hidden()
    expect(menu).to_be_focused()

    menu.press("Enter")
    runs.press("Enter")
    page.wait_for_url("/runs")
