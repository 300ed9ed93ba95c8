import hashlib
import re
from contextlib import suppress

import psutil
import pytest
from playwright.sync_api import expect

from tests.browser.steps import (
    answer,
    await_line,
    await_more_lines,
    await_state,
    await_whole_log,
    check_page,
    counted_lines,
    follow,
    log_lines,
    press,
)

PAINTER = r"""
echo '<script>document.title = "ran"</script><img src=x>'
printf '\033[1;3'; sleep 0.3; printf '1mred\033[0m plain \033[38;2;201;202;3mtrue\033[m\033[2K\n'
printf '10%%\r'; sleep 0.3; printf '100%%\r\n'
sleep 0.3; echo oops >&2; sleep 0.3
python3 -c '
import logging, threading, tickwork.sdk
logging.getLogger().addHandler(tickwork.sdk.LogHandler())
threading.Thread(target=logging.warning, args=["threaded"], name="loader").start()'
"""


@pytest.fixture
def run(page, installation):
    return lambda name, **task: page.goto(f"/runs/{installation.start_run(name, **task)}")


def await_lines(page, lines):
    expect(page.locator("#log .line")).to_have_text(lines)


def test_markup_stays_text_and_colours_streams_and_threads_show(page, run):
    run("painter", command=PAINTER)
    await_whole_log(page)

    log = page.locator("#log")
    assert log_lines(page)[:3] == [
        '<script>document.title = "ran"</script><img src=x>',
        "red plain true",
        "100%",
    ]
    expect(log.locator("script, img")).to_have_count(0)
    expect(log.get_by_text("red", exact=True)).to_have_css("color", "rgb(247, 120, 120)")
    expect(log.get_by_text("red", exact=True)).to_have_css("font-weight", "700")
    expect(log.get_by_text("true", exact=True)).to_have_css("color", "rgb(201, 202, 3)")
    expect(log.locator("[data-tag=stderr]")).to_have_text("oops")
    expect(log.locator("[data-tag*=loader]")).to_contain_text("threaded")
    check_page(page)

    page.get_by_label("Thread").fill("loader")
    await_lines(page, [re.compile("threaded")])
    page.get_by_label("Thread").fill("")
    page.get_by_label("Stream").select_option("stdout")
    page.get_by_label("Search the log").fill("RED PLAIN")
    await_lines(page, ["red plain true"])
    page.get_by_label("Stream").select_option("stderr")
    expect(page.get_by_text("No line matches.")).to_be_visible()


def test_the_log_goes_on_without_gap_or_repeat_after_the_web_role_dies(
    page, run, installation, tolerated
):
    tolerated += ["ERR_", "htmx:sendError", "WebSocket"]
    run("steady", command="n=0; while true; do n=$((n + 1)); echo $n; sleep 0.1; done")
    await_more_lines(page, 3)
    page.evaluate("window.isFirstLoad = true")
    duration = page.locator("#run-facts [data-since]")
    for _ in range(3):  # With no change to fetch, the page counts by itself.
        expect(duration).not_to_have_text(duration.text_content())
    expect(duration).to_have_text(re.compile(r"^(\d+m)?(\d+s)?$"))

    with page.expect_websocket():
        for process in installation.processes():
            with suppress(psutil.Error):
                if "web" in process.cmdline():
                    process.kill()
    await_more_lines(page, 30)
    assert len(counted_lines(page)) > 30

    expect(page.locator("#offline")).to_be_hidden()
    log = page.locator("#log")
    expect(log).not_to_have_js_property("scrollTop", 0)
    scroll_to(page, "top", 1)
    log.evaluate("log => log.scrollTop = 0")
    for _ in range(3):  # Far from the end, the new lines are counted but not fetched.
        count = page.locator("#log-count")
        expect(count).not_to_have_text(count.text_content())
    expect(log).to_have_js_property("scrollTop", 0)  # New lines leave a reader where they are.
    press(page, "Follow")
    expect(log).not_to_have_js_property("scrollTop", 0)

    answer(page, "Stop")
    await_whole_log(page)
    assert page.evaluate("window.isFirstLoad"), "The page was loaded anew."
    expect(page.locator("#run-timeline")).to_contain_text("Stopped by ada")


