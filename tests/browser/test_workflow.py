import json

from playwright.sync_api import expect

from tests.browser.steps import await_line, await_state, follow, press, write

# `load` fails only in the first run of the workflow, whose id `extract` publishes.
STEPS = [
    {
        "name": "extract",
        "command": 'echo "read $TICKWORK_PARAM_DAY"; '
        'echo "first=$TICKWORK_PARENT_RUN_ID" >> "$TICKWORK_OUTPUT"',
    },
    {
        "name": "load",
        "command": 'test "$TICKWORK_INPUT_FIRST" != "$TICKWORK_PARENT_RUN_ID"',
        "after": ["extract"],
    },
]


def test_a_workflow_is_defined_run_and_rerun_from_its_failed_step(page):
    page.goto("/tasks/new")
    page.get_by_label("Name", exact=True).fill("nightly")
    page.get_by_role("radio", name="Workflow").check()
    page.get_by_role("radio", name="Text").check()
    write(page, json.dumps(STEPS))
    page.get_by_role("radio", name="On request").check()
    page.get_by_role("heading", name="Process").click()
    page.get_by_label("Parameters", exact=True).fill('{"day": {"required": true}}')
    press(page, "Create task")

    follow(page, "Run now")
    page.get_by_label("day").fill("monday")
    press(page, "Run now")
    await_state(page, "Failed")
    expect(page.locator("#run-children tbody .badge")).to_have_text(["Succeeded", "Failed"])

    press(page, "Rerun from the failed steps")
    await_state(page, "Succeeded")
    page.locator(".graph [data-step=extract]").click()
    expect(page.locator("#log-source")).to_contain_text("kept from run")
    await_line(page, "read monday")
