import json

from playwright.sync_api import expect

from tests.browser.steps import check_page, press, write
from tests.support.waiting import wait_until

TYPED = """\
# Nightly.
- name: list   # the customers
  command: 'echo "<img src=x>"'
  env: &env {REGION: eu}
- {name: each, after: [list], for_each: list.items, command: date, env: *env}
"""


def step(page, name):
    return page.locator(".box").filter(has=page.get_by_text(name, exact=True))


def text_of(page):
    return page.locator("#field-steps")


def start(page, name):
    page.goto("/tasks/new")
    page.get_by_label("Name", exact=True).fill(name)
    page.get_by_role("radio", name="On request").check()
    assert not page.evaluate("performance.getEntries().some(({ name }) => name.includes('dagre'))")
    page.get_by_role("radio", name="Workflow").check()
    expect(page.get_by_role("button", name="Add the first step")).to_be_visible()


def stored_steps(installation, name):
    return installation.api("GET", f"/projects/default/tasks/{name}").json()["steps"]


def test_a_workflow_is_built_by_keyboard_alone(page, installation):
    start(page, "keyed")
    keys, said = page.keyboard, page.get_by_role("log")

    def add(key, name, command):
        keys.press(key)
        expect(page.get_by_label("Step name")).to_be_focused()
        keys.type(name)
        keys.press("Tab")
        keys.press("Tab")
        keys.type(command)
        keys.press("Escape")
        expect(step(page, name).get_by_role("button")).to_be_focused()

    page.get_by_role("application").focus()
    add("n", "first", "date")
    add("a", "second", "true")
    for key in ("c", "ArrowUp", "Enter"):
        keys.press(key)
    expect(page.locator(".box.faulty")).to_have_count(2)
    expect(page.locator(".canvas-arrows .faulty")).to_have_count(2)
    expect(said).to_contain_text("Problem in first: The steps form a cycle")
    check_page(page)

    keys.press("Control+z")
    expect(said).to_contain_text("No problems are left.")
    keys.press("Delete")
    expect(page.locator(".box")).to_have_count(1)
    for key in ("Control+z", "Control+Shift+z", "Control+z"):
        keys.press(key)
    expect(page.locator(".box")).to_have_count(2)
    press(page, "Create task")

    page.wait_for_url("/tasks/keyed")
    assert stored_steps(installation, "keyed") == [
        {"name": "first", "command": "date"},
        {"name": "second", "command": "true", "after": ["first"]},
    ]


def test_the_canvas_and_the_text_are_one_definition(page):
    start(page, "drawn")
    page.get_by_role("radio", name="Text").check()
    write(page, TYPED + "- [")
    expect(page.locator(".canvas-stopped")).to_contain_text("once line 6 is mended")
    for _ in range(3):
        page.keyboard.press("Backspace")
    expect(step(page, "list")).to_contain_text('echo "<img src=x>"')

    page.get_by_role("radio", name="Fields").check()
    step(page, "list").click()
    # On its way, the name is another step's, and the task type has no command.
    page.get_by_label("Step name").fill("each")
    expect(step(page, "list")).to_contain_text("Another step is named each.")
    press(page, "Create task")
    expect(page.get_by_label("Step name")).to_be_focused()
    page.get_by_label("Step name").fill("all")
    page.get_by_label("Task type").select_option("approval")
    expect(step(page, "each")).to_contain_text("can publish no outputs")
    page.get_by_label("Task type").select_option("command")
    renamed = TYPED.replace("list", "all")
    expect(text_of(page)).to_have_value(renamed)

    page.get_by_role("button", name="Add step").dblclick()
    step(page, "each").locator(".box-port").drag_to(step(page, "step-3"))
    expect(text_of(page)).to_have_value(renamed + "- {name: step-3, after: [each]}\n")
    expect(page.locator(".canvas-arrows g")).to_have_count(2)
    page.locator(".canvas-arrows g").last.click()
    press(page, "Remove the arrow from each to step-3")
    expect(text_of(page)).to_have_value(renamed + "- {name: step-3}\n")

    # A refused save keeps the history.
    press(page, "Create task")
    expect(page.get_by_role("alert")).to_contain_text("Nothing was saved")
    expect(page.get_by_role("textbox", name="Command", exact=True)).to_be_focused()
    for _ in range(3):
        page.get_by_role("button", name="Undo").press("Enter")
    page.get_by_role("radio", name="Text").check()
    expect(text_of(page)).to_have_value(renamed)
    expect(page.locator(".editor")).to_contain_text("name: all   # the customers")


def test_slow_and_failed_answers_back_and_a_stale_save_lose_nothing(page, installation, tolerated):
    tolerated.append("ERR_FAILED")
    task = {"steps": [{"name": "a", "command": "date"}]}
    installation.api("PUT", "/projects/default/tasks/shaky", json=task)
    page.goto("/tasks/shaky/edit")
    step(page, "a").click()
    command, held = page.get_by_role("textbox", name="Command", exact=True), []

    page.route("/workflow-preview", lambda route: route.abort(), times=1)
    command.fill("echo one")
    expect(page.locator(".canvas-failure")).to_contain_text("Your change is kept")
    press(page, "Try again")
    expect(step(page, "a")).to_contain_text("echo one")

    page.on("dialog", lambda dialog: dialog.accept())
    page.goto("/tasks")
    page.go_back()
    expect(step(page, "a")).to_contain_text("echo one")

    # An answer for a text that has since been typed in is not used.
    page.route("/workflow-preview", lambda route: held.append(route), times=1)
    page.get_by_role("radio", name="Text").check()
    step(page, "a").click()
    press(page, "Add after")
    wait_until(lambda: page.title() and held, "the edit to be sent")
    write(page, "")
    page.keyboard.press("Control+Home")
    page.keyboard.insert_text("# typed\n")
    held.pop().continue_()
    expect(page.locator(".box")).to_have_count(2)
    assert "# typed" in text_of(page).input_value()

    # A save waits for the edit that is on its way.
    installation.api("PUT", "/projects/default/tasks/shaky", json=task | {"description": "Theirs"})
    page.get_by_role("radio", name="Fields").check()
    page.route("/workflow-preview", lambda route: held.append(route), times=1)
    command.fill("echo two")
    press(page, "Save changes")
    wait_until(lambda: page.title() and held, "the edit to be sent")
    assert json.loads(held[0].request.post_data_json["edit"])["texts"] == {"command": "echo two"}
    held.pop().continue_()
    expect(page.locator(".conflict")).to_contain_text("Theirs")
    expect(step(page, "step-2")).to_contain_text("echo two")
    press(page, "Save changes")

    page.wait_for_url("/tasks/shaky")
    commands = [each["command"] for each in stored_steps(installation, "shaky")]
    assert commands == ["echo one", "echo two"]
