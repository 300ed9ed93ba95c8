import pytest

from tests.tickwork.spec.test_spec import problems, read


@pytest.mark.parametrize(
    ("fields", "field", "words"),
    [
        ({"setup": "npm ci"}, "setup", "Give `bundle` too"),
        ({"bundle": "app", "setup": " "}, "setup", "Give a command"),
        ({"workdir": "reports"}, "workdir", "an absolute path"),
        ({"bundle": "app", "workdir": "a/../.."}, "workdir", "within the bundle"),
        ({"bundle": "app", "workdir": "$HOME/a"}, "workdir", "an absolute path"),
    ],
)
def test_what_needs_a_bundle_is_refused_without_one(fields, field, words):
    assert words in problems(command="true", **fields)[field]


def test_a_step_inherits_setup_only_with_the_bundle():
    steps = [
        {"name": "same", "command": "true", "workdir": "reports"},
        {"name": "other", "command": "true", "bundle": "tools"},
        {"name": "none", "command": "true", "bundle": None},
        {"name": "ping", "http": "http://example.com"},
    ]
    jobs = read(command=None, steps=steps, bundle="app", setup="npm ci").step_jobs()
    assert [jobs[name].setup for name in ("same", "other", "none")] == ["npm ci", None, None]
