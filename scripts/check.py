#!/usr/bin/env python3
"""Install what the tests need, then run the tests, and the linters beside them.

Arguments go to pytest. With --mysql, the tests run on MySQL 8.4 instead of MariaDB.
"""

import os
import shlex
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import system_packages
from bootstrap import ROOT, prepare_environment, require_supported_python, say

LINTERS = (["ruff", "check"], ["ruff", "format", "--check"], ["mypy"], ["lint-imports"])
# Twice two cores: many tests mostly wait for real processes.
WORKERS = "4"
# The browser's tests always use SQLite, so the pages meet it there.
SQLITE_TESTS = ["tests/tickwork/core", "tests/webui/api", "tests/releases"]
# Arguments that choose tests. A second run, on SQLite, would find none or the wrong ones.
SELECTORS = ("tests", "./tests", str(ROOT / "tests"), "-k", "-m", "--lf", "--last-failed")
PIP_ARGUMENTS = ["-r", "requirements.txt", "-r", "requirements-dev.txt", "--editable", "."]
HOW_TO_GET_MYSQL = """\
--mysql needs TICKWORK_TEST_MYSQLD to name MySQL 8.4's mysqld. To get it from conda-forge:
micromamba create -p ~/mysql84 -c conda-forge mysql-server=8.4
export TICKWORK_TEST_MYSQLD=~/mysql84/bin/mysqld"""


def checks(arguments: "list[str]") -> "tuple[list[str], list[list[str]]]":
    """The main run of the tests, and what runs beside it, one after the other."""
    pytest = ["pytest", "-n", WORKERS, "--dist=worksteal", "--database"]
    extra = [argument for argument in arguments if argument != "--mysql"]
    if "--mysql" in arguments:
        return [*pytest, "mysql", *extra], [*LINTERS]
    on_mariadb = [*pytest, "mariadb", *extra]
    if any(argument.startswith(SELECTORS) for argument in extra):
        return on_mariadb, [*LINTERS]
    on_sqlite = ["pytest", "--database", "sqlite", "-o", "cache_dir=.pytest_cache/sqlite"]
    on_sqlite += ["-m", "database"]
    return on_mariadb, [*LINTERS, [*on_sqlite, *SQLITE_TESTS, *extra]]


def passes(programs: Path, command: "list[str]") -> bool:
    say(f"\n$ {shlex.join(command)}")
    return subprocess.call([programs / command[0], *command[1:]], cwd=ROOT) == 0


def passes_aside(programs: Path, command: "list[str]") -> bool:
    """Its output comes in one piece, so that it stays apart from that of the main run."""
    ended = subprocess.run(
        [programs / command[0], *command[1:]],
        cwd=ROOT,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    say(f"\n$ {shlex.join(command)}\n{ended.stdout}")
    return ended.returncode == 0


def failures(programs: Path, tests: "list[str]", others: "list[list[str]]") -> "list[list[str]]":
    aside = ThreadPoolExecutor(1)
    try:
        results = aside.map(lambda command: passes_aside(programs, command), others)
        passed = [passes(programs, tests), *results]
    finally:
        aside.shutdown(cancel_futures=True)  # After Ctrl-C, nothing more starts.
    return [command for command, ok in zip([tests, *others], passed, strict=True) if not ok]


def main(arguments: "list[str]") -> None:
    require_supported_python()
    if "--mysql" in arguments and not shutil.which(os.environ.get("TICKWORK_TEST_MYSQLD", "")):
        sys.exit(HOW_TO_GET_MYSQL)
    system_packages.install_missing()
    programs = prepare_environment(".venv-test", PIP_ARGUMENTS)
    # The tests start hundreds of processes, and each would compile the source anew.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    failed = failures(programs, *checks(arguments))
    if failed:
        sys.exit("\n".join(["", *(f"Failed: {shlex.join(command)}" for command in failed)]))
    say("\nAll checks passed.")


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except KeyboardInterrupt:
        sys.exit(130)
