from datetime import UTC, datetime

import pytest

from tests.support.domain import define, fresh
from tests.support.teams import make_project
from tests.webui.pages.support import count_queries, file_of, form_values, problems, words
from tickwork.core.db.clock import database_now
from tickwork.core.definitions import calendars, scripts
from tickwork.core.models import Blob, Definition, Run, ScriptVersion, Secret, Task
from tickwork.core.store import blobs
from tickwork.spec.task import TaskSpec
from webui.pages.forms.shared_scripts import consent_to
from webui.pages.tasks.routine_controls import PARTS

AWKWARD = [
    {"command": "\n  echo 'a'\r\necho \"</textarea>\"\r", "description": "\n\ntwo\r\n\0"},
    {"script": "job.sh", "args": ["a b", "", "it's", "x\r\ny"], "interpreter": " python3\n-u "},
    {"script": "job.sh", "args": ["x" * 20_000] * 3, "interpreter": ""},
    {"env": {"A": "1\n2", "B": " b ", "C": '"', "D": "", "E": "a=\u2028\r"}, "stdin": ""},
    {"stdin": "a\r\nb\n\0", "workdir": "/tmp/a b ", "tags": ["a, b", " c", '"', "d\ne"]},
    {"every": 3600.23456789, "timeout": 1e-7, "retry_delay": 0, "stop_grace": 0.1 + 0.2},
    {"cron": " 0 0 12 ? * 2 ", "dialect": "quartz", "concurrency": None, "max_runs": 0},
    {"at": "2090-10-29T01:30:00.000123Z", "timezone": "Europe/Berlin", "paused": True},
    {"start_at": "2090-01-01T00:00Z", "success_codes": [3, 0, 3], "node": "n", "user": "www"},
    {"broadcast": True, "jitter": 0.5, "secrets": ["KEY"], "calendars": ["closed"]},
    {"command": None, "http": {"url": "https://example.com/", "method": "put", "body": [0.1]}},
    {"command": None, "sql": {"connection": "KEY", "statements": "SELECT\r\n1"}},
    {"command": None, "celery": {"broker": "KEY", "task": "add", "kwargs": {"a": None}}},
    {"params": {"a": {"type": "string", "default": 5}, "b": False, "c": {"choices": [1.5, 2]}}},
    {
        "command": None,
        "defaults": {"retries": 2, "stop_grace": 10},
        "steps": [
            {"name": "a", "command": "echo '</textarea>\u2028\r'", "retries": 0},
            {"name": "b", "http": "https://example.com/", "after": ["a"], "when": "always"},
        ],
    },
    {"command": "echo {1..2}", "shell": "/bin/bash"},
]
HTTP = {"routine": "http", "http_url": "https://example.com/"}
SQL = {"routine": "sql", "sql_connection": "KEY", "sql_statements": "SELECT 1"}


def create(console, **typed):
    blank = form_values(console.get("/tasks/new"))
    usual = {"name": "job", "routine": "command", "command": "true", "schedule": "none"}
    return console.post("/tasks/new", blank | usual | typed)


def add_secret_and_calendar(project):
    now = database_now()
    Secret.objects.create(project=project, name="KEY", updated_at=now)
    calendars.save(project, {"name": "closed", "dates": ["2090-01-01"]}, by="ada", now=now)


def change(console, **typed):
    return console.post("/tasks/job/edit", form_values(console.get("/tasks/job/edit")) | typed)


def test_the_form_has_every_field_of_a_definition(console):
    parts = {f"{kind}_{field}" for kind in PARTS for field in PARTS[kind].model.model_fields}
    fields = (TaskSpec.model_fields.keys() - PARTS) | parts
    make_project("blue")  # Else there is nobody to share a task with.

    assert set(form_values(console.get("/tasks/new"))) >= fields


def test_an_untouched_field_has_its_default(console):
    assert create(console).url == "/tasks/job"
    assert Task.objects.get().spec == TaskSpec(name="job", command="true")


def test_a_script_is_uploaded_and_scheduled(console, project):
    create(
        console, routine="upload", file=file_of(), args="-v 'a b'", schedule="cron", cron="@daily"
    )

    task = Task.objects.get()
    assert (task.spec.script, task.spec.args, task.spec.command) == ("job.sh", ["-v", "a b"], None)
    assert task.next_at
    assert b"".join(blobs.read(scripts.find(project, "job.sh").blob_id)) == b"echo hello\n"


def test_typed_text_is_read(console):
    create(
        console,
        command="a\r\nb",
        tags='x, "y, z",',
        env='A=1\r\n\r\nB="two\\nlines"',
        success_codes="0, 3",
        timeout="1m30s",
        concurrency="",
        retries="",
        paused="on",
    )

    task = Task.objects.get()
    assert task.paused
    assert task.spec == TaskSpec(
        name="job",
        command="a\nb",
        tags=["x", "y, z"],
        env={"A": "1", "B": "two\nlines"},
        success_codes=[0, 3],
        timeout=90,
        concurrency=None,
    )


