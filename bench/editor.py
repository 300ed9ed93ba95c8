"""How long the workflow editor takes to draw a large workflow, and to show an edit of it."""

import argparse
import random
import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

from bench.findings import Findings
from bench.long_log import BROWSERS, sign_in
from tests.support.up import Up

_random = random.Random(1)
# For each step, the steps that it comes after.
SHAPES: dict[str, Callable[[int], list[int]]] = {
    "layers": lambda n: _random.sample(range(n // 10 * 10 - 10, n // 10 * 10), 2) * (n >= 10),
    "random": lambda n: _random.sample(range(n), min(n, 2)),
    "chain-after-one": lambda n: sorted({0, n - 1}) * (n > 0),
}
NEXT_FRAME = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))"


def milliseconds(page: Page, act: Callable[[], object], condition: str) -> float:
    started = time.monotonic()
    act()
    page.wait_for_function(f"() => {condition}")
    page.evaluate(NEXT_FRAME)
    return (time.monotonic() - started) * 1000


def measure(page: Page, name: str, steps: int) -> list[float]:
    keys, count = page.keyboard, "document.querySelectorAll('.box').length"
    chosen = "document.querySelector('.box [aria-current]')"
    opening = milliseconds(page, lambda: page.goto(f"/tasks/{name}/edit"), f"{count} === {steps}")
    page.locator(".box > [tabindex='0']").focus()
    choosing = milliseconds(page, lambda: keys.press("ArrowRight"), chosen)
    adding = milliseconds(page, lambda: keys.press("a"), f"{count} === {steps + 1}")
    command = page.get_by_role("textbox", name="Command", exact=True)
    typing = milliseconds(page, lambda: command.fill("typed"), f"/typed/.test({chosen}.ariaLabel)")
    return [opening, choosing, adding, typing]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=200)
    parser.add_argument("--rounds", type=int, default=5)
    flags = parser.parse_args()
    if not (program := next(filter(None, map(shutil.which, BROWSERS)), None)):
        sys.exit(f"None of {', '.join(BROWSERS)} is on the PATH.")
    findings = Findings("Median ms", "Open the page", "Choose a step", "Add one", "Type in it")
    with tempfile.TemporaryDirectory() as folder, Up(Path(folder)) as up, sync_playwright() as play:
        page = play.chromium.launch(executable_path=program).new_page(base_url=up.url)
        page.on("dialog", lambda leaving: leaving.accept())
        sign_in(page, up.await_admin_link())
        for name, earlier in SHAPES.items():
            steps = [
                {
                    "name": f"s{n}",
                    "command": f"./job.sh {n}",
                    "after": [f"s{e}" for e in earlier(n)],
                }
                for n in range(flags.steps)
            ]
            rounds = []
            for number in range(flags.rounds):
                # Another text each time, or the server would remember having read it.
                steps[0]["command"] = f"./round.sh {number}"
                up.api("PUT", f"/projects/default/tasks/{name}", json={"steps": steps})
                rounds.append(measure(page, name, flags.steps))
            opening, choosing, *edits = map(statistics.median, zip(*rounds, strict=True))
            is_met = choosing < 100 and max(edits) < 1000
            target = "a choice in 100 ms, an edit in 1 s"
            findings.judge(name, opening, choosing, *edits, target=target, is_met=is_met)
    print(findings)


if __name__ == "__main__":
    main()
