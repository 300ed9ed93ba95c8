"""Access is given, ended and recovered, in a browser and at the command line."""

import subprocess

from playwright.sync_api import expect

from tests.browser.steps import check_page, follow, press
from tests.support.cluster import tickwork

PASSWORD = "a notebook of her own"


def invite(page, name):
    page.goto("/settings/members")
    page.get_by_label("Name", exact=True).fill(name)
    press(page, "Invite")
    return page.get_by_label(f"Invitation link for {name}").input_value()


def test_a_member_is_shut_out_let_back_in_and_removed(page, guest, installation, tolerated):
    tolerated += ["403", "404"]
    first, second = invite(page, "mary"), invite(page, "mary")
    invite(page, "zoe")
    guest.goto(first)
    guest.get_by_label("Password").fill(PASSWORD)
    press(guest, "Create account and join")
    expect(guest.get_by_role("button", name="Sign out")).to_be_visible()
    guest.goto("about:blank")

    page.goto("/settings/users/mary")
    press(page, "Deactivate")
    press(page, "Activate")
    expect(page.get_by_role("button", name="Deactivate")).to_be_visible()
    guest.goto("/")
    expect(guest.get_by_text("tickwork reset-link USER")).to_be_visible()
    check_page(guest)

    guest.goto(installation.command("reset-link", "mary").stdout.strip())
    guest.get_by_label("Password").fill(PASSWORD.upper())
    press(guest, "Save and sign in")
    expect(guest.get_by_role("button", name="Sign out")).to_be_visible()
    assert guest.goto("/settings/users").status == 403

    page.goto("/settings/members")
    page.get_by_label("Name", exact=True).fill("mary")
    page.get_by_label("Role", exact=True).select_option("admin")
    press(page, "Add an existing user")
    expect(page.locator("#invite")).to_contain_text("a member already, with the role viewer")
    follow(page, "Remove mary")
    expect(page.get_by_text("The invitations for zoe stay open")).to_be_visible()
    press(page, "Remove member")
    page.wait_for_url("/settings/members")
    guest.goto(second)
    expect(guest.get_by_role("heading", name="This link no longer works")).to_be_visible()


def test_a_token_for_one_task_runs_it_and_no_other(page, installation):
    steps = [{"name": "send", "command": "echo paid"}]
    installation.api("PUT", "/projects/default/tasks/payout", json={"steps": steps})
    installation.api("PUT", "/projects/default/tasks/refund", json={"command": "true"})
    page.goto("/settings/tokens")
    page.get_by_label("Name", exact=True).fill("payout-ci")
    page.get_by_label("Role", exact=True).select_option("operator")
    page.get_by_label("Only these tasks").fill("payout")
    press(page, "Create token")
    env = installation.env | {"TICKWORK_TOKEN": page.get_by_label("New token").input_value()}
    expect(page.locator("#tokens")).to_contain_text("only payout")
    check_page(page)

    own, other = (
        subprocess.run(tickwork("run", name, "--wait"), env=env, capture_output=True, text=True)
        for name in ("payout", "refund")
    )

    assert own.returncode == 0, own.stderr
    assert "paid" in own.stdout
    assert other.returncode != 0
    assert "reaches only these tasks and their runs: payout" in other.stderr
