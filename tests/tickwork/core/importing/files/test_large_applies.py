"""An apply of many tasks takes as few statements as one of a few, and has the same effects."""

import io
from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from tests.support.domain import define, fresh, request_run
from tests.tickwork.core.importing.crontabs.support import NOW
from tickwork.common.errors import Invalid
from tickwork.core.definitions import calendars, scripts, task_drafts, tasks
from tickwork.core.importing.files import applying
from tickwork.core.models import Definition, QueueEntry, Run, Task
from tickwork.core.store import blobs
from tickwork.core.submitting import task_actions
from tickwork.spec.definition_file import Application

LATER = NOW + timedelta(days=1)


def apply(project, defined, source="file", now=NOW, **options):
    asked = Application(files=[{"source": source, "tasks": defined}], **options)
    return applying.apply(project, asked, by="ada", now=now)


def of_each_kind(source, count, word, **fields):
    defined, daily = [], {"cron": "@daily", "calendars": ["c"], "locks": ["disk"]}
    for name in (f"{source}{number}" for number in range(count)):
        steps = [{"name": "a", "task": name}, {"name": "b", "command": word, "locks": ["db"]}]
        defined += [
            {"name": name, "command": word, **daily, **fields},
            {"name": f"{name}-once", "command": word, "at": "2099-01-01T00:00Z", "locks": [name]},
            {"name": f"{name}-flow", "steps": steps, "tags": [word], **fields},
        ]
    return defined


def test_more_tasks_take_no_more_statements(project):
    calendars.save(project, {"name": "c", "dates": ["2040-12-24"]}, by="ada", now=NOW)

    def statements(source, count):
        counts = {}

        def measure(what, defined, source=source, **options):
            with CaptureQueriesContext(connection) as made:
                outcome = apply(project, defined, source, **options)
            counts[what] = len(made), {change.action for change in outcome.changes}

        measure("create", of_each_kind(source, count, "old"))
        for task in Task.objects.filter(source=source):
            request_run(task, now=NOW)
        measure("edit", of_each_kind(source, count, "new", group="gpu"))
        measure("pause", last := of_each_kind(source, count, "newer", paused=True))
        measure("adopt", last, f"{source}2", adopt=True)
        measure("prune", [], f"{source}2", prune=True)
        measure("bring back", last)
        return counts

    few, many = statements("few", 2), statements("many", 20)

    assert [what for what in few if many[what][0] > few[what][0] + 5] == []
    assert [actions for _, actions in few.values()] == [
        {action} for action in ("create", "update", "update", "unchanged", "delete", "create")
    ]


def test_nor_do_more_scripts(project):
    def statements(count, text):
        checksum = scripts.store(io.BytesIO(text), NOW, owner=project).checksum
        names = [f"of{count}x{number}" for number in range(count)]
        file = {
            "source": f"of{count}",
            "tasks": [{"name": name, "script": name} for name in names],
            "scripts": [{"name": name, "sha256": checksum} for name in names],
        }
        with CaptureQueriesContext(connection) as made:
            applying.apply(project, Application(files=[file]), by="ada", now=NOW)
        return len(made)

    for text in (b"old", b"new", b"new"):
        assert statements(2, text) == statements(30, text)
    latest = scripts.find(project, "of30x29")
    assert (latest.number, b"".join(blobs.read(latest.blob_id))) == (2, b"new")
    assert not Task.objects.exclude(drift="").exists()


def test_nor_does_moving_more_tasks(project):
    def statements(count):
        names = [f"of{count}x{number}" for number in range(count)]
        apply(project, [{"name": name, "command": "true"} for name in names])
        move = task_actions.TaskAction(action="move", tasks=names, group="gpu")
        with CaptureQueriesContext(connection) as made:
            task_actions.apply(project, move, by="ada", now=NOW)
        return len(made)

    assert statements(2) == statements(30)
    assert {(task.spec.group, task.drift) for task in Task.objects.all()} == {("gpu", "group")}


def test_each_task_s_waiting_runs_follow_it(project):
    old = [define(name, cron="@daily", now=NOW) for name in "ab"]
    runs = [request_run(task, now=NOW) for task in old]
    edits = {"a": {"group": "gpu"}, "b": {"priority": 9}}

    apply(project, [{"name": n, "command": "new", **edits[n]} for n in edits], now=LATER)

    assert [fresh(run).definition for run in runs] == [fresh(task).definition for task in old]
    entries = QueueEntry.objects.filter(run__in=runs).order_by("pk")
    assert list(entries.values_list("target", "rank")) == [("group:gpu", -5), ("group:default", -9)]
    assert Run.objects.exclude(planned_at=None).count() == 2  # What was due before the edit.


@pytest.mark.parametrize(
    ("meanwhile", "version"),
    [
        (lambda project: define(command="other"), 3),
        (lambda project: define(command="new"), 2),
        (lambda project: tasks.delete(project, "job", by="bo", now=NOW), 2),
    ],
)
def test_a_change_that_comes_before_the_lock_is_built_on(project, monkeypatch, meanwhile, version):
    task, prepare = define(), task_drafts.prepare

    def overtaken(*arguments, **options):
        monkeypatch.undo()
        drafts = prepare(*arguments, **options)
        meanwhile(project)
        return drafts

    monkeypatch.setattr(task_drafts, "prepare", overtaken)
    apply(project, [{"name": "job", "command": "new"}])

    task = fresh(task)
    assert (task.spec.command, task.deleted_at, task.drift) == ("new", None, "")
    assert task.definition.number == task.applied_version == version


@pytest.mark.parametrize(
    ("edit", "problem"),
    [
        ({"command": "true", "locks": ["db"]}, "would hold a lock"),
        ({"steps": [{"name": "s", "task": "outer"}]}, "would run itself"),
        ({"script": "gone.sh"}, "no script named"),
    ],
)
def test_one_bad_task_saves_none(project, edit, problem):
    define("inner")
    define("outer", command=None, steps=[{"name": "s", "task": "inner"}], locks=["db"])

    with pytest.raises(Invalid, match=f"files.0.tasks.1.*{problem}"):
        apply(project, [{"name": "first", "command": "true"}, {"name": "inner", **edit}])

    assert Definition.objects.count() == 2


@pytest.mark.parametrize(
    ("file", "problem"),
    [
        ({"source": "file"}, "is empty"),
        ({"source": "file", "calendars": [{"name": "c"}]}, "No file of file has `tasks`"),
        ({"tasks": []}, "nothing to prune by"),
    ],
)
def test_a_file_that_does_not_speak_of_tasks_prunes_none(project, file, problem):
    apply(project, [{"name": "job", "command": "true"}])

    with pytest.raises(Invalid, match=problem):
        applying.apply(project, Application(files=[file], prune=True), by="ada", now=NOW)

    assert Task.objects.existing().count() == 1


def test_a_workflow_and_its_task_spell_a_parameter_alike(project):
    inner = {"name": "inner", "command": "true", "params": {"region": "eu"}}
    outer = {"name": "outer", "steps": [{"name": "s", "task": "inner"}], "params": {"Region": "us"}}

    with pytest.raises(Invalid, match="spells the parameter Region as region"):
        apply(project, [inner, outer])
