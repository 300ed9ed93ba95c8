from playwright.sync_api import expect

from tests.browser.steps import answer, await_refresh, await_state, check_page, click

STEPS = [
    {"name": "build", "command": "echo 'version=<i>2.4</i>' >> \"$TICKWORK_OUTPUT\""},
    {"name": "migrate", "after": ["build"], "if": {"build.version": 3}, "command": "true"},
    {"name": "reindex", "after": ["migrate"], "command": "true"},
    {"name": "ask", "after": ["build"], "approval": {"message": "Ship ${build.version}?"}},
    {"name": "ship", "after": ["ask", "reindex"], "command": "true"},
]


def test_a_step_is_rejected_on_the_overview_and_then_approved_in_the_graph(page, installation):
    task = "/projects/default/tasks/release"
    installation.api("PUT", task, json={"steps": STEPS})
    run_id = installation.api("POST", f"{task}/runs").json()["id"]

    page.goto("/")
    expect(page.locator("#attention")).to_contain_text("Ship <i>2.4</i>?")
    assert "It fails" in answer(page, "Reject ask")
    expect(page.get_by_text("waits for approval")).to_have_count(0)

    page.goto(f"/runs/{run_id}")
    await_state(page, "Failed")
    click(page.get_by_role("button", name="Rerun from the failed steps"))
    page.get_by_label("Comment on ask").fill("Looks good")
    await_refresh(page)
    expect(page.locator(".graph .step.not-taken .step-name")).to_have_text(["migrate", "reindex"])
    check_page(page)
    page.once("dialog", lambda dialog: dialog.accept())
    page.locator(".graph").get_by_role("button", name="Approve ask").dblclick()

    await_state(page, "Succeeded")
    expect(page.locator("#run-children")).to_contain_text("Approved by ada: Looks good")
    expect(page.get_by_role("button", name="Approve ask")).to_have_count(0)
