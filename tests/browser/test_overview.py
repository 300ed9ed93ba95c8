"""The Overview, the nodes, the jump box, and what keeps every page fresh."""

from playwright.sync_api import expect

from tests.browser.steps import check_page, follow, press

TASKS = "/projects/default/tasks"
HIDE_TAB = """hidden => {
    Object.defineProperty(document, "hidden", { value: hidden, configurable: true });
    document.dispatchEvent(new Event("visibilitychange"));
}"""
WATCH_POLLS = """
window.WebSocket = class { constructor() { window.pulseSocket = this; } close() {} };
window.polls = { sent: 0, answered: 0 };
document.addEventListener("htmx:beforeRequest", () => polls.sent++);
document.addEventListener("htmx:afterRequest", () => polls.answered++);
"""


def test_a_failure_appears_by_itself_and_is_mended_on_the_overview(page, installation):
    page.goto("/")
    run_id = installation.start_run("night-backup", command="echo '<b>disk full</b>'; exit 3")

    trouble = page.get_by_role("listitem").filter(has_text="night-backup failed")
    expect(trouble.locator("code")).to_have_text("<b>disk full</b>")
    check_page(page)

    installation.api("PUT", f"{TASKS}/night-backup", json={"command": "true"})
    trouble.get_by_role("button", name="Rerun").click()
    expect(trouble).to_have_count(0)
    expect(page).to_have_url("/")

    page.keyboard.press("/")
    expect(page.locator("#jump a").first).to_be_visible()
    with page.expect_response("/jump?to=NIGHT-b"):
        page.keyboard.insert_text("NIGHT-b")
    expect(page.locator("#jump .htmx-request")).to_have_count(0)
    expect(page.locator("#jump a")).to_have_count(1)
    check_page(page)
    page.keyboard.press("ArrowDown")
    expect(page.locator("#jump a")).to_be_focused()
    page.keyboard.press("Enter")
    page.wait_for_url("/tasks/night-backup")

    page.keyboard.press("Control+k")
    page.keyboard.type(f"#{run_id}\n")
    page.wait_for_url(f"/runs/{run_id}")


def test_moving_a_node_lets_a_waiting_run_start(page, installation):
    run_id = installation.start_run("far-away", command="echo arrived", group="far")
    page.goto("/")
    trouble = page.get_by_role("listitem").filter(has_text="No live node in group far")
    trouble.get_by_role("link", name="See the nodes").click()
    page.wait_for_url("/nodes")
    check_page(page)

    follow(page, "Move")
    page.get_by_role("checkbox", name="far").check()
    check_page(page)
    press(page, "Move the node")
    installation.await_output(run_id, "arrived")

    press(page, "Reset to its flags")
    expect(page.get_by_role("checkbox", name="far")).not_to_be_checked()

    press(page, "Drain")
    press(page, "Undrain")
    expect(page.get_by_role("button", name="Drain", exact=True)).to_be_visible()


def test_a_refresh_keeps_what_the_reader_did_when_rows_come_and_go(page):
    def serve(*names):
        rows = "\n".join(
            f'<li><input type="checkbox" name="row" value="{name}"> <b>{name}</b>'
            f"<details><summary>More</summary><textarea></textarea></details></li>"
            for name in names
        )
        region = f'<div id="services" hx-swap-oob="true"><ul>\n{rows}\n</ul></div>'
        page.route("/nodes", lambda route: route.fulfill(body=region, content_type="text/html"))
        expect(page.locator("#services b")).to_have_text(list(names))

    page.goto("/nodes")
    serve("gone", "kept", "last")
    row = page.locator("#services li").filter(has_text="kept")
    row.get_by_role("checkbox").check()
    row.get_by_text("More").click()
    notes = row.locator("textarea")
    notes.fill("line\n" * 50)
    notes.evaluate("notes => notes.scrollTop = 40")

    serve("new", "newer", "kept")

    expect(page.locator("#services :checked")).to_have_attribute("value", "kept")
    expect(notes).to_be_visible()
    expect(notes).to_be_focused()
    assert notes.evaluate("notes => [notes.value, notes.scrollTop]") == ["line\n" * 50, 40]

    row.locator("b").select_text()
    serve("kept", "last")
    assert page.evaluate("getSelection().toString()") == "kept"


def test_a_quiet_or_hidden_page_is_not_fetched_and_a_lost_server_is_told(page, tolerated):
    def polls_after(pulse, seconds):
        page.evaluate("data => pulseSocket.onmessage?.({ data })", pulse)
        page.clock.run_for(seconds * 1000)
        page.wait_for_function("() => polls.answered === polls.sent")
        return page.evaluate("polls.sent")

    # With the clock at rest and the pulse heard at once, nothing happens between two steps.
    page.clock.install(time=0)
    page.clock.pause_at(3600)
    page.add_init_script(WATCH_POLLS)
    page.goto("/scripts")

    assert polls_after("first", seconds=6) == 1
    assert polls_after("first", seconds=6) == 1
    assert polls_after("second", seconds=6) == 2
    page.evaluate(HIDE_TAB, True)
    assert polls_after("third", seconds=600) == 2

    tolerated += ["ERR_FAILED", "htmx:sendError"]
    page.clock.resume()
    page.route("/scripts", lambda route: route.abort())
    page.evaluate(HIDE_TAB, False)
    expect(page.get_by_text("Disconnected.")).to_be_visible()
    page.unroute("/scripts")
    expect(page.get_by_text("Disconnected.")).to_be_hidden()
