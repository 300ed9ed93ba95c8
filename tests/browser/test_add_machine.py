"""From the Nodes page to a real agent's imported crontab, and its revocation."""

import getpass
import os
import signal
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest
from playwright.sync_api import expect

from tests.browser.steps import answer, check_page, follow, press
from tests.support.up import Up, plain_env

USER = "daemon" if os.geteuid() == 0 else getpass.getuser()
CRONTAB = "#!/bin/sh\necho '30 2 29 2 * /srv/bin/leap-day'\n"


@pytest.fixture(scope="module")
def installation(tmp_path_factory):
    """Its own, as the other tests expect one node."""
    with Up(tmp_path_factory.mktemp("up")) as up:
        yield up


@pytest.fixture
def cookies():
    return []


@contextmanager
def machine(line, folder):
    """It runs the line, and its tasks find a `crontab` of the test's."""
    with tempfile.TemporaryDirectory() as programs:
        Path(programs, "crontab").write_text(CRONTAB)
        for path in (Path(programs), Path(programs, "crontab")):
            path.chmod(0o755)
        (folder / "env").write_text(f"PATH={programs}:/usr/bin:/bin\n")
        command = ["sh", "-c", f"{line} --env-file env"]
        with subprocess.Popen(command, cwd=folder, env=plain_env(folder)) as shell:
            try:
                yield shell
            finally:
                with suppress(psutil.Error):
                    for process in psutil.Process(shell.pid).children(recursive=True):
                        process.send_signal(signal.SIGKILL)


def test_a_machine_is_added_its_crontab_imported_and_its_access_ended(page, tmp_path):
    page.goto("/nodes")
    follow(page, "Add a machine")
    page.get_by_label("Name").fill("far")
    page.get_by_label("Users").fill(USER)
    press(page, "Show the line")
    expect(page.get_by_text("Waiting for the machine")).to_be_visible()
    check_page(page)

    with machine(page.get_by_label("Run this on the machine").input_value(), tmp_path) as agent:
        expect(page.get_by_role("heading", name="far has joined")).to_be_visible()
        press(page, "Import its crontabs")
        expect(page.get_by_text("/srv/bin/leap-day", exact=True)).to_be_visible()
        check_page(page)
        for box in page.get_by_role("checkbox").all():
            box.set_checked(USER in box.get_attribute("value"))
        page.get_by_label("Time zone").fill("Europe/Berlin")
        press(page, "Preview again")
        press(page, "Import 1 job")
        follow(page, "Show these tasks")
        expect(page.get_by_role("link", name="far.leap-day-").first).to_be_visible()

        page.goto("/nodes/far")
        assert "refused from now on" in answer(page, "Revoke")
        expect(page.locator("h1 .badge")).to_have_text("Revoked")
        assert agent.wait(timeout=60) != 0
