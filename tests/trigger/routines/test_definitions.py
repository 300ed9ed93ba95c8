import pytest

from tickwork.common.errors import Invalid
from tickwork.spec.stored import load_spec
from tickwork.spec.task import read_task

URL = "https://example.com/"


def read(**fields):
    return read_task({"name": "job", **fields})[0]


def nested(depth):
    data = 1
    for _ in range(depth):
        data = [data]
    return data


@pytest.mark.parametrize(
    ("routine", "secrets"),
    [
        ({"http": URL}, ["KEY"]),
        ({"http": {"url": "${KEY}/a", "body": nested(32)}}, ["KEY"]),
        ({"sql": {"connection": "DB", "statements": "SELECT 1"}}, ["KEY", "DB"]),
        ({"celery": {"task": "t", "broker": "KEY", "backend": "B"}}, ["KEY", "B"]),
    ],
)
def test_a_routine_is_stored_and_names_its_secrets(routine, secrets):
    stored = load_spec(read(**routine, secrets=["KEY"]).model_dump_json())
    assert stored.built_in == read(**routine).built_in
    assert stored.secret_names == secrets


@pytest.mark.parametrize(
    ("kind", "definition", "message"),
    [
        ("http", "file:///etc/hosts", "Give a URL such as"),
        ("http", "https://example.com/a b", "cannot hold spaces"),
        ("http", {"url": URL, "method": "FETCH"}, "'GET'"),
        ("http", {"url": URL, "headers": {"A": "b\r\nC: d"}}, "line breaks"),
        ("http", {"url": URL, "headers": {"A:": "b"}}, "cannot name a header"),
        ("http", {"url": URL, "headers": {"Content-Length": "1"}}, "follows from the body"),
        ("http", {"url": URL, "statuses": []}, "at least 1"),
        ("http", {"url": URL, "body": nested(33)}, "at most 32 levels"),
        ("http", {"url": URL, "body": nested(5000)}, "at most 32 levels"),
        ("http", {"url": URL, "body": [float("nan")]}, "what JSON can hold"),
        ("http", {"url": URL, "body": "\ud800"}, "what JSON can hold"),
        ("http", {"url": URL, "body": "x" * 300_000}, "at most 256 KiB"),
        ("sql", {"connection": "mysql://a:b@c/d", "statements": "x"}, "Save the URL as a secret"),
        ("sql", {"connection": "DB", "statements": " "}, "cannot be empty"),
        ("sql", {"connection": "DB", "statements": "\ud800"}, "valid string"),
        ("celery", {"task": "t"}, "required"),
        ("celery", {"task": "t", "broker": "TICKWORK_REDIS_URL"}, "TICKWORK_"),
    ],
)
def test_a_bad_definition_is_refused(kind, definition, message):
    with pytest.raises(Invalid) as refusal:
        read(**{kind: definition})
    assert message in refusal.value.problems[kind]


def test_a_task_has_one_routine():
    with pytest.raises(Invalid, match="not both"):
        read(command="true", http=URL)