@pytest.mark.parametrize("fields", AWKWARD)
def test_saving_a_task_unchanged_changes_nothing(console, project, fields):
    console.post("/scripts", {"file": file_of()})
    add_secret_and_calendar(project)
    define(**fields)
    before = Task.objects.values().get()

    assert change(console).status_code == 302

    assert Task.objects.values().get() == before
    assert Definition.objects.filter(workflow=None).count() == 1


@pytest.mark.parametrize("fields", AWKWARD[-5:])
def test_text_that_is_laid_out_anew_means_the_same(console, project, fields):
    add_secret_and_calendar(project)
    task = define(**fields)
    shown = form_values(console.get("/tasks/job/edit"))

    laid_out = ("steps", "defaults", "params", "http_body", "celery_kwargs")

    saved = change(console, **{field: f"\n{shown[field]}" for field in laid_out if shown[field]})

    assert saved.status_code == 302
    assert fresh(task).definition.json == task.definition.json


def test_a_field_that_is_not_sent_is_kept(console):
    task = define(params={"day": "monday"}, jitter=5)

    console.post("/tasks/job/edit", {"routine": "command", "command": "date", "schedule": "none"})

    assert fresh(task).spec == task.spec.model_copy(update={"command": "date"})


def test_adding_a_variable_leaves_the_others_as_they_were(console):
    task = define(**AWKWARD[3])

    change(console, env=form_values(console.get("/tasks/job/edit"))["env"] + "\r\nF=new")

    assert fresh(task).spec.env == task.spec.env | {"F": "new"}


def test_a_time_of_day_follows_a_change_of_zone(console):
    task = define(at="2090-01-31T09:00Z")

    change(console, timezone="Asia/Tokyo")

    assert fresh(task).spec.at == datetime(2090, 1, 31, tzinfo=UTC)


def test_switching_drops_the_fields_that_are_hidden(console):
    console.post("/scripts", {"file": file_of()})
    task = define(script="job.sh", args=["x"], cron="0 0 0 ? * 2", dialect="quartz")

    change(console, routine="command", command="true", schedule="every", every="1h", name="other")

    assert fresh(task).spec == TaskSpec(name="job", command="true", every=3600)


@pytest.mark.parametrize(
    ("field", "typed", "message"),
    [
        ("name", {"name": "no spaces"}, "ASCII letters"),
        ("name", {"name": ""}, "ASCII letters"),
        ("command", {"command": " "}, "Give a command."),
        ("script", {"routine": "script"}, "Choose a script."),
        ("file", {"routine": "upload"}, "Choose a file."),
        ("cron", {"schedule": "cron"}, "Give a cron expression"),
        ("cron", {"schedule": "cron", "cron": "61 * * * *"}, "61"),
        ("every", {"schedule": "every", "every": "soon"}, "as a duration"),
        ("at", {"schedule": "at", "at": "2001-01-01 00:00"}, "has passed"),
        ("timezone", {"timezone": "Berlin"}, "Europe/Berlin"),
        ("env", {"env": "A=1\r\noops"}, "Line 2"),
        ("env", {"env": "A=1\r\nA=2"}, "second time"),
        ("env", {"env": 'A="open'}, "JSON string"),
        ("priority", {"priority": "10"}, "9"),
        ("success_codes", {"success_codes": "0, x"}, "integer"),
        ("tags", {"tags": "x" * 200_000}, "too long"),
        ("steps", {"routine": "steps", "defaults": "{}"}, "Give the steps."),
        ("steps", {"routine": "steps", "steps": "[{"}, "Line 1: Not YAML"),
        ("steps", {"routine": "steps", "steps": "null"}, "list of steps"),
        ("steps", {"routine": "steps", "steps": "[" * 5000}, "levels deep"),
        ("steps", {"routine": "steps", "steps": '[{"name": "\\ud800"}]'}, "surrogate"),
        ("steps", {"routine": "steps", "steps": '[{"name": "a"}]'}, "Step 'a'"),
        ("steps", {"routine": "steps", "steps": "- name: a\r\n  task: b"}, "no task named"),
        ("params", {"params": "a: 1\r\nb:\r\n  type: list"}, "Line 3: type"),
        ("http_url", {"routine": "http", "http_url": "ftp://a"}, "Give a URL such as"),
        ("http_body", HTTP | {"http_body": "{", "http_body_format": "json"}, "not JSON"),
        ("http", HTTP | {"http_headers": "Content-Length: 1"}, "Leave the header"),
        ("sql_connection", SQL, "no secret named 'KEY'"),
    ],
)
def test_bad_input_is_marked_and_kept_and_nothing_is_saved(console, field, typed, message):
    page = create(console, description="<kept>", **typed)

    assert list(problems(page)) == [field]
    assert message in problems(page)[field]
    assert form_values(page).items() >= (typed | {"description": "<kept>"}).items()
    assert ("<details open" in page.text) == (
        field in ("env", "priority", "success_codes", "params")
    )
    assert not Task.objects.exists()


def test_the_forms_problems_and_the_cores_are_shown_together(console):
    page = create(console, routine="upload", name="", env="oops", schedule="cron", cron="x")

    assert set(problems(page)) == {"file", "name", "env", "cron"}


