"""A team gets a project, works in it, and one of them leaves."""

from playwright.sync_api import expect

from tests.browser.steps import (
    answer,
    await_line,
    await_state,
    check_page,
    click,
    follow,
    press,
)


def test_an_invitee_joins_works_and_is_removed(page, guest, tolerated):
    tolerated += ["403", "404"]
    page.goto("/settings/projects")
    follow(page, "New project")
    page.get_by_label("Name", exact=True).fill("shop")
    check_page(page)
    press(page, "Create project")
    page.wait_for_url("/projects/shop/settings/members")
    page.get_by_label("Name", exact=True).fill("grace")
    page.get_by_label("Role", exact=True).select_option("editor")
    press(page, "Invite")
    link = page.get_by_label("Invitation link for grace").input_value()
    expect(page.locator("#invitations")).to_contain_text("grace")
    page.locator("#switcher summary").click()
    check_page(page)

    guest.goto(link)
    guest.get_by_label("Password").fill("a compiler of her own")
    press(guest, "Create account and join")
    guest.wait_for_url("/projects/shop/")
    expect(guest.locator("#switcher")).to_have_count(0)
    follow(guest, "Create your first task")
    guest.get_by_label("Name", exact=True).fill("greet")
    guest.get_by_role("radio", name="Command").check()
    guest.get_by_role("textbox", name="Command").fill("echo hello; sleep 600")
    guest.get_by_role("radio", name="On request").check()
    press(guest, "Create task")
    guest.wait_for_url("/projects/shop/tasks/greet")
    press(guest, "Run now")
    guest.wait_for_url("/projects/shop/runs/*")
    await_line(guest, "hello")
    await_state(guest, "Running")

    page.goto(guest.url)
    answer(page, "Stop")
    await_state(guest, "Stopped")

    # A form is not refreshed, so it keeps its button when the role changes.
    guest.goto("/projects/shop/scripts/new")
    page.goto("/projects/shop/settings/members")
    follow(page, "Change role of grace")
    page.get_by_label("Role", exact=True).select_option("viewer")
    press(page, "Save role")
    expect(page.locator("#members")).to_contain_text("Viewer")
    click(guest.locator("#script-form .primary"))
    expect(guest.locator(".toast")).to_contain_text("needs the role editor, and yours is viewer")

    guest.goto("/projects/shop/tasks/greet")
    expect(guest.get_by_role("button", name="Run now")).to_have_count(0)
    follow(page, "Remove grace")
    press(page, "Remove member")
    expect(guest.get_by_role("heading", name="You are in no project yet")).to_be_visible()