def test_lines_that_came_live_and_were_dropped_are_found_again_in_place(page, run):
    printing = "seq -f '%g 🕰' $((n * 170 + 1)) $((n * 170 + 170))"
    steps = f"for n in $(seq 0 11); do {printing}; sleep 0.2; done"
    run("clocks", command=f"sleep 1; {steps}")
    await_whole_log(page)

    page.wait_for_function(
        """() => {
            const log = document.getElementById("log");
            log.scrollTop = 0;
            return log.querySelector('[data-line="400"]');
        }"""
    )

    lines = log_lines(page)
    first = int(lines[0].split()[0])
    assert lines == [f"{number} 🕰" for number in range(first, first + len(lines))]


def await_in_sight(page, number):
    row = page.locator(f'#log .line:has([data-line="{number}"])')
    expect(row).to_have_text(str(number))
    expect(row).to_be_in_viewport()


def scroll_to(page, edge, number):
    """Keep scrolling to the top or the bottom until that line has been loaded."""
    page.wait_for_function(
        """([edge, number]) => {
            const log = document.getElementById("log");
            if (log.querySelector(`[data-line="${number}"]`)) return true;
            log.scrollTop = edge === "top" ? 0 : log.scrollHeight;
        }""",
        arg=[edge, number],
    )
    assert len(counted_lines(page)) <= 2000


def test_all_of_a_million_lines_are_in_reach(page, run):
    count = 1_000_000
    run("chatty", command=f"seq {count}")
    await_whole_log(page)
    await_in_sight(page, count)
    scroll_to(page, "top", count - 2200)

    page.get_by_label("Search the log").fill("654321")
    expect(page.locator("#log-count")).to_have_text("1 of 1,000,000 lines matches")
    page.get_by_role("link", name="Line 654321").click()
    await_in_sight(page, 654_322)
    assert page.url.endswith("?attempt=1#L654321")
    page.reload()
    await_in_sight(page, 654_321)
    expect(page.locator("#log [aria-current]")).to_have_text("654321")
    scroll_to(page, "bottom", 656_500)

    page.locator("#log").press("Home")
    await_in_sight(page, 1)
    page.get_by_label("Go to line").fill("31337")
    page.get_by_label("Go to line").press("Enter")
    await_in_sight(page, 31_337)
    press(page, "End")
    await_in_sight(page, count)

    with page.expect_download() as download:
        page.get_by_role("link", name="Download").click()
    whole = "".join(f"{number + 1}\n" for number in range(count)).encode()
    got = download.value.path().read_bytes()
    assert hashlib.sha256(got).hexdigest() == hashlib.sha256(whole).hexdigest()


def test_the_page_follows_a_retry_and_offers_the_earlier_attempt(page, run):
    command = 'echo "attempt $TICKWORK_ATTEMPT"; [ "$TICKWORK_ATTEMPT" = 2 ]'
    run("flaky", command=command, retries=1, retry_delay="2s")
    await_state(page, "Succeeded")
    await_line(page, "attempt 2")
    assert log_lines(page) == ["attempt 2"]

    follow(page, "Earlier attempt")

    await_line(page, "attempt 1")


def test_a_workflow_shows_each_steps_log_without_leaving_the_page(page, run):
    steps = [
        {"name": "extract", "command": "echo extracted"},
        {"name": "clean", "command": "sleep 0.5; echo cleaned", "after": ["extract"]},
        {"name": "enrich", "command": "echo broken; exit 3", "after": ["extract"], "retries": 1},
        {"name": "load", "command": "true", "after": ["extract", "clean", "enrich"]},
        {"name": "tidy", "command": "true", "after": ["load"], "when": "always"},
    ]
    run("pipeline", steps=steps, retry_delay=0, defaults={"retry_delay": "1s"})
    page.evaluate("window.sameDocument = true")
    await_state(page, "Failed")
    await_lines(page, ["broken"])
    expect(page.locator(".graph .step.failed")).to_contain_text("enrich")
    expect(page.locator(".gantt-attempt.failed")).to_have_count(2)
    check_page(page)

    page.locator(".graph [data-step=clean]").press("Enter")
    await_lines(page, ["cleaned"])
    page.locator("#run-children").get_by_role("link", name="extract").click()
    await_lines(page, ["extracted"])
    assert page.evaluate("window.sameDocument")
