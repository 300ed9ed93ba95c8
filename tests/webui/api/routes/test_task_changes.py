"""Pauses, versions, conditional changes and actions on many tasks."""

import pytest

from tests.support.domain import define, fresh, request_run
from tests.support.secrets import set_secret
from tests.webui.api.support import P, fields_at_fault
from tickwork.core.definitions import secrets
from tickwork.core.models import Definition, QueueEntry, Run, Task
from tickwork.core.submitting.task_actions import MAX_TASKS

JOB = f"{P}/tasks/job"
ACTIONS = f"{P}/task-actions"


def test_a_pause_says_who_why_and_until_when_and_outlasts_a_put(api):
    define(every="1h")

    task = api.post(f"{JOB}/pause", {"reason": "Upgrade", "until": "2090-01-01T09:00+09:00"})

    assert "deploy" in task["paused_by"]
    assert task["paused_at"]
    assert (task["pause_reason"], task["paused_until"]) == ("Upgrade", "2090-01-01T00:00:00Z")
    assert task["next_at"] is None
    assert api.put(JOB, task) == api.post(f"{JOB}/pause") == task
    resumed = api.post(f"{JOB}/resume")
    assert not any(value for field, value in resumed.items() if field.startswith("paused"))


@pytest.mark.parametrize(
    "body", [{"until": "2001-01-01"}, {"until": 5}, {"reason": "x" * 501}, {"why": "x"}]
)
def test_a_bad_pause_is_refused(api, body):
    task = define(every="1h")
    assert fields_at_fault(api.send("POST", f"{JOB}/pause", body), 422).keys() == body.keys()
    assert not fresh(task).paused


def test_if_match_keeps_a_put_from_undoing_anothers_change(api):
    define()
    seen = {"If-Match": api.send("GET", JOB)["ETag"]}

    assert api.send("PUT", JOB, {"command": "first"}, **seen)["ETag"] == '"2"'
    late = api.send("PUT", JOB, {"command": "second"}, **seen)

    fields_at_fault(late, 412)
    assert "saved version 2" in late.json()["detail"]
    assert api.get(JOB)["command"] == "first"
    assert api.put(JOB, {"command": "third"}, **{"If-Match": "*"})["version"] == 3


@pytest.mark.parametrize(("tag", "status"), [('"1"', 412), ("*", 412), ("1", 422), ("", 422)])
def test_if_match_never_brings_back_a_deleted_task(api, tag, status):
    define()
    api.send("DELETE", JOB)
    fields_at_fault(api.send("PUT", JOB, {"command": "true"}, **{"If-Match": tag}), status)
    assert not Task.objects.existing().exists()


def test_versions_are_listed_read_and_restored(api):
    define(command="old", every="90s", paused=True)
    define(command=None, steps=[{"name": "a", "command": "x"}], defaults={"retries": 1})
    define(command="new")

    for number in (2, 1):
        task = api.post(f"{JOB}/versions/{number}/restore")
        assert api.get(f"{JOB}/versions/{number}")["definition"].items() <= task.items()

    assert (task["command"], task["version"], task["paused"]) == ("old", 5, True)
    listed = api.get(f"{JOB}/versions")["items"]
    assert [each["version"] for each in listed] == [5, 4, 3, 2, 1]
    assert "deploy" in listed[0]["author"]
    fields_at_fault(api.send("POST", f"{JOB}/versions/3/restore", **{"If-Match": '"4"'}), 412)
    for number in (0, 6, 10**30):
        fields_at_fault(api.send("GET", f"{JOB}/versions/{number}"), 404)


def test_a_version_that_names_something_gone_is_not_restored(api, project):
    set_secret("TOKEN", "long enough to mask")
    define(secrets=["TOKEN"])
    define()
    secrets.delete(project, "TOKEN")

    detail = api.post(f"{JOB}/versions/1/restore", status=409)["detail"]

    assert detail.startswith("Version 1 cannot be restored.")
    assert "no secret named 'TOKEN'" in detail
    assert api.get(JOB)["version"] == 2


def test_the_list_is_searched_and_filtered(api):
    define("a", tags=["x", "y"], description="Nightly")
    define("b", tags=["x"], group="gpu", paused=True)
    expected = {"tag=x&tag=y": "a", "q=NIGHT": "a", "group=gpu": "b", "state=paused&tag=": "b"}

    for query, name in expected.items():
        assert [task["name"] for task in api.get(f"{P}/tasks?{query}")["items"]] == [name]
    assert "state" in fields_at_fault(api.send("GET", f"{P}/tasks?state=odd"), 422)


def test_many_tasks_are_paused_run_and_resumed(api):
    a, b = define("a", every="1h"), define("b", every="1h", paused=True)
    both = {"tasks": ["b", "a", "a"]}

    paused = api.post(ACTIONS, {"action": "pause", "reason": "Upgrade", **both})
    assert paused == {"affected": ["a"], "unchanged": ["b"], "runs": []}
    assert (fresh(a).pause_reason, fresh(b).paused_by) == ("Upgrade", "tester")

    runs = api.post(ACTIONS, {"action": "run", **both})["runs"]
    assert runs == [a.runs.get().pk, b.runs.get().pk]

    api.post(ACTIONS, {"action": "resume", **both})
    assert fresh(a).next_due_at
    assert fresh(b).next_due_at


def test_a_move_is_a_version_and_takes_queued_runs_along(api):
    task = define("a", every="1h")
    request_run(task)
    define("b", group="gpu")

    done = api.post(ACTIONS, {"action": "move", "tasks": ["a", "b"], "group": "gpu"})

    assert (done["affected"], done["unchanged"]) == (["a"], ["b"])
    assert fresh(task).spec == task.spec.model_copy(update={"group": "gpu"})
    assert (fresh(task).definition.number, fresh(task).next_at) == (2, task.next_at)
    assert QueueEntry.objects.get().target == "group:gpu"


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize(
    ("body", "status"),
    [
        ({"action": "run"}, 409),
        ({"action": "move", "group": "gpu"}, 409),
        ({"action": "move", "group": "gpu", "tasks": ["a", "b"], "versions": {"b": 7}}, 412),
        ({"action": "pause", "tasks": ["a", "gone"]}, 404),
        ({"action": "pause", "until": "2001-01-01"}, 422),
        ({"action": "pause", "group": "gpu"}, 422),
        ({"action": "pause", "versions": {"other": 1}}, 422),
        ({"action": "pause", "tasks": ["a"] * (MAX_TASKS + 1)}, 422),
        ({"action": "move"}, 422),
    ],
)
def test_an_action_is_all_or_none(api, body, status):
    define("a")
    define("b")
    define("z", node="db-1", params={"day": {"required": True}})

    fields_at_fault(api.send("POST", ACTIONS, {"tasks": ["a", "z"], **body}), status)

    assert Definition.objects.count() == 3
    assert not Run.objects.exists()
    assert not Task.objects.filter(paused=True).exists()


def test_running_many_tasks_can_be_retried_with_a_key(api):
    define("a"), define("b")
    asked, key = {"action": "run", "tasks": ["b", "a"]}, {"Idempotency-Key": "once"}

    first = api.post(ACTIONS, asked, **key)

    assert api.post(ACTIONS, asked, **key) == first
    assert first["affected"] == [Run.objects.get(pk=pk).task.name for pk in first["runs"]]
    api.post(ACTIONS, asked | {"tasks": ["a"]}, status=422, **key)
    assert Run.objects.count() == 2
