import json
import os
import pwd
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.cluster import tickwork
from tests.support.up import Up, plain_env
from tests.support.waiting import wait_until
from tickwork.cli.crontab_files import gather, machine_zone
from tickwork.cli.errors import BadInput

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


def test_an_imported_job_runs_as_under_cron(tmp_path):
    crontab = tmp_path / "crontab"
    crontab.write_text("0 0 29 2 * echo $LOGNAME $PWD $SHELL $PATH $(cat)%from%cron\n")
    with Up(tmp_path, f"--allow-user={ME.pw_name}") as up:
        wait_until(lambda: up.api("GET", "/nodes").json()["items"], "the node")
        node = up.api("GET", "/nodes").json()["items"][0]["name"]

        done = up.command("import-crontab", str(crontab), f"--node={node}")

        assert "Warning" not in done.stdout
        (resume,) = [line for line in done.stdout.splitlines() if "tasks resume" in line]
        assert up.command(*resume.split()[1:]).returncode == 0
        (task,) = up.api("GET", "/projects/default/tasks").json()["items"]
        assert not task["paused"]
        run = up.api("POST", f"/projects/default/tasks/{task['name']}/runs").json()
        up.await_output(run["id"], f"{ME.pw_name} {ME.pw_dir} /bin/sh /usr/bin:/bin from cron\n")
