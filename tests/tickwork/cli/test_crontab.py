import json
import os
import pwd
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.cluster import tickwork
from tests.support.up import plain_env
from tickwork.cli.errors import BadInput
from tickwork.cli.remote.crontab_files import gather, machine_zone

ME = pwd.getpwuid(os.getuid())


@pytest.fixture
def command(tmp_path):
    def command(*arguments, stdin=""):
        env = plain_env(tmp_path, PYTHONPATH=os.pathsep.join(sys.path), PYTHONPROFILEIMPORTTIME="1")
        env["PYTHONIOENCODING"] = "ascii"
        line = tickwork("import-crontab", *arguments)
        return subprocess.run(line, env=env, input=stdin, capture_output=True, text=True)

    return command


def test_a_dry_run_needs_no_server_and_no_django(command):
    done = command("-", "--dry-run", "--json", "--node=web-1", stdin="@daily backup\nnonsense\n")

    report = json.loads(done.stdout)
    assert [task["user"] for task in report["tasks"]] == [ME.pw_name]
    assert [error["line"] for error in report["errors"]] == [2]
    assert done.returncode == 1
    assert "pydantic" in done.stderr
    assert "django.db" not in done.stderr
    assert "django.utils" not in done.stderr


def test_the_preview_in_a_terminal(command):
    done = command("-", "--dry-run", "--user=no-such-one", stdin="@daily echo \x1b[2J é")

    assert done.returncode == 0
    assert "\x1b" not in done.stdout
    for text in ("At 00:00 every day", "Next: ", "is unknown on", "--allow-user no-such-one"):
        assert text in done.stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [(["-"], "--node NAME"), (["-", "--dry-run", "--tz=Mars"], "--tz: unknown time zone")],
)
def test_bad_flags(command, arguments, cause):
    done = command(*arguments)

    assert done.returncode == 2
    assert cause in done.stderr


def test_a_folder_is_read_as_cron_reads_it(tmp_path):
    (folder := tmp_path / "cron.d").mkdir()
    for name in ("shop", "shop.dpkg-old", "shop~", "shop.disabled"):
        (folder / name).write_text("@daily root dump\n")
    os.mkfifo(folder / "pipe")

    files, warnings = gather(str(folder), system=False, user=None)

    assert [(Path(file.path).name, file.system) for file in files] == [("shop", True)]
    assert len(warnings) == 4


def test_a_missing_or_huge_file(tmp_path):
    with pytest.raises(BadInput, match="No such file"):
        gather(str(tmp_path / "crontab"), system=False, user=None)
    (tmp_path / "crontab").write_text("#" * 300_000)
    with pytest.raises(BadInput, match="at most 256 KiB"):
        gather(str(tmp_path / "crontab"), system=False, user=None)


def test_the_machine_s_zone(tmp_path):
    assert machine_zone(tmp_path) == "UTC"
    (zone := tmp_path / "zoneinfo/Asia/Tokyo").parent.mkdir(parents=True)
    zone.touch()
    (tmp_path / "localtime").symlink_to(zone)
    assert machine_zone(tmp_path) == "Asia/Tokyo"
    zone.replace(tmp_path / "localtime")
    with pytest.raises(BadInput, match="--tz"):
        machine_zone(tmp_path)
