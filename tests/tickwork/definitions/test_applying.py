import json
from io import BytesIO
from pathlib import Path

import pytest

from tests.support.domain import define
from tests.tickwork.definitions.support import file_with, write
from tickwork.core.db.clock import database_now
from tickwork.core.definitions import calendars, scripts, tasks
from tickwork.core.models import Blob, Calendar, Definition, Script, ScriptVersion, Task

CLOSED = {"name": "closed", "dates": ["2030-12-24"]}


def names():
    return sorted(Task.objects.existing().values_list("name", flat=True))


def task(name="job"):
    return Task.objects.get(name=name)


def test_a_dry_run_shows_a_diff_and_saves_nothing(cli):
    write("job.sh", "echo one\necho two\n")
    cli("apply", file_with("t.yaml", {"name": "job", "script": "job.sh", "retries": 1}, "old"))
    write("job.sh", "echo one\necho \x1b[2J\n")
    file_with("t.yaml", {"name": "job", "script": "job.sh", "timeout": 600})

    assert cli("apply", "t.yaml", "--dry-run", "--prune").splitlines() == [
        "~ script job.sh",
        "      echo one",
        "    - echo two",
        "    + echo \\x1b[2J",
        "~ task job (retries, timeout)",
        "    - retries: 1",
        "    + timeout: 10m",
        "- task old",
        "2 to update, 1 to delete. This was a dry run: nothing was saved.",
    ]
    assert (names(), Definition.objects.count(), Blob.objects.count()) == (["job", "old"], 2, 1)


def test_one_refusal_saves_nothing_of_any_file(cli):
    write("job.sh", "date")
    file_with("a.yaml", {"name": "job", "script": "job.sh"}, calendars=[CLOSED])
    file_with("b.yaml", "fine", {"name": "bad", "command": "x", "calendars": ["clossed"]})

    said = cli("apply", "a.yaml", "b.yaml", status=2)

    assert said.splitlines() == [
        "b.yaml:6: tasks[bad].calendars: There is no calendar named 'clossed'. "
        "Did you mean closed?",
        "Error: Nothing was applied.",
    ]
    assert not any(model.objects.exists() for model in (Task, Script, Calendar, Blob))


def test_a_late_refusal_is_rolled_back_without_a_dry_run_before_it(cli):
    file_with("t.yaml", "fine", {"name": "late", "command": "x", "at": "2001-01-01"})

    assert "tasks[late].at: This time has passed" in cli("apply", "t.yaml", status=2)
    assert names() == []


@pytest.mark.parametrize(
    ("second", "fault"),
    [
        ("job", "tasks[job].name: Two tasks are named 'job'"),
        ({"name": "b", "script": "jbo.sh"}, "Did you mean job.sh?"),
        ({"name": "b", "steps": [{"name": "s", "task": "jobs"}]}, "steps[s].task: There is no"),
        ({"name": "b", "steps": [{"name": "s", "task": "b"}]}, "would run itself: b -> b"),
        ({"name": "b", "command": "x", "secrets": ["KEY"]}, "tasks[b].secrets: There is no secret"),
    ],
)
def test_the_servers_refusals_are_located(cli, second, fault):
    write("job.sh", "date")

    assert fault in cli("apply", file_with("t.yaml", "job", second), status=2)


def test_a_workflow_may_stand_before_its_task_and_they_are_pruned_together(cli):
    flow = {"name": "flow", "steps": [{"name": "s", "task": "job"}], "calendars": ["closed"]}
    cli("apply", file_with("t.yaml", flow, "job", calendars=[CLOSED]))

    assert "still used" in cli("apply", file_with("t.yaml", flow), "--prune", status=2)
    assert "3 left over" in cli("apply", file_with("t.yaml"))
    assert names() == ["flow", "job"]

    answer = json.loads(cli("apply", "t.yaml", "--prune", "--json"))

    assert [change["action"] for change in answer["changes"]] == ["delete"] * 3
    assert (names(), Calendar.objects.count()) == ([], 0)


def test_files_of_one_name_never_prune_or_change_each_others_tasks(cli, monkeypatch):
    define("by-hand")
    cli("apply", file_with("a/tasks.yaml", "a1", "a2"))
    cli("apply", file_with("b/tasks.yaml", "b1", "a1"), "--prune")
    cli("apply", file_with("b/tasks.yaml"), "--prune")
    assert names() == ["a1", "a2", "by-hand"]

    file_with("b/tasks.yaml", {"name": "a1", "command": "other"})
    assert "is managed from" in cli("apply", "b/tasks.yaml", status=2)

    monkeypatch.chdir("a")
    cli("apply", file_with("tasks.yaml", "a1"), "--prune")
    assert names() == ["a1", "by-hand"]


