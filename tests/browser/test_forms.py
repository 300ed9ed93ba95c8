from playwright.sync_api import expect

from tests.browser.steps import await_line, await_refresh, choose_file, define, follow, press
from tickwork.core.definitions import scripts

NOTE_PROGRESS = """() => {
    const bar = document.querySelector("#upload progress");
    const note = () => bar.checkVisibility() && (sessionStorage.progress = bar.value);
    new MutationObserver(note).observe(bar, { attributes: true });
}"""


def test_a_refused_form_keeps_what_was_typed_and_the_chosen_file(page):
    page.goto("/tasks/new")
    page.get_by_label("Name", exact=True).fill("mended")
    choose_file(page, "mended.sh", "#!/bin/sh\necho still here\n")
    cron = page.get_by_label("Cron expression")
    cron.fill("61 * * * *")

    press(page, "Create task")

    expect(page.locator("#about-cron .problem")).to_contain_text("61")
    expect(cron).to_be_focused()
    expect(cron).to_have_value("61 * * * *")
    assert "mended.sh" not in page.request.get("/scripts").text()

    cron.fill("0 0 1 1 *")
    expect(page.locator("#preview li")).to_have_count(5)
    press(page, "Create task")
    press(page, "Run now")
    await_line(page, "still here")


def test_saving_an_untouched_form_makes_no_new_version(page):
    awkward = {"env": 'A="1\\r\\n2"\nB=" b "', "stdin": "\n\nx\n", "timeout": "1.23456789"}
    define(page, "untouched", "\necho '</textarea>'\n", **awkward)

    follow(page, "Edit")
    press(page, "Save changes")

    expect(page.locator("#task-definition")).to_contain_text("Version 1,")


def test_a_file_over_the_limit_is_never_sent_and_another_shows_progress(page, tmp_path):
    huge = tmp_path / "huge.jar"
    with huge.open("wb") as file:
        file.truncate(scripts.MAX_BYTES + 1)
    page.goto("/scripts")
    field = page.get_by_label("Script file")

    field.set_input_files(huge)
    expect(field).to_have_js_property("validationMessage", scripts.TOO_LARGE)

    choose_file(page, "small.sh", "true\n")
    await_refresh(page)  # It must leave the chosen file alone.
    page.evaluate(NOTE_PROGRESS)
    press(page, "Upload")
    expect(page.locator(".toast")).to_contain_text("small.sh is stored")
    expect(page.get_by_role("cell", name="small.sh")).to_be_visible()
    assert page.evaluate("sessionStorage.progress") == "1"


def test_no_page_is_wider_than_a_phone(page):
    name = "a-very-long-name-" * 7
    define(page, name, "echo " + "x" * 300)
    press(page, "Run now")
    await_line(page, "x" * 300)
    page.set_viewport_size({"width": 360, "height": 740})

    own = [page.url, f"/tasks/{name}", f"/tasks/{name}/edit"]
    for path in [*own, "/tasks", "/runs", "/nodes", "/scripts"]:
        page.goto(path)
        right_edge = "all => Math.max(...all.map(each => each.getBoundingClientRect().right))"
        assert page.locator("body *").evaluate_all(right_edge) <= 360, path
