import pytest

from tests.support.domain import define
from tests.webui.api.support import P, fields_at_fault
from tickwork.core.models import Definition, Task

JOB = f"{P}/tasks/job"


def test_put_creates_and_then_replaces(api):
    created = api.put(JOB, {"command": "true", "every": "10m", "max_runs": 3}, status=201)
    replaced = api.put(JOB, {"name": "job", "command": "false"})

    assert (created["name"], created["every"], created["runs_left"]) == ("job", 600, 3)
    assert created["next_at"].endswith("Z")
    assert (replaced["command"], replaced["every"], replaced["next_at"]) == ("false", None, None)
    assert (created["version"], replaced["version"]) == (1, 2)
    assert api.get(JOB) == replaced
    assert Task.objects.get().definition.author == "token deploy"


@pytest.mark.parametrize(
    "fields",
    [
        {"cron": "30 2 * * *", "timezone": "Europe/Berlin", "max_runs": 5, "paused": True},
        {"every": 1.5, "start_at": "2090-01-01T00:00:00.123456+02:00", "concurrency": None},
        {"at": "2090-06-01T12:00", "timezone": "Asia/Tokyo", "env": {"A": "é 🙂"}, "stdin": "\0"},
    ],
)
def test_what_get_answers_can_be_put_back_and_changes_nothing(api, fields):
    api.put(JOB, {"command": "true", **fields}, status=201)
    before = api.get(JOB)

    assert api.put(JOB, before) == before
    assert Definition.objects.count() == 1


def test_read_only_fields_are_ignored(api):
    task = api.put(JOB, {"command": "true", "runs_left": 9, "next_at": "soon"}, status=201)

    assert (task["runs_left"], task["next_at"]) == (None, None)


def test_names_are_case_sensitive(api):
    define("job")

    fields_at_fault(api.send("GET", f"{P}/tasks/JOB"), 404)
    api.put(f"{P}/tasks/JOB", {"command": "true"}, status=201)


def test_a_pause_outlasts_a_put_that_leaves_it_out(api):
    define(every=60)

    paused = api.post(f"{JOB}/pause")
    replaced = api.put(JOB, {"command": "false", "every": 60})
    resumed = api.post(f"{JOB}/resume")

    assert (paused["paused"], paused["next_at"], replaced["paused"]) == (True, None, True)
    assert not resumed["paused"]
    assert resumed["next_at"]


def test_a_deleted_task_is_gone_but_its_runs_stay(api):
    define()
    run = api.post(f"{JOB}/runs", status=201)

    response = api.send("DELETE", JOB)

    assert (response.status_code, response.content) == (204, b"")
    fields_at_fault(api.send("GET", JOB), 404)
    fields_at_fault(api.send("DELETE", JOB), 404)
    assert api.get(f"{P}/tasks") == {"items": [], "next": None}
    [kept] = api.get(f"{P}/runs?task=job")["items"]
    assert (kept["id"], kept["state"], kept["cause"]) == (run["id"], "stopped", "task_deleted")


@pytest.mark.parametrize(
    ("members", "field"),
    [
        ('"name": "other"', "name"),
        ('"name": null', "name"),
        ('"cron": "0 0 30 2 *"', "cron"),
        (r'"cron": "\u0000"', "cron"),
        (r'"cron": "* * * * *", "timezone": "\u0000"', "timezone"),
        ('"timezone": "../../etc"', "timezone"),
        ('"at": "2001-01-01T00:00Z"', "at"),
        ('"at": "0001-01-01T00:00+23:59"', "at"),
        ('"colour": "red"', "colour"),
        ('"script": "missing.sh"', "command"),
        ('"command": "twice"', "command"),
        (r'"env": {"A": "\u0000"}', "env"),
        (r'"env": {"\ud800": "x"}', "env"),
        (r'"description": "\udc00"', "description"),
        (r'"cron": "\ud800"', "cron"),
        (r'"\ud800": 1', "?"),
        ('"retries": 99999999999999999999999', "retries"),
        pytest.param('"retries": ' + "9" * 100_000, "retries", id="100,000 digits"),
        ('"timeout": 1e999', "timeout"),
        ('"every": NaN', "every"),
        ('"priority": true', "priority"),
        pytest.param('"tags": ' + "[" * 200 + "]" * 200, "tags", id="nested"),
        pytest.param('"tags": ' + "[" * 100_000 + "]" * 100_000, "body", id="deeply nested"),
        pytest.param(",".join(f'"f{n}": 0' for n in range(200)), "body", id="many fields"),
        pytest.param(f'"stdin": "{"x" * 300_000}"', "stdin", id="long text"),
    ],
)
def test_a_bad_field_is_named_and_nothing_is_saved(api, members, field):
    response = api.send("PUT", JOB, f'{{"command": "true", {members}}}'.encode())

    assert list(fields_at_fault(response, 422)) == [field]
    assert not Definition.objects.exists()


@pytest.mark.parametrize("body", [b"{", b"[]", b"null", b"7", b"\xff\xfe\xfd", b"\0", b"a=b"])
def test_a_body_that_is_no_json_object_is_refused(api, body):
    assert list(fields_at_fault(api.send("PUT", JOB, body), 422)) == ["body"]


def test_every_bad_field_is_reported_at_once(api):
    response = api.send("PUT", JOB, {"comand": "true", "priority": 10})

    problems = fields_at_fault(response, 422)
    assert problems.keys() == {"comand", "priority"}
    assert "Did you mean command?" in problems["comand"]


@pytest.mark.parametrize("name", ["-x", "a%20b", "a%00", "%C3%A9", "%FF", "x" * 129])
def test_a_bad_name_in_the_path_is_refused(api, name):
    path = f"{P}/tasks/{name}"

    assert "name" in fields_at_fault(api.send("PUT", path, {"command": "true"}), 422)
    fields_at_fault(api.send("GET", path), 404)
    fields_at_fault(api.send("POST", f"{path}/runs"), 404)
