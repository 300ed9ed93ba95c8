from playwright.sync_api import expect

from tests.browser.steps import await_line, await_state, check_page, click, follow, press


def test_a_variable_reaches_an_applied_task_and_an_apply_is_restored(page, installation):
    def apply(commit, command):
        file = {"source": "jobs", "tasks": [{"name": "deployed", "command": command}]}
        body = {"files": [file], "commit": commit}
        return installation.api("POST", "/projects/default/apply", json=body).json()["number"]

    good = apply("a" * 40, 'echo "This is $STAGE"')
    apply("b" * 40, "exit 1")
    page.goto("/variables")
    page.get_by_label("Name").fill("STAGE")
    page.get_by_label("Value").fill("prod")
    press(page, "Add variable")
    expect(page.get_by_role("row", name="STAGE")).to_contain_text("prod")
    check_page(page)

    click(page.get_by_role("link", name="Applies"))
    check_page(page)
    follow(page, f"Restore apply {good}")
    expect(page.get_by_text("command: exit 1")).to_be_visible()
    check_page(page)
    press(page, f"Restore apply {good}")
    expect(page.get_by_role("heading", name=f"Apply {good + 2}")).to_be_visible()
    check_page(page)

    page.goto("/tasks/deployed")
    press(page, "Run now")
    await_state(page, "Succeeded")
    await_line(page, "This is prod")
    expect(page.get_by_text("a" * 12)).to_be_visible()
