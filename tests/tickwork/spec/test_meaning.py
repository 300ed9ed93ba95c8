"""A definition does what it plainly means, or is refused with the cause."""

from datetime import timedelta

import pytest

from tickwork.common.errors import Invalid
from tickwork.common.json_numbers import Spelled
from tickwork.spec.params import Param, as_text
from tickwork.spec.task import read_task

CITY = "${TICKWORK_PARAM_CITY}"
URL = "https://example.com/"
STEP = {"name": "a", "command": "true"}
COMMAND, SCRIPT = {"command": "true"}, {"script": "job.sh"}
SQL, CELERY = {"connection": "DB", "statements": "SELECT 1"}, {"broker": "B", "task": "t"}


def read(**fields):
    return read_task({"name": "job", "params": {"city": "Oslo"}, "secrets": ["KEY"], **fields})[0]


@pytest.mark.parametrize(
    ("fields", "field", "words"),
    [
        ({**SCRIPT, "args": "${TICKWORK_PARAM_CTIY}"}, "args", "Did you mean TICKWORK_PARAM_CITY"),
        ({**SCRIPT, "args": "${TICKWORK_INPUT_n}"}, "args", "Did you mean TICKWORK_INPUT_N"),
        ({**SCRIPT, "args": "$TICKWORK_PARAM_CITY"}, "args", f"Write {CITY}"),
        ({**SCRIPT, "args": "${TICKWORK_PARAM_CITY:-x}"}, "args", "nothing after the name"),
        ({**SCRIPT, "args": "${TICKWORK_DUE_AT:time}"}, "args", "a whole value, in JSON"),
        ({**SCRIPT, "args": "-p${KEY}"}, "args", "KEY holds a secret"),
        ({**SCRIPT, "args": "${B}", "env": {"B": "$A", "A": "$KEY"}}, "args", "B holds a secret"),
        ({**SCRIPT, "args": "-v >> /tmp/log 2>&1"}, "args", "would get >> as an argument"),
        ({**SCRIPT, "interpreter": f"java -Dc={CITY} -jar"}, "interpreter", "not filled in"),
        ({**COMMAND, "shell": "${HOME}/sh"}, "shell", "not filled in"),
        ({**COMMAND, "shell": "/bin/bash -e"}, "shell", "only the program"),
        ({**COMMAND, "env": {"A": "$TICKWORK_RUN"}}, "env", "No run has"),
        ({**COMMAND, "env": {"a": "1", "B": "$a"}}, "env", "Write ${a}"),
        ({**COMMAND, "env": {"A": "$B", "B": "$A"}}, "env", "made from each other"),
        ({**COMMAND, "env": {"KEY": "x"}}, "env", "in `secrets` too"),
        ({**COMMAND, "env": {"TICKWORK_TASK": "x"}}, "env", "sets TICKWORK_TASK itself"),
        ({**COMMAND, "env": {"TICKWORK_PARAM_CITY": "x"}}, "env", "a parameter's variable"),
        ({**COMMAND, "params": {"day": "${TICKWORK_DUE_DATE}"}}, "params", "not filled in"),
        ({**COMMAND, "node": CITY}, "node", "ASCII"),
        ({**COMMAND, "group": CITY}, "group", "ASCII"),
        ({**COMMAND, "locks": [CITY]}, "locks", "ASCII"),
        ({**COMMAND, "user": CITY}, "user", "OS user"),
        ({**COMMAND, "tags": ["db "]}, "tags", "end in a space"),
        ({**COMMAND, "overlap": "replace", "concurrency": None}, "overlap", "ever be replaced"),
        ({"command": "bash -s", "stdin": f"echo {CITY}"}, "stdin", "would execute the value"),
        ({"command": "#!/usr/bin/perl\nprint 1"}, "command", "would be ignored"),
        ({"command": "#!/bin/bash -e\nfalse\ntrue"}, "command", "would be ignored"),
        ({"http": URL + "${TICKWORK_PARAM_X}"}, "http", "must be in `params`"),
        ({"http": {"url": URL, "headers": {"A": "Bearer $KEY"}}}, "http", "Write ${KEY}"),
        ({"http": {"url": URL, "headers": {"A": "1", "a": "2"}}}, "http", "only in case"),
        ({"http": {"url": URL, "body": [{CITY: 1}]}}, "http", "keys do not"),
        ({"http": {"url": URL, "body": [Spelled("12345678901234567.89")]}}, "http", "rounded"),
        ({"http": URL, "stdin": "x"}, "stdin", "no effect on http"),
        ({"http": URL, "success_codes": [200]}, "success_codes", "use `statuses`"),
        ({"sql": SQL, "pause_mode": "checkpoint"}, "pause_mode", "no effect on sql"),
        ({"sql": SQL | {"statements": f"SELECT '{CITY}'"}}, "sql", "put it in `bind`"),
        ({"celery": CELERY | {"queue": CITY}}, "celery", "not filled in"),
        ({"celery": CELERY | {"queue": "q "}}, "celery", "space at one end"),
        (
            {"steps": [STEP], "env": {"A": "x" * 20_000}, "defaults": {"env": {"A": "$A$A"}}},
            "steps",
            "With what it extends",
        ),
        ({"steps": [STEP], "shell": "/bin/bash"}, "shell", "on each step"),
        ({"steps": [STEP], "defaults": {"env": {"KEY": "x"}}}, "defaults", "in `secrets` too"),
        ({"steps": [STEP | {"env": {"KEY": "x"}}]}, "steps", "Step 'a': env: KEY is in"),
        ({"steps": [{"name": "a", **SCRIPT, "args": "${KEY}"}]}, "steps", "holds a secret"),
        ({"steps": [{"name": "a", "task": "t", "params": {"c": CITY}}]}, "steps", "not filled in"),
        (
            {"steps": [STEP | {"env": {"A": "$A" * 9999}}], "env": {"A": "x" * 9999}},
            "steps",
            "most",
        ),
    ],
)
def test_what_would_not_do_as_it_says_is_refused(fields, field, words):
    with pytest.raises(Invalid) as refusal:
        read(**fields)

    assert list(refusal.value.problems) == [field]
    assert words in refusal.value.problems[field]


