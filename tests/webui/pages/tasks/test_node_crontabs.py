"""Importing a machine's crontabs. The readers' own commands run here, on a made-up /etc."""

import re
import subprocess

import pytest

from tests.support.artifacts import leave
from tests.support.domain import PaperNode
from tests.support.teams import api_as, console_as, make_project
from tests.webui.pages.support import words
from tickwork.core.importing.crontabs import machine
from tickwork.core.models import Run, Task
from tickwork.schedules.crontab import wrapping

CRONTAB = """#!/bin/sh
case $USER in
  alice) printf '30 2 * * * backup caf\\303\\251\\r\\n' ;;
  bob) echo 'no crontab for bob' >&2; exit 1 ;;
  *) echo 'Permission denied' >&2; exit 1 ;;
esac
"""


@pytest.fixture
def node(project):
    return PaperNode("far", users=["alice", "bob", "cy", "nobody"])


@pytest.fixture
def execute(node, tmp_path):
    (etc := tmp_path / "etc").joinpath("cron.d").mkdir(parents=True)
    (etc / "cron.d/shop").write_text("@hourly www-data /srv/poll\n61 * * * * root broken")
    (etc / "cron.d/shop.dpkg-old").write_text("@hourly www-data /srv/old\n")
    (etc / "localtime").symlink_to("/usr/share/zoneinfo/Europe/Berlin")
    (tmp_path / "crontab").write_text(CRONTAB)
    (tmp_path / "crontab").chmod(0o755)

    def execute():
        for attempt in node.claim():
            spec = attempt.run.definition.spec
            env = {"PATH": f"{tmp_path}:/usr/bin:/bin", "USER": spec.user or ""}
            (left := tmp_path / attempt.token).mkdir()
            env["TICKWORK_ARTIFACTS"] = str(left)
            command = ["sh", "-c", spec.command.replace("/etc/", f"{etc}/")]
            done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
            assert not done.stdout  # Every viewer could read it.
            for file in left.iterdir():
                leave(attempt, {file.name: file.read_bytes().replace(bytes(etc), b"/etc")})
            node.finish(attempt, exit_code=done.returncode)

    return execute


def confirm(console, url, page, **fields):
    digest = re.search(r'name="confirmed" value="(\w+)"', page.text)[1]
    return console.post(url, {"timezone": "Europe/Berlin", "confirmed": digest, **fields})


def test_what_the_machine_has_is_previewed_and_becomes_paused_tasks_of_its_node(console, execute):
    url = console.post("/nodes/far/read-crontabs")["Location"]
    assert "Reading them on far" in words(console.get(url))
    execute()

    page = console.get(url)
    assert "Left out /etc/cron.d/shop.dpkg-old" in words(page)
    assert "Line 2 of /etc/cron.d/shop" in words(page)
    assert re.findall(r"Could not read (\w+)", words(page)) == ["cy"]
    narrowed = confirm(console, url, page, file=["alice's crontab"])
    assert not Task.objects.exists()  # That choice had not been previewed.
    assert "Import 1 job" in words(narrowed)
    done = confirm(console, url, page, file=["/etc/cron.d/shop", "alice's crontab"])

    assert "Imported 2 jobs" in words(done)
    specs = [task.spec for task in Task.objects.filter(paused=True)]
    assert {(s.node, s.user, s.timezone, s.command) for s in specs} == {
        ("far", "alice", "Europe/Berlin", "backup café"),
        ("far", "www-data", "Europe/Berlin", "/srv/poll"),
    }


def test_nonsense_is_not_imported(console, project):
    node = PaperNode("far")
    url = console.post("/nodes/far/read-crontabs")["Location"]
    [attempt] = node.claim()
    leave(attempt, {"crontabs": b"# system <b>\n<script>\n"})
    node.finish(attempt)

    assert "answer makes no sense" in words(console.get(url))


def test_a_project_reads_only_the_crontabs_of_its_users_and_only_its_own_runs(console, node):
    shop, closed = make_project("shop", users=["bob"]), make_project("closed", groups=["other"])
    theirs = console.post("/nodes/far/read-crontabs")["Location"]
    editor = console_as(shop, "editor")

    editor.post("/projects/shop/nodes/far/read-crontabs")
    console_as(closed, "editor").post("/projects/closed/nodes/far/read-crontabs")

    assert {run.definition.spec.user for run in Run.objects.filter(project=shop)} == {None, "bob"}
    assert not Run.objects.filter(project=closed).exists()
    assert editor.get(f"/projects/shop{theirs}").status_code == 404


def test_only_editors_can_read_what_was_found(console, execute, project):
    console.post("/nodes/far/read-crontabs")
    execute()

    operator = api_as(project, "operator")
    for run in Run.objects.order_by("pk")[:2]:  # The system's, and Alice's.
        operator.call("GET", f"/runs/{run.pk}/artifacts/crontabs", status=403)


def test_a_wrapped_line_is_read_without_its_key(console, execute, tmp_path, project):
    key = "5bf66975-d4c7-4bf5-bcc8-b8d8a82ea278"
    line = wrapping.wrap("@daily root report", f"http://a/ping/default/{key}", system=True)
    (tmp_path / "etc/cron.d/shop").write_text(line)
    url = console.post("/nodes/far/read-crontabs")["Location"]
    execute()

    found = machine.Findings()
    path = f"/runs/{Run.objects.earliest('pk').pk}/artifacts/crontabs"
    found.add(api_as(project, "editor").download(path)[1].decode(), None)
    assert found.files[0].text == line.replace(key[9:], "x" * 27)
    assert "far.report-" in words(console.get(url))
