"""Runs one crontab under a real cron daemon and under Tickwork, and compares what each job sees.

It needs root. The daemon gets a mount namespace of its own, in which it finds no other crontab.
"""

import argparse
import difflib
import os
import pwd
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.support.up import Up

USER = "daemon"  # Every Debian has it, with a home folder that exists.
# Each job writes what it sees to a file of its own.
JOBS = {
    "user": "id; umask",
    "folder": "pwd; echo $HOME",
    "environment": "env | grep -v ^TICKWORK_ | sort",
    "no-input": "wc -c",
    "hash": "echo '#kept' a#b",
    "percent": r"printf '\%s\n' 100\%",
    "backslashes": r"printf '\%s\n' 'a\\b'",
    "input": r"cat%first%%90\% full\n",
    "exit-with-a-child": "(sleep 2; echo survived) &",
}
LATER_JOBS = {
    "variables": r'''printf '[\%s]\n' "$SPACED" "$QUOTED" "$LITERAL" "$EMPTY" "$LOGNAME"''',
    "other-shell": 'echo "$0" "${BASH_VERSION:+bash}" {1..3} "it\'s"; pwd',
}
VARIABLES = """\
SPACED = north east # no comment
QUOTED="  two  "
LITERAL=$HOME/bin
EMPTY=""
LOGNAME=other
HOME=/tmp
SHELL=/bin/bash
"""
ISOLATED = """
for folder in /run /var/spool /etc/cron.d; do [ ! -d $folder ] || mount -t tmpfs none $folder; done
[ ! -e /etc/crontab ] || mount --bind /dev/null /etc/crontab
mkdir -p /var/spool/cron/crontabs
install -m 600 -o "$3" "$2" "/var/spool/cron/crontabs/$3"
exec env -i "$1" -f
"""


def crontab_text(out: Path) -> str:
    def lines(jobs: dict[str, str]) -> str:
        return "".join(f"* * * * * exec >{out}/{name} 2>&1; {job}\n" for name, job in jobs.items())

    return 'MAILTO=""\n' + lines(JOBS) + VARIABLES + lines(LATER_JOBS)


def write_crontab(folder: Path, side: str) -> Path:
    (folder / side).mkdir()
    os.chown(folder / side, pwd.getpwnam(USER).pw_uid, -1)
    (path := folder / f"{side}.crontab").write_text(crontab_text(folder / side))
    return path


def run_both(folder: Path, daemon: str) -> None:
    isolated = ["unshare", "--mount", "--propagation=private", "sh", "-ec", ISOLATED, "sh"]
    with Up(folder, f"--allow-user={USER}", from_nothing=True) as up:
        up.await_admin_link()
        crontab = write_crontab(folder, "tickwork")
        for command in (
            ["import-crontab", str(crontab), "--group=default", f"--user={USER}"],
            ["tasks", "resume", f"--tag=cron:group-default:{USER}"],
        ):
            if (done := up.command(*command)).returncode:
                sys.exit(done.stderr)
        cron = subprocess.Popen(
            [*isolated, daemon, write_crontab(folder, "cron"), USER], start_new_session=True
        )
        try:
            # To the next minute that both have surely seen coming, and until its jobs are done.
            time.sleep(60 - (time.time() + 3) % 60 + 3 + 15)
        finally:
            os.killpg(cron.pid, signal.SIGTERM)
            cron.wait()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cron", default=shutil.which("cron"), help="the daemon's program")
    if not (daemon := parser.parse_args().cron) or os.geteuid():
        sys.exit("Run this as root, and name Debian's daemon with --cron if it is not installed.")
    with tempfile.TemporaryDirectory() as name:
        (folder := Path(name)).chmod(0o755)
        run_both(folder, daemon)
        for job in JOBS | LATER_JOBS:
            outputs = [folder / side / job for side in ("cron", "tickwork")]
            if missing := [path.parent.name for path in outputs if not path.exists()]:
                sys.exit(f"The job {job} did not run under {' or '.join(missing)}.")
            under_cron, under_tickwork = (path.read_text().splitlines() for path in outputs)
            print(f"{job}: {'the same' if under_cron == under_tickwork else 'differs'}")
            for line in difflib.ndiff(under_cron, under_tickwork):
                if side := {" ": "both", "-": "cron", "+": "tickwork"}.get(line[0]):
                    print(f"  {side:9} {line[2:]}")


if __name__ == "__main__":
    main()
