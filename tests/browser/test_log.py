import hashlib
from contextlib import suppress

import psutil
from playwright.sync_api import expect

from tests.browser.steps import await_line, await_state, await_whole_log, log_lines, press, run

PAINTER = r"""
echo '<script>document.title = "ran"</script><img src=x>'
printf '\033[1;3'; sleep 0.3; printf '1mred\033[0m plain \033[38;2;1;2;3mtrue\033[m\033[2K\n'
printf '10%%\r'; sleep 0.3; printf '100%%\r\n'
sleep 0.3; echo oops >&2; sleep 0.3
python3 -c '
import logging, threading, tickwork.sdk
logging.getLogger().addHandler(tickwork.sdk.LogHandler())
threading.Thread(target=logging.warning, args=["threaded"], name="loader").start()'
"""


def test_markup_stays_text_and_colours_streams_and_threads_show(page):
    run(page, "painter", PAINTER)
    await_whole_log(page)

    log = page.locator("#log")
    assert log_lines(page)[:4] == [
        '<script>document.title = "ran"</script><img src=x>',
        "red plain true",
        "100%",
        "oops",
    ]
    expect(log.locator("script, img")).to_have_count(0)
    expect(log.get_by_text("red", exact=True)).to_have_css("color", "rgb(247, 120, 120)")
    expect(log.get_by_text("red", exact=True)).to_have_css("font-weight", "700")
    expect(log.get_by_text("true", exact=True)).to_have_css("color", "rgb(1, 2, 3)")
    expect(log.locator("[data-tag=stderr]")).to_have_text("oops")
    expect(log.locator("[data-tag*=loader]")).to_contain_text("threaded")


def test_the_log_goes_on_without_gap_or_repeat_after_the_web_role_dies(
    page, installation, complaints
):
    run(page, "steady", "n=0; while true; do n=$((n + 1)); echo $n; sleep 0.1; done")
    await_line(page, "5")
    page.evaluate("window.sameDocument = true")

    for process in installation.processes():
        with suppress(psutil.Error):
            if "web" in process.cmdline():
                process.kill()
    expect(page.locator("#log-status")).to_contain_text("Reconnecting")
    before = len(log_lines(page))
    await_line(page, str(before + 30))

    expect(page.locator("#offline")).to_be_hidden()
    log = page.locator("#log")
    expect(log).not_to_have_js_property("scrollTop", 0)
    log.evaluate("log => log.scrollTop = 0")
    await_line(page, str(len(log_lines(page)) + 5))
    expect(log).to_have_js_property("scrollTop", 0)  # New lines leave a reader where they are.
    press(page, "Follow")
    expect(log).not_to_have_js_property("scrollTop", 0)

    press(page, "Stop")
    await_whole_log(page)
    lines = log_lines(page)
    assert lines == [str(number + 1) for number in range(len(lines))]
    assert page.evaluate("window.sameDocument")
    lost_connection = ("ERR_", "htmx:sendError", "htmx:afterRequest", "WebSocket")
    complaints[:] = [text for text in complaints if not any(x in text for x in lost_connection)]


def test_a_large_log_shows_its_end_and_downloads_whole(page):
    count = 1_000_000
    run(page, "chatty", f"seq {count}")
    await_whole_log(page)

    for _ in ("while it was written", "afterwards"):
        await_line(page, str(count))
        expect(page.get_by_text("only the end of the log")).to_be_visible()
        assert log_lines(page) == [str(number + 1) for number in range(count - 5000, count)]
        page.reload()

    with page.expect_download() as download:
        page.get_by_role("link", name="Download").click()
    whole = "".join(f"{number + 1}\n" for number in range(count)).encode()
    got = download.value.path().read_bytes()
    assert hashlib.sha256(got).hexdigest() == hashlib.sha256(whole).hexdigest()


def test_the_page_follows_a_retry_and_offers_the_earlier_attempt(page):
    command = 'echo "attempt $TICKWORK_ATTEMPT"; [ "$TICKWORK_ATTEMPT" = 2 ]'
    run(page, "flaky", command, retries="1", retry_delay="2s")
    await_state(page, "Succeeded")
    await_line(page, "attempt 2")
    assert log_lines(page) == ["attempt 2"]

    page.get_by_role("link", name="show log").click()

    await_line(page, "attempt 1")
