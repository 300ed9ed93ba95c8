from playwright.sync_api import expect

from tests.browser.steps import await_state, check_page, define, press


def run(page, name, command, **folded):
    define(page, name, command, **folded)
    press(page, "Run now")
    page.wait_for_url("/runs/*")


def test_a_run_waits_for_a_lock_until_its_capacity_is_raised(page):
    page.goto("/locks")
    check_page(page)
    run(page, "dump", "sleep 600", locks="shop-db", cpus="0.25", memory="64MiB")
    await_state(page, "Running")
    holder = page.url
    run(page, "load", "true", locks="shop-db")
    expect(page.get_by_text("waiting for the lock shop-db").first).to_be_visible()
    waiter = page.url

    page.goto("/locks")
    expect(page.get_by_role("row", name="shop-db")).to_contain_text("1 of 1")
    check_page(page)
    page.get_by_role("link", name="Change the capacity of shop-db").click()
    page.get_by_role("textbox", name="Capacity").fill("2")
    press(page, "Set capacity")
    expect(page.get_by_role("button", name="Reset shop-db")).to_be_visible()

    page.goto(waiter)
    await_state(page, "Succeeded")
    page.goto(holder)
    page.once("dialog", lambda dialog: dialog.accept())
    press(page, "Stop")
    await_state(page, "Stopped")
