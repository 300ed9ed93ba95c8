"""Takes the README's pictures of a fresh `tickwork up --demo`. It needs Chromium and pngquant.

The console looks best with the fonts Inter and JetBrains Mono.

python scripts/screenshots.py [--into FOLDER]
"""

import argparse
import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import httpx
from playwright.sync_api import Locator, Page, sync_playwright

T = TypeVar("T")

IMAGES = Path(__file__).parents[1] / "docs" / "images"
TICKWORK = [sys.executable, "-m", "tickwork.cli"]
BROWSERS = ("chromium", "chromium-browser", "google-chrome")
PROJECT = "/projects/default"
PATIENCE = 180


class Demo:
    def __init__(self, url: str, home: str) -> None:
        self.url, self._home = url, home
        token = self.command("token", "create", "screenshots", "--superuser")
        self._headers = {"Authorization": f"Bearer {token}"}

    def command(self, *arguments: str) -> str:
        env = _environment(self._home)
        return subprocess.check_output([*TICKWORK, *arguments], env=env, text=True).strip()

    def get(self, path: str) -> Any:
        answer = httpx.get(f"{self.url}/api/v1{path}", headers=self._headers, timeout=30)
        return answer.raise_for_status().json()

    def running(self, task: str, is_ready: Callable[[int], bool]) -> int:
        """Wait until a run of the task executes, and has got far enough to be worth a picture."""

        def find() -> int | None:
            runs = self.get(f"{PROJECT}/runs?task={task}&state=running")["items"]
            return next((run["id"] for run in runs if is_ready(run["id"])), None)

        return _wait_for(find, f"a run of {task}")

    def is_half_done(self, run_id: int) -> bool:
        progress = self.get(f"/runs/{run_id}")["attempts"][-1]["progress"]
        return bool(0.4 <= (progress or 0) <= 0.7)

    def is_calm(self, _run_id: int) -> bool:
        """Only the two tasks fail that always do, so the Overview has room for what runs."""
        return len(self.get(f"{PROJECT}/tasks?state=failing")["items"]) == 2

    def is_asking(self, run_id: int) -> bool:
        steps = self.get(f"{PROJECT}/runs?parent={run_id}&state=waiting")["items"]
        return any(step["approval"] for step in steps)


def _environment(home: str) -> dict[str, str]:
    others = {name: text for name, text in os.environ.items() if not name.startswith("TICKWORK_")}
    return others | {"TICKWORK_HOME": home}


def _wait_for(find: Callable[[], T | None], what: str) -> T:
    deadline = time.monotonic() + PATIENCE
    while not (found := find()):
        if time.monotonic() > deadline:
            sys.exit(f"Gave up waiting for {what}.")
        time.sleep(0.3)
    return found


@contextmanager
def started_demo() -> Iterator[Demo]:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        bind = f"127.0.0.1:{probe.getsockname()[1]}"
    command = [*TICKWORK, "up", "--demo", "--name=app-1", f"--bind={bind}"]
    with tempfile.TemporaryDirectory() as folder:
        env = _environment(f"{folder}/tickwork")
        with subprocess.Popen(command, env=env, stdout=subprocess.PIPE) as up:
            try:
                # It says nothing until the console answers.
                if not (up.stdout and up.stdout.readline()):
                    sys.exit("The demo did not start.")
                yield Demo(f"http://{bind}", f"{folder}/tickwork-demo")
            finally:
                up.send_signal(signal.SIGINT)
                up.send_signal(signal.SIGTERM)  # The second signal stops what still runs.


@contextmanager
def signed_in(demo: Demo) -> Iterator[Page]:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=_program(*BROWSERS))
        page = browser.new_page(base_url=demo.url, viewport={"width": 1280, "height": 860})
        page.goto(demo.command("admin-link"))
        page.get_by_label("User name").fill("ada")
        page.get_by_label("Password").fill(secrets.token_urlsafe())
        page.get_by_label("Password").press("Enter")
        page.wait_for_url(lambda url: "/setup/" not in url)
        yield page


def _program(*names: str) -> str:
    program = next(filter(None, map(shutil.which, names)), None)
    return program or sys.exit(f"Install {names[0]}: it is not on the PATH.")


def show(page: Page, path: str, text: str) -> Locator:
    """Open the page, and wait for this text on it."""
    answer = page.goto(path)
    if not (answer and answer.ok):
        sys.exit(f"The page {path} could not be opened.")
    (found := page.get_by_text(text).filter(visible=True).first).wait_for()
    return found


def save(page: Page, file: Path) -> None:
    page.screenshot(path=file, animations="disabled")
    subprocess.run([_program("pngquant"), "--nofs", "--force", "--output", file, file], check=True)
    print(f"{file}: {file.stat().st_size // 1024} KiB")


def take_pictures(demo: Demo, folder: Path) -> None:
    with signed_in(demo) as page:
        show(page, f"/runs/{demo.running('release-shop', demo.is_asking)}", "migrate")
        save(page, folder / "workflow.png")
        show(page, "/tasks/release-shop/edit", "each of").click()
        page.get_by_text("What to run").evaluate(
            "title => scrollBy(0, title.getBoundingClientRect().top - 40)"
        )
        save(page, folder / "editor.png")
        show(page, f"/runs/{demo.running('import-orders', demo.is_half_done)}", "has no postcode")
        save(page, folder / "run.png")
        demo.running("import-orders", demo.is_calm)
        show(page, "/", "renew-certificate")
        save(page, folder / "overview.png")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--into", type=Path, default=IMAGES, metavar="FOLDER")
    flags = parser.parse_args()
    for names in (BROWSERS, ["pngquant"]):
        _program(*names)  # Fail before the demo starts.
    with started_demo() as demo:
        take_pictures(demo, flags.into)


if __name__ == "__main__":
    main()
