"""Things that an operator does in the console."""

from axe_playwright_python.base import AXE_SCRIPT
from playwright.sync_api import expect

USERNAME, PASSWORD = "ada", "analytical-engine"
PHONE = {"width": 390, "height": 800}
# Axe takes its time, and would misjudge a row that is replaced or a toast that fades meanwhile.
STAND_STILL = """() => {
    document.querySelectorAll(".toast").forEach(toast => toast.getAnimations()[0]?.finish());
    window.dropPoll = ({ detail }) => (detail.shouldSwap &&= detail.target.id !== "poller");
    document.addEventListener("htmx:beforeSwap", dropPoll);
}"""
GO_ON = """() => {
    document.removeEventListener("htmx:beforeSwap", dropPoll);
    dispatchEvent(new Event("offline"));
}"""
# To preload is to fetch the style sheets again, which the policy forbids.
FIND_VIOLATIONS = """async () => {
    const found = await axe.run({ resultTypes: ["violations"], preload: false });
    return found.violations;
}"""


def check_page(page):
    """The page as it stands is accessible in light and dark, and fits a desk and a phone."""
    page.wait_for_load_state()
    page.evaluate(STAND_STILL)
    desk = page.viewport_size
    for scheme, size in (("dark", PHONE), ("light", desk)):
        page.emulate_media(color_scheme=scheme)
        page.set_viewport_size(size)
        where = f"{page.url}, {scheme}, {size['width']} px wide"
        faults = serious_violations(page)
        assert not faults, f"{where}:\n" + "\n".join(faults)
        overflow = page.locator("html").evaluate("html => html.scrollWidth - html.clientWidth")
        assert overflow <= 0, f"{where}: it scrolls sideways by {overflow} px"
    page.evaluate(GO_ON)


def serious_violations(page):
    if not page.evaluate("'axe' in window"):
        page.evaluate(AXE_SCRIPT + "; null")  # Or all of it would be sent back.
    return [
        f"{violation['id']}: {node['html']}: {node['failureSummary']}"
        for violation in page.evaluate(FIND_VIOLATIONS)
        if violation["impact"] in ("serious", "critical")
        for node in violation["nodes"]
    ]


def click(control):
    """A page shows before its scripts have run, and until then it misses clicks and keys."""
    control.wait_for()
    control.page.wait_for_load_state()
    control.click()
    control.page.wait_for_load_state()


def press(page, name):
    click(page.get_by_role("button", name=name, exact=True))


def follow(page, name):
    click(page.get_by_role("main").get_by_role("link", name=name, exact=True))


def answer(page, button, *, agree=True):
    """Press a button that asks first, and return its question."""
    asked = []

    def reply(dialog):
        asked.append(dialog.message)
        dialog.accept() if agree else dialog.dismiss()

    page.once("dialog", reply)
    press(page, button)
    assert asked, f"{button} did not ask."
    return asked[0]


def write(page, text):
    """Type in the editor, which takes the place of its text box a moment after that shows."""
    page.locator(".editor").click()
    page.keyboard.insert_text(text)


def choose_file(page, name, text):
    file = {"name": name, "mimeType": "text/plain", "buffer": text.encode()}
    page.get_by_label("Script file").set_input_files(file)


def define(page, name, command, **folded):
    page.goto("/tasks/new")
    page.get_by_label("Name", exact=True).fill(name)
    page.get_by_role("radio", name="Command").check()
    page.get_by_role("textbox", name="Command").fill(command)
    page.get_by_role("radio", name="On request").check()
    if folded:
        for summary in page.locator("main summary").all():
            summary.click()
    for field, text in folded.items():
        page.locator(f"[name={field}]").fill(text)
    press(page, "Create task")
    page.wait_for_url(f"/tasks/{name}")


def await_refresh(page):
    """Have the page fetch and apply its live parts, as it does when its tab is shown again."""
    page.locator("#poller").evaluate(
        """poller => new Promise(done => {
            poller.addEventListener('htmx:afterRequest', () => done());
            document.dispatchEvent(new Event('visibilitychange'));
        })"""
    )


def await_state(page, state):
    expect(page.locator("h1 .badge")).to_have_text(state)


def await_line(page, text):
    expect(page.locator("#log").get_by_text(text, exact=True)).to_be_visible()


def await_whole_log(page):
    expect(page.locator("#log-status")).to_have_text("Complete")


def log_lines(page):
    return page.locator("#log .line").all_text_contents()


def await_more_lines(page, count):
    """For a task that prints 1, 2, 3 and so on."""
    expect(page.locator("#log .line").first).to_be_attached()
    await_line(page, str(int(log_lines(page)[-1]) + count))


def counted_lines(page):
    """The lines of such a task, which must have no gap and no repeat."""
    numbers = [int(line) for line in log_lines(page)]
    assert numbers == list(range(numbers[0], numbers[0] + len(numbers)))
    return numbers
