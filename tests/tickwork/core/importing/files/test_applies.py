"""The record of applies, restoring one, and a run's commit."""

import hashlib
import io
from datetime import timedelta

import pytest

from tests.support.bundles import content_of, zip_of
from tests.support.domain import PaperNode, define, fresh, request_run
from tests.support.teams import api_as, console_as, make_project
from tickwork.common.errors import Conflict, Invalid, NotFound
from tickwork.core.db.clock import database_now
from tickwork.core.definitions import (
    bundle_deletion,
    bundles,
    script_deletion,
    scripts,
    tasks,
    trees,
)
from tickwork.core.importing.files import applies, applying, restoring
from tickwork.core.maintenance import projects
from tickwork.core.maintenance.retention import applies as retention
from tickwork.core.maintenance.retention import bundle_versions, script_versions
from tickwork.core.models import Apply, Blob, Calendar, Run, ScriptVersion, Task
from tickwork.core.reports import commits
from tickwork.core.reports.executions import Execution
from tickwork.core.store import blobs
from tickwork.spec.definition_file import Application

A, B, C = ("a" * 40, "b" * 40, "c" * 40)
JOB = {"name": "job", "script": "job.sh"}


def apply(project, *defined, code=None, source="repo", calendars=(), now=None, **options):
    now = now or database_now()
    listed = [
        {"name": each, "command": "true"} if isinstance(each, str) else each for each in defined
    ]
    file = {"source": source, "tasks": listed, "calendars": list(calendars)}
    if code:
        blobs.put(project, io.BytesIO(code), now)
        file["scripts"] = [{"name": "job.sh", "sha256": hashlib.sha256(code).hexdigest()}]
    return applying.apply(project, Application(files=[file], **options), by="ada", now=now)


def restore(project, number, now=None, **options):
    options = restoring.Options(**options)
    return restoring.restore(project, number, options, by="bo", now=now or database_now())


def names():
    return sorted(Task.objects.existing().values_list("name", flat=True))


def code_of(project):
    return b"".join(blobs.read(scripts.find(project, "job.sh").blob_id))


def test_an_apply_is_recorded_unless_it_is_a_dry_run_or_refused(project):
    apply(project, JOB, "old", code=b"one", commit=A)
    apply(project, "new", dry_run=True)
    with pytest.raises(Invalid):
        apply(project, "new", {"name": "bad", "script": "missing.sh"})
    apply(project, JOB | {"retries": 2}, code=b"one", commit=B, dirty=True, prune=True)
    viewer = api_as(project, "viewer")

    second, first = viewer.send("GET", "/projects/default/applies").json()["items"]
    assert (first["number"], first["author"], first["commit"]) == (1, "ada", A)
    assert (second["number"], second["commit"], second["dirty"]) == (2, B, True)
    assert second["summary"] == "updated task job; deleted task old"
    whole = viewer.send("GET", "/projects/default/applies/2").json()
    assert [list(each.values()) for each in whole["changes"]] == [
        ["script", "job.sh", "unchanged", [], 1],
        ["task", "job", "update", ["retries"], 2],
        ["task", "old", "delete", [], None],
    ]
    assert apply(make_project("other"), "job").number == 1


def test_a_viewers_preview_saves_nothing_whatever_it_asks_for(project):
    body = {"files": [{"tasks": [{"name": "a", "command": "b"}]}], "dry_run": False}

    answer = api_as(project, "viewer").send("POST", "/projects/default/apply/preview", body).json()

    assert (answer["dry_run"], answer["changes"][0]["action"]) == (True, "create")
    assert (names(), Apply.objects.count()) == ([], 0)