@pytest.mark.parametrize(
    "fields",
    [
        {**SCRIPT, "args": [CITY, "${TICKWORK_INPUT_A__N}", "${OF_THE_NODE}", "$${KEY}", ">"]},
        {**SCRIPT, "args": "'>' a>b \\|", "interpreter": "sh -c 'exec ${HOME}/py \"$0\"'"},
        {"command": "sh", "stdin": "echo $KEY $${KEY}", "env": {"TICKWORK_URL": URL}},
        {"command": "login", "stdin": "${KEY}", "workdir": "${HOME}/app"},
        {"sql": SQL | {"statements": "SELECT $1, $$a$$, '${hiveconf:day}'"}},
        {"steps": [{"name": "a", "http": URL}, STEP | {"name": "b"}], "success_codes": [0, 3]},
        {"steps": [STEP | {"secrets": ["LEVEL"]}], "env": {"LEVEL": "1"}},
    ],
)
def test_what_is_sound_is_saved(fields):
    assert read(**fields).name == "job"


def test_text_from_windows_is_read_as_from_unix():
    assert read(command="\ufeffa \\\r\n b\r\ntr -d '\r'\r").command == "a \\\n b\ntr -d '\r'"
    assert read(**SCRIPT, args="-a \\\r\n -b\r\n'c\\\nd'").args == ["-a", "-b", "c\\\nd"]
    assert read(**SCRIPT, interpreter="java \\\r\n -jar").interpreter == "java  -jar"


def test_the_default_longest_delay_does_not_shorten_the_first():
    assert read(**COMMAND, retry_delay="6h").delay_after(2) == timedelta(hours=6)
    assert read(**COMMAND, retry_delay="40m").delay_after(2) == timedelta(hours=1)
    assert read(**COMMAND, retry_max_delay=1).delay_after(1) == timedelta(seconds=1)


@pytest.mark.parametrize(
    ("text", "value"),
    [("100", 100), ("2.5", 2.5), ("5.0", 5.0)]
    + [(text, text) for text in ("2.10", "01067", "+7", "-0", "1e3", ".5", "0.00001")],
)
def test_a_number_is_kept_as_text_only_if_it_would_change(text, value):
    number = Param(type="number")

    assert number.read(text) == number.read(number.read(text)) == value
    assert as_text(number.read(text)) == text


def test_a_choice_with_a_spelling_of_its_own_must_be_spelled_so():
    months, rates = Param(type="integer", choices=["01", "02"]), Param(choices=[0.5, 1.0])

    assert (months.read("01"), rates.read(1), rates.read("0.50")) == ("01", 1, "0.50")
    with pytest.raises(ValueError, match="Choose from: 01, 02"):
        months.read(1)
