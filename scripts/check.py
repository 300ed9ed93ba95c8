#!/usr/bin/env python3
"""Install what the tests need, then run the linters and the tests.

Arguments go to pytest. With --mysql, the tests run on MySQL 8.4 instead of MariaDB.
"""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import system_packages
from bootstrap import ROOT, prepare_environment, require_supported_python, say

LINTERS = (["ruff", "check"], ["ruff", "format", "--check"], ["mypy"], ["lint-imports"])
# Twice two cores: many tests mostly wait for real processes.
WORKERS = "4"
# The browser's tests always use SQLite, so the pages meet it there.
SQLITE_TESTS = ["tests/tickwork/core", "tests/webui/api"]
# Arguments that choose tests. A second run, on SQLite, would find none or the wrong ones.
SELECTORS = ("tests", "./tests", str(ROOT / "tests"), "-k", "-m", "--lf", "--last-failed")
PIP_ARGUMENTS = ["-r", "requirements.txt", "-r", "requirements-dev.txt", "--editable", "."]
HOW_TO_GET_MYSQL = """\
--mysql needs TICKWORK_TEST_MYSQLD to name MySQL 8.4's mysqld. To get it from conda-forge:
micromamba create -p ~/mysql84 -c conda-forge mysql-server=8.4
export TICKWORK_TEST_MYSQLD=~/mysql84/bin/mysqld"""


def checks(arguments: "list[str]") -> "list[list[str]]":
    pytest = ["pytest", "-n", WORKERS, "--dist=worksteal", "--database"]
    extra = [argument for argument in arguments if argument != "--mysql"]
    if "--mysql" in arguments:
        return [*LINTERS, [*pytest, "mysql", *extra]]
    on_mariadb = [*LINTERS, [*pytest, "mariadb", *extra]]
    if any(argument.startswith(SELECTORS) for argument in extra):
        return on_mariadb
    return [*on_mariadb, [*pytest, "sqlite", *SQLITE_TESTS, *extra]]


def passes(programs: Path, command: "list[str]") -> bool:
    say(f"\n$ {shlex.join(command)}")
    return subprocess.call([programs / command[0], *command[1:]], cwd=ROOT) == 0


def main(arguments: "list[str]") -> None:
    require_supported_python()
    if "--mysql" in arguments and not shutil.which(os.environ.get("TICKWORK_TEST_MYSQLD", "")):
        sys.exit(HOW_TO_GET_MYSQL)
    system_packages.install_missing()
    programs = prepare_environment(".venv-test", PIP_ARGUMENTS)
    # The tests start hundreds of processes, and each would compile the source anew.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    failed = [command for command in checks(arguments) if not passes(programs, command)]
    if failed:
        sys.exit("\n".join(["", *(f"Failed: {shlex.join(command)}" for command in failed)]))
    say("\nAll checks passed.")


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except KeyboardInterrupt:
        sys.exit(130)