def test_a_restore_brings_all_back_and_deletes_only_what_its_source_added_since(project):
    closed = {"name": "closed", "dates": ["2040-01-01"]}
    job = JOB | {"locks": ["db"], "calendars": ["closed"]}
    apply(project, "left-over")
    apply(project, job, "gone", code=b"one", calendars=[closed], commit=A)
    define("by-hand")
    later = [closed | {"dates": ["2041-01-01"]}, {"name": "added"}]
    apply(project, JOB, "added", "by-hand", "left-over", code=b"two", calendars=later, prune=True)
    apply(project, "theirs", source="another")
    tasks.set_paused(project, "job", True, now=database_now())

    plan = restore(project, 2, dry_run=True)
    assert (plan.changes[0].before["text"], plan.changes[0].after["text"]) == ("two", "one")
    assert (code_of(project), Apply.objects.count()) == (b"two", 4)
    done = restore(project, 2)

    assert [(c.name, c.action) for c in done.changes] == [(c.name, c.action) for c in plan.changes]
    assert names() == ["by-hand", "gone", "job", "left-over", "theirs"]
    task = tasks.find(project, "job")
    assert (code_of(project), task.spec.locks, task.paused, task.drift) == (
        b"one",
        ["db"],
        True,
        "",
    )
    assert "2040-01-01" in Calendar.objects.get().json
    record = applies.find(project, done.number)
    assert (record.number, record.restores, record.commit, record.author) == (5, 2, A, "bo")

    restore(project, 3)
    assert (code_of(project), "added" in names(), "gone" in names()) == (b"two", True, False)


def test_a_restore_that_cannot_be_whole_changes_nothing(project):
    apply(project, JOB, "moved", code=b"one")
    apply(project, JOB, "added", code=b"two")
    apply(project, {"name": "moved", "command": "other"}, source="another", adopt=True)

    with pytest.raises(Conflict, match="The task moved is managed from another"):
        restore(project, 1)
    with pytest.raises(Conflict, match="Apply 3 was made meanwhile"):
        restore(project, 1, adopt=True, latest=2)
    script_deletion.delete(project, "job.sh", 1, by="ada", now=database_now())
    for dry_run in (True, False):
        with pytest.raises(Conflict, match=r"script job\.sh has been deleted"):
            restore(project, 1, adopt=True, dry_run=dry_run)

    assert (names(), code_of(project)) == (["added", "job", "moved"], b"two")
    assert Apply.objects.count() == 3


def test_a_task_whose_one_time_has_passed_does_not_stand_in_the_way(project):
    now = database_now()
    once = {"name": "once", "command": "true", "at": (now + timedelta(hours=1)).isoformat()}
    apply(project, once, "job")
    apply(project, "other", prune=True)

    done = restore(project, 1, now=now + timedelta(days=1))

    assert names() == ["job"]
    assert done.changes[-1].note == restoring.ALREADY_DUE


def commit_of(run):
    run = fresh(run)
    found = commits.apply_of(Execution(run, list(run.attempts.order_by("number"))))
    return found and found.commit


def test_a_run_has_the_commit_that_stood_when_it_started(project):
    node = PaperNode()

    def run():
        requested = request_run(tasks.find(project, "job"))
        node.finish(node.claim()[0])
        return requested

    apply(project, JOB, code=b"one", commit=A)
    runs = [run()]
    apply(project, JOB, code=b"one", commit=B)
    began = database_now()
    runs.append(run())
    apply(project, JOB, code=b"two", commit=C, now=began)
    runs.append(run())
    scripts.upload(project, "job.sh", io.BytesIO(b"by hand"), by="cy", now=database_now())
    runs.append(run())
    restore(project, 1)
    runs.append(run())
    define(script="job.sh", retries=1)
    runs.append(run())

    assert list(map(commit_of, runs)) == [A, B, C, None, A, None]
    ran = api_as(project, "viewer").send("GET", f"/runs/{runs[2].pk}").json()["ran"]
    assert (ran["apply"], ran["commit"], ran["dirty"]) == (3, C, False)
    assert C in console_as(project, "viewer").get(f"/runs/{runs[2].pk}").text


def test_a_workflow_and_its_steps_keep_their_commit_through_a_later_apply(project):
    node, flow = PaperNode(), {"name": "flow", "steps": [{"name": "a", "script": "job.sh"}]}
    apply(project, flow, code=b"one", commit=A)
    run = request_run(tasks.find(project, "flow"))
    node.open_parents()
    apply(project, flow, code=b"one", commit=B)
    node.finish(node.claim()[0])
    scripts.upload(project, "job.sh", io.BytesIO(b"by hand"), by="cy", now=database_now())
    edited = request_run(tasks.find(project, "flow"))
    node.open_parents()

    assert list(map(commit_of, [run, Run.objects.get(parent=run), edited])) == [A, A, None]


