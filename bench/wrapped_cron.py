"""Runs a crontab under a real cron daemon, plain and wrapped, and compares the mail of each.

One wrapped copy reports to Tickwork, and one to a port that never answers. It needs root. The
daemon gets a mount namespace of its own, in which it finds no other crontab.
"""

import argparse
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from bench.beside_cron import ISOLATED, JOBS, LATER_JOBS, USER, VARIABLES
from tests.support.up import Up

MORE_JOBS = {
    "failure": "echo out; echo err >&2; printf 'no newline'; exit 3",
    "comment": "echo before # it's after",
    "silent": "true",
    "large": "seq 40000",
}
# Cron's mail goes to a file for each message, in a folder that hides /usr/sbin from the daemon.
SENDMAIL = '#!/bin/sh\ncat > "$(mktemp {}/XXXXXX)"\n'
WITH_MAIL = 'mount --bind "$4" /usr/sbin\n' + ISOLATED


def crontab_text() -> str:
    def lines(jobs: dict[str, str]) -> str:
        return "".join(f"* * * * * : job-{name}; {job}\n" for name, job in jobs.items())

    return lines(JOBS | MORE_JOBS) + VARIABLES + lines(LATER_JOBS)


def start_cron(folder: Path, daemon: str, text: str) -> subprocess.Popen[bytes]:
    (mail := folder / "mail").mkdir(parents=True)
    mail.chmod(0o777)
    (programs := folder / "sbin").mkdir()
    (programs / "sendmail").write_text(SENDMAIL.format(mail))
    (programs / "sendmail").chmod(0o755)
    (folder / "crontab").write_text(text)
    isolated = ["unshare", "--mount", "--propagation=private", "sh", "-ec", WITH_MAIL, "sh"]
    arguments = [shutil.copy(daemon, folder), folder / "crontab", USER, programs]
    return subprocess.Popen([*isolated, *arguments], start_new_session=True)


def mail_in(folder: Path) -> dict[str, str]:
    messages = (path.read_text().partition("\n\n") for path in (folder / "mail").iterdir())
    return {re.findall(r"job-([\w-]+)", head)[0]: body for head, _, body in messages}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cron", default=shutil.which("cron"), help="the daemon's program")
    if not (daemon := parser.parse_args().cron) or os.geteuid():
        sys.exit("Run this as root, and name Debian's daemon with --cron if it is not installed.")
    with (
        tempfile.TemporaryDirectory() as name,
        Up(folder := Path(name)) as up,
        socket.create_server(("127.0.0.1", 0)) as deaf,
    ):
        folder.chmod(0o755)
        up.await_admin_link()
        (path := folder / "crontab").write_text(crontab_text())
        wrapped = up.command("import-crontab", str(path), "--watch", f"--user={USER}").stdout
        hanging = wrapped.replace(up.bind, f"127.0.0.1:{deaf.getsockname()[1]}")
        sides = {"plain": crontab_text(), "wrapped": wrapped, "hanging": hanging}
        crons = [start_cron(folder / side, daemon, text) for side, text in sides.items()]
        try:
            # To the next minute that all have surely seen coming, and until its jobs are done.
            time.sleep(60 - (time.time() + 3) % 60 + 3 + 15)
        finally:
            for cron in crons:
                os.killpg(cron.pid, signal.SIGTERM)
                cron.wait()
        plain, *others = (mail_in(folder / side) for side in sides)
        # Debian's cron drops what is printed after the job's shell has exited.
        plain.setdefault("exit-with-a-child", "survived\n")
        runs = up.api("GET", "/projects/default/runs").json()["items"]
    for job in JOBS | MORE_JOBS | LATER_JOBS:
        differing = [mail.get(job) for mail in others if mail.get(job) != plain.get(job)]
        verdict = f"{plain.get(job)!r} became {differing}" if differing else "the same"
        print(f"{job} ({len(plain.get(job, '')):,} characters of mail): {verdict}")
    print("Exit codes in Tickwork:", sorted((run["exit_code"] for run in runs), key=str))
    sys.exit(others != [plain, plain])


if __name__ == "__main__":
    main()
