import json
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tickwork.common.errors import Invalid
from tickwork.spec.stored import load_spec
from tickwork.spec.task import TaskInput, read_task

SCRIPT = {"command": None, "script": "job.sh"}


def read(**fields):
    return read_task({"name": "job", "command": "true", **fields})[0]


def problems(**fields):
    with pytest.raises(Invalid) as refusal:
        read(**fields)
    return refusal.value.problems


def test_every_field_has_its_documented_default():
    unset = "script interpreter cron dialect every at start_at end_at max_runs node timeout"
    assert read().model_dump() == {
        "steps": None,
        "ping": None,
        "defaults": None,
        "params": {},
        "secrets": [],
        "cpus": None,
        "memory": None,
        "locks": [],
        "broadcast": False,
        "jitter": 0,
        "expect_success_every": None,
        "calendars": [],
        "on": [],
        "shared_with": [],
        **dict.fromkeys([*unset.split(), "shell", "stdin", "workdir", "user"]),
        **dict.fromkeys(["http", "sql", "celery"]),
        "name": "job",
        "command": "true",
        "description": "",
        "tags": [],
        "args": [],
        "env": {},
        "timezone": "UTC",
        "group": "default",
        "concurrency": 1,
        "overlap": "skip",
        "max_queued": 100,
        "misfire": "once",
        "misfire_grace": 60,
        "priority": 5,
        "pause_mode": "auto",
        "success_codes": [0],
        "stop_grace": 10,
        "background": "auto",
        "system_env": False,
        "bundle": None,
        "setup": None,
        "image": None,
        "registry_login": None,
        "retries": 0,
        "retry_delay": 10,
        "retry_max_delay": 3600,
        "max_log": 64 * 1024 * 1024,
    }


@pytest.mark.parametrize("name", ["a", "7", "Db_backup-1.daily", "x" * 128])
def test_a_good_name_is_kept(name):
    assert read(name=name).name == name


@pytest.mark.parametrize("field", ["name", "group", "node", "script"])
@pytest.mark.parametrize("name", ["", "x" * 129, "-a", ".a", "a b", "a/b", "é", "a\n", "٣", 7])
def test_a_bad_name_is_refused(field, name):
    assert list(problems(**{field: name})) == [field]


@pytest.mark.parametrize(
    ("given", "seconds"), [(90, 90), (1.5, 1.5), ("90", 90), ("10m", 600), ("1h30m", 5400)]
)
@pytest.mark.parametrize(
    "field", ["every", "misfire_grace", "timeout", "stop_grace", "retry_delay", "retry_max_delay"]
)
def test_a_duration_is_seconds_or_text(field, given, seconds):
    assert getattr(read(**{field: given}), field) == seconds