def test_retention_keeps_each_tasks_latest_apply_and_the_scripts_of_those_that_it_keeps(project):
    start = database_now()
    apply(project, "rare", source="another")
    for code in (b"one", b"two", b"three"):
        apply(project, JOB, code=code)
    project, _ = projects.save("default", {"retention": {"apply_count": 2, "script_age": "1m"}})

    def kept_after(days):
        list(retention.expire(project, start + timedelta(days=days)))
        script_versions.expire(project, start + timedelta(days=days))
        versions = ScriptVersion.objects.values_list("number", flat=True)
        return sorted(Apply.objects.values_list("number", flat=True)), sorted(versions)

    assert kept_after(100) == ([1, 3, 4], [2, 3])
    assert kept_after(189) == ([1, 3, 4], [2, 3])
    assert kept_after(190) == ([1, 4], [3])
    with pytest.raises(NotFound, match="Apply 2 has expired"):
        restore(project, 2)


def test_an_apply_stays_while_a_run_shows_its_commit(project):
    node = PaperNode()
    apply(project, JOB, code=b"one", commit=A)
    run = request_run(tasks.find(project, "job"))
    [attempt] = node.claim()
    apply(project, JOB, code=b"two", commit=B)
    apply(project, JOB, code=b"three", commit=C)
    project, _ = projects.save("default", {"retention": {"apply_count": 1}})

    def kept():
        list(retention.expire(project, database_now()))
        return sorted(Apply.objects.values_list("number", flat=True))

    assert kept() == [1, 3]
    node.finish(attempt)
    assert (kept(), commit_of(run)) == ([1, 3], A)
    Run.objects.update(started_at=None)
    assert kept() == [3]


def test_a_pruned_bundle_can_be_deleted_for_good(project):
    now = database_now()
    tree = trees.store_archive(project, io.BytesIO(zip_of({".env": "password"})), now)
    for listed in ([{"name": "old", "digest": tree.digest}], []):
        file = {"source": "repo", "tasks": [], "bundles": listed}
        applying.apply(project, Application(files=[file], prune=True), by="ada", now=now)
    console, api = console_as(project, "editor"), api_as(project, "editor")
    assert "/bundles/old/delete" in console.get("/bundles").text
    assert "gone for good" in console.get("/bundles/old/delete").text

    deletions = [api.send("DELETE", "/projects/default/bundles/old") for _ in range(2)]

    assert [each.status_code for each in deletions] == [204, 404]
    assert not Blob.objects.exists()
    assert "/bundles/old/delete" not in console.get("/bundles").text


def test_bundles_come_back_after_a_prune_and_after_their_own_retention(project):
    def apply_bundles(**code):
        now, file = database_now(), {"source": "repo", "tasks": [], "bundles": []}
        for name, text in code.items():
            tree = trees.store_archive(project, io.BytesIO(zip_of({"main.py": text})), now)
            file["bundles"].append({"name": name, "digest": tree.digest})
            file["tasks"].append({"name": name, "command": "true", "bundle": name})
        applying.apply(project, Application(files=[file], prune=True), by="ada", now=now)

    apply_bundles(etl="one", old="old")
    apply_bundles(etl="two", new="new")
    bundle_versions.expire(project, database_now() + timedelta(days=365))

    console = console_as(project, "editor")
    assert "/bundles/etl/versions/1?from=2" in console.get("/applies/1/restore").text
    assert restore(project, 1, dry_run=True).changes[0].after["files"][0]["path"] == "main.py"
    restore(project, 1)

    found = {each.bundle.name: content_of(each)["main.py"] for each in bundles.listed(project)}
    assert (found, names()) == ({"etl": b"one", "old": b"old"}, ["etl", "old"])
    bundle_deletion.delete(project, "etl", 2, by="ada", now=database_now())
    assert "bundle etl has been deleted" in console.get("/applies/2/restore").text


def test_the_console_previews_a_restore_and_refuses_a_stale_one(project):
    console = console_as(project, "editor")
    apply(project, JOB, code=b"echo <one>", commit=A)
    apply(project, JOB | {"retries": 3}, "added", code=b"echo two", commit=B, dirty=True)

    assert "uncommitted changes" in console.get("/applies").text
    assert "/tasks/job/versions/2" in console.get("/applies/2").text
    preview = console.get("/applies/1/restore").text
    assert all(text in preview for text in ("echo &lt;one&gt;", "retries: 3", "is deleted"))
    assert "made meanwhile" in console.post("/applies/1/restore", {"latest": "1"}).text
    assert names() == ["added", "job"]
    assert console.post("/applies/1/restore", {"latest": "2"}).url == "/applies/3"
    assert names() == ["job"]
    assert "nothing to restore" in console.get("/applies/1/restore").text
