"""Export, then apply, changes nothing; and elsewhere it makes the same."""

import json
from io import BytesIO
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.support.domain import define
from tests.support.secrets import set_secret
from tests.tickwork.definitions.support import EXAMPLES, file_with, read_file
from tickwork.core.db.clock import database_now
from tickwork.core.definitions import calendars, scripts, tasks
from tickwork.core.models import Calendar, Definition, Project, ScriptVersion, Task
from tickwork.core.store import blobs
from tickwork.definitions import writing
from tickwork.spec.definition_file import task_fields
from tickwork.spec.task import TaskSpec, read_task

TRAPS = ["no", "0755", "12:30", "1.10", "~", "null", "*", "! x", "a\r\nb", "\ta\n\tb\n", " #", ""]
TEXT = st.sampled_from(TRAPS) | st.text(st.characters(codec="utf-8", min_codepoint=1), max_size=8)
NAME = st.sampled_from(["a", "007", "1e3", "true", "2030-01-01", "0x1F"])
KEY = st.sampled_from(["a", "no", "null", "params"])
SECONDS = st.integers(1, 10**6) | st.floats(1, 10**6)
NUMBER = st.integers(-(10**17), 10**17) | st.floats(-1e17, 1e17)
VALUE = TEXT | st.booleans() | NUMBER
JSON = st.recursive(
    VALUE | st.none(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(TEXT, inner, max_size=2),
    max_leaves=3,
)


def some(required=None, /, **optional):
    return st.fixed_dictionaries(required or {}, optional=optional)


def by_key(values):
    return st.dictionaries(KEY, values, max_size=2)


def without_conflicts(fields):
    """Saving refuses a field that the others would leave without effect."""
    is_built_in = fields.keys() & {"http", "sql", "celery"}
    unused = {"stdin", "success_codes", "bundle", "image"} if is_built_in else set()
    if is_built_in or "bundle" not in fields:
        unused.add("setup")
    if is_built_in or "image" not in fields:
        unused.add("registry_login")
    if fields.get("concurrency", 1) is None:
        unused.add("overlap")
    return {name: value for name, value in fields.items() if name not in unused}


def instants(year):
    return st.sampled_from([f"{year}-10-27T02:30:00", f"{year}-01-01 00:00:00.000001+05:45"])


OPTIONS = {
    "group": NAME,
    "priority": st.integers(0, 9),
    "pause_mode": st.sampled_from(["auto", "never"]),
    "success_codes": st.lists(st.integers(0, 255), min_size=1, max_size=2),
    "timeout": st.none() | SECONDS,
    "stop_grace": SECONDS,
    "background": st.sampled_from(["auto", "wait"]),
    "system_env": st.booleans(),
    "retries": st.integers(0, 2),
    "retry_delay": st.floats(0, 10),
    "retry_max_delay": SECONDS,
    "env": by_key(TEXT),
    "secrets": st.lists(st.sampled_from(["on", "True"]), max_size=2),
    "stdin": st.none() | TEXT,
    "workdir": TEXT.map("/".__add__),
    "user": NAME,
    "bundle": NAME,
    "setup": TEXT.map("x".__add__),
    "image": st.sampled_from(["on", "1:30", "localhost:5000/team/etl:1.4"]),
    "registry_login": st.sampled_from(["on", "True"]),
    "max_log": st.integers(1024, 10**9),
    "cpus": st.none() | st.sampled_from([0.25, 1, 16]),
    "memory": st.none() | st.integers(2**24, 2**40),
    "locks": st.lists(NAME, max_size=2, unique=True),
}
ROUTINES = {
    "command": some({"command": TEXT.map("x".__add__)}, shell=NAME),
    "script": some({"script": NAME}, args=st.lists(TEXT, max_size=2), interpreter=NAME),
    "http": some({"http": some({"url": st.just("http://a")}, body=JSON, headers=by_key(NAME))}),
    "sql": some({"sql": some({"connection": KEY, "statements": NAME}, bind=by_key(VALUE))}),
    "celery": some({"celery": some({"task": NAME, "broker": KEY}, kwargs=by_key(JSON))}),
}
ROLLING = some(at_once=st.sampled_from([1, 2, "25%"]), max_failures=st.sampled_from([0, "10%"]))
ITEMS = st.lists(VALUE | by_key(VALUE), max_size=3) | st.just("no.items")
JOB = st.tuples(
    st.one_of(*ROUTINES.values()),
    some(**OPTIONS),
    some(node=NAME) | some(broadcast=st.booleans() | ROLLING),
).map(lambda parts: without_conflicts(parts[0] | parts[1] | parts[2]))
STEPS = st.tuples(JOB, by_key(VALUE), ITEMS).map(
    lambda parts: [
        {"name": "007", **parts[0]},
        {"name": "no", "task": "a", "params": parts[1], "after": ["007"], "when": "always"},
        {"name": "each", "task": "a", "after": ["no"], "for_each": parts[2], "max_parallel": 2},
    ]
)
SCHEDULE = (
    some(cron=st.sampled_from(["*/5 * * * *", "@daily"]), jitter=st.floats(0, 59))
    | some({"cron": st.just("0 0 12 ? * 2"), "dialect": st.just("quartz")})
    | some({"every": SECONDS})
    | some({"at": instants(8001)})
)
EVENT = some({"task": NAME}, when=st.sampled_from(["failure", "always"]), debounce=SECONDS) | some(
    {
        "webhook": some(
            {"secret": KEY}, filter=by_key(VALUE | st.lists(VALUE, min_size=1, max_size=2))
        )
    }
)
OWN = {
    "on": st.lists(EVENT, max_size=1),
    "shared_with": st.lists(NAME, max_size=2),
    "description": TEXT,
    "tags": st.lists(TEXT.map(str.strip).filter(bool), max_size=2),
    "params": by_key(VALUE | some({"type": st.just("string")}, default=VALUE, description=TEXT)),
    "timezone": st.sampled_from(["UTC", "Europe/Berlin"]),
    "start_at": instants(2030),
    "end_at": instants(8002),
    "max_runs": st.integers(0, 5),
    "misfire": st.sampled_from(["skip", "all"]),
    "misfire_grace": SECONDS,
    "expect_success_every": st.integers(1, 10**6),
    "overlap": st.sampled_from(["queue", "replace"]),
    "max_queued": st.integers(1, 200),
    "calendars": st.lists(NAME, max_size=2),
    "concurrency": st.none() | st.integers(1, 5),
}
TASK = st.tuples(
    JOB | some({"steps": STEPS}, defaults=some(**OPTIONS).map(without_conflicts)),
    SCHEDULE,
    some({"name": NAME}, **OWN),
).map(lambda parts: without_conflicts(parts[0] | parts[1] | parts[2]))
WATCHED = some(
    {
        "name": NAME,
        "cron": st.just("@daily"),
        "ping": some(grace=st.floats(1, 10**6), command=TEXT.map("x".__add__), shell=NAME),
    }
)


def test_every_field_is_generated():
    elsewhere = {"shell", "args", "interpreter", "node", "broadcast", "steps", "defaults", "name"}
    schedule = {"cron", "dialect", "jitter", "every", "at"}

    assert {*OPTIONS, *ROUTINES, *OWN, *elsewhere, *schedule, "ping"} == set(TaskSpec.model_fields)


@settings(
    derandomize=True,
    deadline=None,
    max_examples=60,
    database=None,
    suppress_health_check=list(HealthCheck),
)
@given(TASK | WATCHED)
def test_any_task_reads_back_the_same(data):
    spec, _ = read_task(data)
    export = {"tasks": [task_fields(spec)], "calendars": [], "secrets": []}
    Path("t.yaml").write_bytes(writing.text_of(export, []).encode())

    [sent] = json.loads(json.dumps(read_file("t.yaml", "any").as_sent()))["tasks"]

    assert read_task(sent)[0].model_dump_json() == spec.model_dump_json()


CONTENTS = {
    "plain.sh": b"if true; then\n\techo 'a: b' # c\nfi\n",
    "Plain.sh": b"no last newline",
    "windows.py": b"\xef\xbb\xbfprint('\xc3\xa9')\r\n",
    "latin.sh": b"echo \xe9\n",
    "0755": bytes(range(256)),
    "large.jar": bytes(range(256)) * 2200,
}


@pytest.fixture
def filled(cli, project):
    now = database_now()
    for name, content in CONTENTS.items():
        scripts.upload(project, name, BytesIO(content), by="ada", now=now)
    windows = [{"cron": "0 1 * * *", "duration": 90}, {"start": "2030-01-01", "end": "2030-01-02"}]
    dates = [{"start": "2030-01-01", "end": "2030-01-03", "note": "no"}]
    calendars.save(project, {"name": "c", "windows": windows, "dates": dates}, by="ada", now=now)
    set_secret("KEY", "hunter2-hunter2")
    define("job", script="0755", secrets=["KEY"], calendars=["c"], every="1h")
    define("flow", command=None, steps=[{"name": "s", "task": "job"}])
    tasks.set_paused(project, "job", True, tasks.Pause(reason="audit"), now=now)
    cli("apply", EXAMPLES / "tasks.yaml", EXAMPLES / "flows.py")


def rows():
    return [list(m.objects.values()) for m in (Task, Definition, ScriptVersion, Calendar)]


@pytest.mark.usefixtures("filled")
def test_export_then_apply_changes_nothing(cli):
    before, text = rows(), cli("export")

    assert "large.jar" in cli.err
    assert "KEY" in text
    assert "hunter2" not in text
    assert cli("apply", "-", stdin=text).splitlines()[-1].startswith("No changes")
    assert rows() == before


@pytest.mark.usefixtures("filled")
def test_an_export_makes_the_same_in_another_project(cli):
    other = Project.objects.create(name="other")
    other.secret_set.create(name="KEY", ciphertext="", updated_at=database_now())
    printed = cli("export")
    assert "no content with this" in cli("apply", "-", "--project=other", stdin=printed, status=2)
    cli("export", "--output", "all.yaml")

    cli("apply", "all.yaml", "--project", "other")

    assert cli("export", "--project", "other") == cli("export")
    for name, content in CONTENTS.items():
        assert b"".join(blobs.read(scripts.find(other, name).blob_id)) == content


@pytest.mark.usefixtures("filled")
def test_a_named_task_brings_only_what_it_needs(cli):
    exported = json.loads(cli("export", "flow", "--json"))

    assert {section: [each["name"] for each in items] for section, items in exported.items()} == {
        "tasks": ["flow", "job"],
        "calendars": ["c"],
        "scripts": ["0755"],
    }
    assert "Did you mean flow?" in cli("export", "flwo", status=2)


def test_an_empty_project_exports_a_file_that_applies(cli):
    assert cli("export") == Path(file_with("t.yaml")).read_text()
    assert cli("apply", "t.yaml") == "No changes: Nothing is defined.\n"