@pytest.mark.parametrize(
    ("fields", "field", "words"),
    [
        ({"comand": "x"}, "comand", "Did you mean command?"),
        ({"command": None}, "command", "Give one of: command, script"),
        ({"command": " \n"}, "command", "Give one of: command, script"),
        ({"script": "job.sh"}, "command", "not both"),
        ({"command": "a\0b"}, "command", "NUL"),
        ({"command": "x" * 30_001}, "command", "30000"),
        ({"command": "\ud800"}, "command", "unicode"),
        ({"args": ["a"]}, "args", "goes with a script"),
        ({**SCRIPT, "shell": "bash"}, "shell", "goes with a command"),
        ({"interpreter": "bash"}, "interpreter", "goes with a script"),
        ({**SCRIPT, "args": "'open"}, "args", "not closed"),
        ({**SCRIPT, "args": ["a", 2]}, "args", "Item 2"),
        ({**SCRIPT, "interpreter": 'java "'}, "interpreter", "not closed"),
        ({"cron": "0 0 30 2 *"}, "cron", "never"),
        ({"cron": "61 * * * *"}, "cron", "minute"),
        ({"cron": ""}, "cron", "empty"),
        ({"cron": "* * * * *", "every": 5}, "every", "only one"),
        ({"every": 5, "at": "2030-01-01"}, "at", "only one"),
        ({"dialect": "quartz"}, "dialect", "goes with a cron"),
        ({"timezone": "Europe/Berln"}, "timezone", "Europe/Berlin"),
        ({"every": 0.5}, "every", "at least one second"),
        ({"every": True}, "every", "not true or false"),
        ({"every": "soon"}, "every", "like 90s"),
        ({"every": "3661d"}, "every", "at most 3660d"),
        ({"every": float("inf")}, "every", "finite"),
        ({"timeout": float("nan")}, "timeout", "finite"),
        ({"timeout": 0}, "timeout", "above 0"),
        ({"stop_grace": -1}, "stop_grace", "0"),
        ({"at": "tomorrow"}, "at", "such as"),
        ({"at": 1900000000}, "at", "such as"),
        ({"at": "9999-12-31T23:59:59-12:00"}, "at", "year"),
        ({"at": "2030-01-01", "start_at": "2031-01-01"}, "at", "outside the window"),
        ({"start_at": "2031-01-01", "end_at": "2030-01-01"}, "end_at", "before the start"),
        ({"max_runs": -1}, "max_runs", "0"),
        ({"concurrency": 0}, "concurrency", "1"),
        ({"concurrency": True}, "concurrency", "not true or false"),
        ({"max_queued": 0}, "max_queued", "1"),
        ({"priority": 10}, "priority", "9"),
        ({"priority": 1.5}, "priority", "integer"),
        ({"overlap": "allow"}, "overlap", "'replace'"),
        ({"misfire": "never"}, "misfire", "'once'"),
        ({"pause_mode": "stop"}, "pause_mode", "'checkpoint'"),
        ({"success_codes": []}, "success_codes", "at least 1"),
        ({"success_codes": [0, 256]}, "success_codes", "Item 2"),
        ({"retries": 1001}, "retries", "1000"),
        ({"env": {"A=B": "c"}}, "env", "cannot name a variable"),
        ({"env": {"PORT": 80}}, "env", "The value of 'PORT'"),
        ({"env": {f"V{n}": "x" * 30_000 for n in range(9)}}, "env", "256 KiB"),
        ({"workdir": "data"}, "workdir", "absolute"),
        ({"workdir": "~bob/data"}, "workdir", "~/PATH"),
        ({"user": "a b"}, "user", "OS user"),
        ({"user": "backup\n"}, "user", "OS user"),
        ({"tags": [""]}, "tags", "Item 1"),
        ({"max_log": 10}, "max_log", "1024"),
        ({"paused": "perhaps"}, "paused", "boolean"),
    ],
)
def test_bad_input_is_refused_on_its_field(fields, field, words):
    found = problems(**fields)
    assert list(found) == [field]
    assert words in found[field]


def test_all_fields_at_fault_are_named_at_once():
    assert problems(name="", priority=11, colour="red").keys() == {"name", "priority", "colour"}


def test_a_definition_must_be_a_mapping():
    with pytest.raises(Invalid, match="body"):
        read_task(["job"])


def test_arguments_given_as_text_are_split_as_a_shell_would():
    assert read(**SCRIPT, args="-n 'two words' $HOME").args == ["-n", "two words", "$HOME"]


def test_a_time_without_an_offset_is_in_the_tasks_zone():
    spec = read(timezone="Asia/Tokyo", start_at="2030-01-01T09:00", end_at="2030-01-02T09:00Z")
    assert spec.start_at == datetime(2030, 1, 1, 0, tzinfo=UTC)
    assert spec.end_at == datetime(2030, 1, 2, 9, tzinfo=UTC)


def test_the_retry_delay_doubles_up_to_its_cap():
    spec = read(retry_delay=10, retry_max_delay=60)
    delays = [spec.delay_after(number).total_seconds() for number in (1, 2, 3, 4, 1000)]
    assert delays == [10, 20, 40, 60, 60]


SCALARS = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(),
    st.floats(),
    st.text(max_size=8),
    st.sampled_from([10**400, "\ud800", "1h", "2030-03-31T02:30", "0001-01-01", "* * * * *", "/"]),
)
KEYS = st.sampled_from(["A", "", "\ud800"])
VALUES = SCALARS | st.lists(SCALARS, max_size=2) | st.dictionaries(KEYS, SCALARS, max_size=2)


@settings(derandomize=True, deadline=None, database=None, max_examples=300)
@given(st.dictionaries(st.sampled_from(list(TaskInput.model_fields)) | KEYS, VALUES, max_size=2))
def test_any_input_is_refused_in_words_or_read_back_unchanged(fields):
    try:
        spec = read(**fields)
    except Invalid as refusal:
        found = refusal.problems
    else:
        assert load_spec(spec.model_dump_json()) == spec
        return
    assert all(found.values())
    assert json.dumps(found, ensure_ascii=False).encode()
