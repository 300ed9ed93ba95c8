from playwright.sync_api import expect

from tests.browser.steps import answer, check_page, define, follow, press, write

DROP = """([name, text]) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([text], name));
    document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""


def test_a_workflow_is_typed_beside_its_graph_and_tried_before_it_is_saved(page):
    page.goto("/tasks/new")
    page.get_by_label("Name", exact=True).fill("typed-flow")
    page.get_by_label("Cron expression").fill("30 2 * * *")
    page.get_by_label("Time zone", exact=True).fill("Europe/Berlin")
    expect(page.locator(".clock-change")).to_contain_text("the clocks go")
    page.get_by_role("radio", name="Workflow").check()
    page.get_by_role("radio", name="Text").check()
    write(page, "- name: a\n  command: date\n- name: b\n  command: date\n  after: [x]")
    page.get_by_role("button", name="Line 5: Step 'b'").click()
    expect(page.locator(".ace_gutter .ace_error").first).to_be_attached()

    page.keyboard.press("End")
    for key in ("ArrowLeft", "Backspace", "a"):
        page.keyboard.press(key)
    expect(page.locator("#workflow-preview")).to_contain_text("2 steps, and no problems")
    press(page, "Test run")

    expect(page.locator("#test-run h2 .badge")).to_have_text("Succeeded")
    expect(page.locator(".canvas .box")).to_have_count(2)
    assert page.request.get("/tasks/typed-flow").status == 404
    check_page(page)
    press(page, "Create task")
    page.wait_for_url("/tasks/typed-flow")


def test_a_dropped_script_is_edited_by_keyboard_and_survives_a_conflict(page):
    page.goto("/scripts")
    page.evaluate(DROP, ["dropped.py", "import os\r\nprint('one')"])
    press(page, "Upload")
    expect(page.locator(".toast")).to_contain_text("dropped.py is stored")
    follow(page, "dropped.py")
    expect(page.locator(".editor .ace_keyword").first).to_have_text("import")
    press(page, "Save new version")
    expect(page.locator(".toast")).to_contain_text("has not changed")

    page.locator(".editor .ace_scroller").focus()
    page.keyboard.press("Enter")
    page.keyboard.insert_text("# mine\n")
    page.keyboard.press("Escape")
    theirs = {
        "csrfmiddlewaretoken": page.locator("#act [name=csrfmiddlewaretoken]").input_value(),
        "version": "1",
        "text": "print('theirs')\n",
    }
    assert page.request.post("/scripts/dropped.py", form=theirs).ok
    page.keyboard.press("Tab")
    expect(page.get_by_role("button", name="Save new version")).to_be_focused()
    page.keyboard.press("Enter")

    expect(page.locator(".conflict")).to_contain_text("print('theirs')")
    expect(page.locator(".editor")).to_contain_text("# mine")
    check_page(page)
    press(page, "Save new version")
    follow(page, "Version 3")
    expect(page.locator(".diff .added").first).to_contain_text("# mine")
    check_page(page)
    stored = page.request.get("/scripts/dropped.py/versions/3/file").body()
    assert stored == b"# mine\r\nimport os\r\nprint('one')"

    page.goto("/scripts/dropped.py/versions/2")
    assert "as version 4? No task runs" in answer(page, "Restore this version")
    expect(page.locator(".editor")).to_contain_text("print('theirs')")


def test_an_upload_is_tried_watched_and_stopped_in_the_form(page):
    page.goto("/tasks/new")
    page.evaluate(DROP, ["tried.sh", "echo tried it; sleep 600"])

    press(page, "Test run")

    expect(page.locator("#test-log")).to_have_text("tried it")
    page.locator("#stop-test").click(delay=1500)  # The panel is fetched again meanwhile.
    expect(page.locator("#test-run:not([hx-get]) h2 .badge")).to_have_text("Stopped")
    assert page.get_by_label("Script file").input_value().endswith("tried.sh")
    page.get_by_role("radio", name="HTTP").check()
    check_page(page)


def test_two_people_edit_one_task(page):
    define(page, "contested", "echo first")
    page.goto("/tasks/contested/edit")
    with page.context.new_page() as other:
        other.goto("/tasks/contested/edit")
        other.get_by_role("textbox", name="Command").fill("echo theirs")
        press(other, "Save changes")
        other.wait_for_url("/tasks/contested")
    page.get_by_role("textbox", name="Command").fill("echo mine")

    press(page, "Save changes")

    expect(page.locator(".conflict")).to_be_focused()
    expect(page.locator(".conflict .added")).to_contain_text("echo theirs")
    expect(page.get_by_role("textbox", name="Command")).to_have_value("echo mine")
    check_page(page)


def test_a_script_is_written_searched_guarded_and_saved_by_keyboard(page):
    page.goto("/scripts/new")
    page.get_by_label("Name", exact=True).fill("written.sh")
    write(page, "date")
    check_page(page)
    page.keyboard.press("Control+f")
    page.get_by_placeholder("Search for").fill("date")
    expect(page.locator(".ace_search_counter")).to_contain_text("of 1")
    page.keyboard.press("Escape")

    with page.expect_event("dialog") as warning:
        page.evaluate("setTimeout(() => location.reload())")
    assert warning.value.type == "beforeunload"
    warning.value.dismiss()

    page.on("dialog", lambda dialog: dialog.dismiss())  # A warning now would keep the old page.
    page.locator(".editor").click()
    page.keyboard.press("Control+s")
    expect(page.get_by_role("heading", name="written.sh")).to_be_visible()
    expect(page.locator(".editor")).to_contain_text("date")
    page.goto("/scripts")
    check_page(page)