def test_a_named_source_is_the_same_from_anywhere(cli):
    cli("apply", file_with("a.yaml", "one", "two", "three"), "--source", "ops")
    cli("apply", file_with("b.yaml", "one", "two", source="ops"), "--prune")
    text = "tasks: [{name: one, command: x}]"

    assert "--source" in cli("apply", "-", "--prune", stdin=text, status=2)
    assert "Give a name" in cli("apply", "a.yaml", "--source=", status=2)
    cli("apply", "-", "--prune", "--source=ops", stdin=text)
    assert names() == ["one"]


def test_a_task_that_was_there_before_is_pruned_only_once_adopted(cli):
    define("found")
    define("adopted")
    cli("apply", file_with("t.yaml", "adopted"), "--adopt")
    cli("apply", file_with("t.yaml", "adopted", "found"))
    assert task("found").source.endswith("t.yaml")

    cli("apply", file_with("t.yaml"), "--prune")

    assert (names(), task("found").source) == (["found"], "")


def test_a_task_made_anew_by_hand_is_not_its_old_files(cli, project):
    cli("apply", file_with("t.yaml", "job"))
    tasks.delete(project, "job", by="ada", now=database_now())
    define("job")

    cli("apply", file_with("t.yaml"), "--prune")

    assert names() == ["job"]


def test_a_task_moves_between_files_that_are_applied_together(cli):
    cli("apply", file_with("a.yaml", "job"))

    cli("apply", file_with("a.yaml"), file_with("b.yaml", "job"), "--prune")

    assert (names(), task().definition.number, task().is_owned) == (["job"], 1, True)
    assert task().source.endswith("b.yaml")


def test_another_tasks_script_is_not_replaced_unasked(cli):
    write("a/run.sh", "echo a")
    write("b/run.sh", "echo b")
    cli("apply", file_with("a/t.yaml", {"name": "a", "script": "run.sh"}))
    file_with("b/t.yaml", {"name": "b", "script": "run.sh"})

    assert "b/t.yaml:3: scripts[run.sh].name: The task a" in cli("apply", "b/t.yaml", status=2)
    assert "Two scripts" in cli("apply", "a/t.yaml", "b/t.yaml", status=2)
    cli("apply", "b/t.yaml", "--adopt")
    assert ScriptVersion.objects.count() == 2


def test_paused_keeps_its_value_unless_it_is_given(cli, project):
    job = {"name": "job", "command": "true", "every": "1h"}
    cli("apply", file_with("t.yaml", job))
    tasks.set_paused(project, "job", True, tasks.Pause(reason="audit"), now=database_now())

    cli("apply", file_with("t.yaml", job | {"retries": 1}))
    assert (task().paused, task().pause_reason, task().drift) == (True, "audit", "")

    assert "~ task job (paused)" in cli(
        "apply", file_with("t.yaml", {**job, "retries": 1, "paused": "no"})
    )
    assert not task().paused


def test_true_is_not_taken_for_1(cli):
    for value in (1, True):
        cli(
            "apply",
            file_with("t.yaml", {"name": "job", "http": {"url": "http://a", "body": value}}),
        )

    assert task().spec.http.body is True


def test_drift_is_shown_until_it_is_undone(cli, project, client, django_user_model):
    def console(path):
        return client.get(path, headers={"Host": "localhost"}, follow=True).text

    client.force_login(django_user_model.objects.create_superuser("ada"))
    write("job.sh", "date")
    job = {"script": "job.sh", "calendars": ["closed"]}
    cli("apply", file_with("t.yaml", {"name": "job", **job}, calendars=[CLOSED], source="<ops>"))
    assert "Managed from a file</strong>, <code>&lt;ops&gt;" in console("/tasks/job")
    assert "From a file" in console("/tasks")

    define(**job, retries=3)
    assert task().drift == "retries"
    define(**job)
    assert task().drift == ""

    scripts.upload(project, "job.sh", BytesIO(b"uptime"), by="ada", now=database_now())
    assert task().drift == "the script job.sh"
    calendars.save(project, {"name": "closed"}, by="ada", now=database_now())
    assert "in: the calendar closed, the script job.sh." in console("/tasks/job")
    assert "Differs from its file" in console("/tasks")

    assert "2 updated" in cli("apply", "t.yaml")
    assert task().drift == ""


def test_a_checksum_needs_its_content_on_the_server(cli):
    Path("t.yaml").write_text(f"scripts: [{{name: a.sh, sha256: {'a' * 64}}}]")

    assert "t.yaml:1: scripts[a.sh]: The server has no content" in cli("apply", "t.yaml", status=2)


def test_a_command_that_would_not_find_its_file_gets_a_warning(cli):
    steps = [
        {"name": "a", "command": "./a.sh now"},
        {"name": "b", "command": "./b", "workdir": "~"},
    ]
    placed = {"name": "placed", "steps": steps, "defaults": {"workdir": "/srv"}}

    cli("apply", file_with("t.yaml", {"name": "flow", "steps": steps}, placed, "job"))

    (warning,) = cli.err.splitlines()
    assert warning.startswith("Warning: flow, step a: a command starts in an empty folder")
