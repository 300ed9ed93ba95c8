"""What a log of a million lines costs the browser, and how long a search to its end takes."""

import secrets
import shutil
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import Page, expect, sync_playwright

from tests.support.up import Up

LINES = 1_000_000
TIMEOUT = 300_000
BROWSERS = ("chromium", "chromium-browser", "google-chrome")
SCROLL_UP_TO = """number => {
    const log = document.getElementById("log");
    if (log.querySelector("[data-line]").dataset.line <= number) return true;
    log.scrollTop = 0;
}"""


def sign_in(page: Page, link: str) -> None:
    page.goto(link)
    page.get_by_label("User name").fill("bench")
    page.get_by_label("Password").fill(secrets.token_urlsafe())
    page.get_by_label("Password").press("Enter")
    page.wait_for_url(lambda url: "/setup/" not in url)


def heap_megabytes(page: Page) -> float:
    tools = page.context.new_cdp_session(page)
    tools.send("HeapProfiler.collectGarbage")
    return float(tools.send("Runtime.getHeapUsage")["usedSize"]) / 1e6


def measure(page: Page) -> None:
    expect(page.locator("#log-status")).to_have_text("Complete", timeout=TIMEOUT)
    for distance in (3000, 10_000):
        page.wait_for_function(SCROLL_UP_TO, arg=LINES - distance)
        rows = page.locator("#log .line").count()
        print(f"After {distance:,} lines: {rows:,} rows, {heap_megabytes(page):.1f} MB of heap")
    started = time.monotonic()
    page.get_by_label("Search the log").fill(f"{LINES - 1:049}")
    page.wait_for_selector(f"#log-count:text-is('1 of {LINES:,} lines matches')")
    print(f"A search to the last lines: {time.monotonic() - started:.1f} s")


def main() -> None:
    if not (program := next(filter(None, map(shutil.which, BROWSERS)), None)):
        sys.exit(f"None of {', '.join(BROWSERS)} is on the PATH.")
    with tempfile.TemporaryDirectory() as folder, Up(Path(folder)) as up, sync_playwright() as play:
        run_id = up.start_run("chatty", command=f"seq -f %049.0f {LINES}", max_log=100 * LINES)
        page = play.chromium.launch(executable_path=program).new_page(base_url=up.url)
        page.set_default_timeout(TIMEOUT)
        sign_in(page, up.await_admin_link())
        page.goto(f"/runs/{run_id}")
        measure(page)


if __name__ == "__main__":
    main()