def test_a_bad_field_stores_no_file(console):
    create(console, routine="upload", file=file_of(), retries="many")

    assert not Blob.objects.exists()


def test_a_taken_name_saves_neither_task_nor_script(console):
    task = define(command="echo first")

    page = create(console, routine="upload", file=file_of())

    assert "already" in problems(page)["name"]
    assert fresh(task).spec == task.spec
    assert not ScriptVersion.objects.exists()


def test_a_script_that_no_task_runs_is_replaced_only_on_request(console):
    console.post("/scripts", {"file": file_of()})

    page = create(console, routine="upload", file=file_of(content=b"other"))
    assert "a different script is stored as job.sh" in words(page)
    assert ScriptVersion.objects.count() == 1

    consent = consent_to("job.sh", [])
    create(console, routine="upload", file=file_of(content=b"other"), replace_script=consent)
    change(console, routine="upload", file=file_of(content=b"its own next version"))
    assert ScriptVersion.objects.count() == 3


@pytest.mark.parametrize(
    ("typed", "shown"),
    [
        ({"schedule": "cron", "cron": "30 2 * * *", "timezone": "Asia/Tokyo"}, "02:30:00 JST"),
        ({"schedule": "every", "every": "90m", "cron": "hidden"}, "in 90 minutes"),
        ({"schedule": "at", "at": "2001-01-01 00:00"}, "no times left"),
        ({"schedule": "cron", "cron": "* 25 * * *"}, "25"),
        ({"schedule": "none"}, "On request only"),
        ({}, "Choose one"),
    ],
)
def test_the_preview(console, typed, shown):
    assert shown in words(console.get("/schedule-preview", typed))


def test_the_preview_of_an_existing_task_starts_at_its_next_time(console):
    task = define(every="1000d", now=datetime(2026, 1, 1, 1, 2, 3, tzinfo=UTC))

    page = console.get("/schedule-preview?task=job&schedule=every&every=1000d&max_runs=2")

    assert words(page).count(f"{task.next_at:%H:%M:%S}") == page.text.count("<li>") == 2


def test_built_in_routines_are_made_of_their_controls(console, project):
    add_secret_and_calendar(project)
    create(console, **HTTP, http_headers="A: b: c", http_body='{"a": 1}', http_body_format="json")
    http = Task.objects.get().spec.http
    assert (http.headers, http.body) == ({"A": "b: c"}, {"a": 1})

    change(console, http_body_format="text")
    assert Task.objects.get().spec.http.body == '{\n  "a": 1\n}'

    change(console, **SQL | {"sql_statements": "a; b\r\n---\r\nc\r\n\\---", "sql_bind": "d: 1"})
    sql = Task.objects.get().spec.sql
    assert (sql.statements, sql.bind) == (["a; b", "c\n---"], {"d": 1})


def test_a_clone_is_a_paused_copy(console):
    original = define(every=60, **AWKWARD[4])

    console.post("/tasks/new?clone=job", form_values(console.get("/tasks/new?clone=job")))

    copy = Task.objects.get(name="job-copy")
    assert copy.paused
    assert copy.spec == original.spec.model_copy(update={"name": "job-copy"})


def test_a_conflict_keeps_what_was_typed_and_shows_who_changed_what(console):
    task = define()
    mine = form_values(console.get("/tasks/job/edit")) | {"command": "echo mine"}
    define(command="echo theirs", retries=3)

    page = console.post("/tasks/job/edit", mine)

    assert fresh(task).spec.command == "echo theirs"
    assert "tester saved version 2" in words(page)
    assert "echo theirs" in words(page)
    assert words(page).count("Saving replaces this") == 1
    console.post("/tasks/job/edit", form_values(page))
    assert (fresh(task).spec.command, fresh(task).spec.retries) == ("echo mine", 3)


def test_a_test_run_changes_no_task_and_no_script(console, project):
    console.post("/scripts", {"file": file_of()})
    typed = {"name": "", "schedule": "cron", "params": "a: 1\nb: {required: true}", "test": "run"}
    assert "b is required" in problems(create(console, **typed))["test_values"]

    page = create(
        console, **typed, routine="upload", file=file_of(content=b"new"), test_values="b=x"
    )

    run = Run.objects.get()
    assert f"Open run {run.pk}" in words(page)
    assert "Queued" in words(console.get(f"/test-runs/{run.pk}"))
    assert run.params == {"a": 1, "b": "x"}
    assert scripts.find(project, run.definition.spec.script).blob.size == 3
    assert [(each.script.name, each.number) for each in scripts.listed(project)] == [("job.sh", 1)]
    assert not Task.objects.exists()


def test_the_forms_queries_do_not_grow_with_the_workflow(console):
    counts = []
    for size in (1, 5):
        steps = [{"name": f"s{n}", "task": define(f"t{n}").name} for n in range(size)]
        define(command=None, steps=steps)
        counts.append(count_queries(console, "/tasks/job/edit"))

    assert counts[0] == counts[1]
