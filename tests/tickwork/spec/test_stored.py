"""Definitions pass between this release and 1.0.0 without a change of meaning."""

import json
import sqlite3
from contextlib import closing

import pytest

from tests.releases.support import RELEASES
from tests.support.domain import define
from tickwork.common.placeholders import Filler
from tickwork.core.db.clock import database_now
from tickwork.core.definitions import versions
from tickwork.core.models import Definition
from tickwork.spec import stored
from tickwork.spec.stored import load_spec, read_stored
from tickwork.spec.task import read_task


@pytest.fixture(scope="module")
def first_release():
    """The JSON of its tasks."""
    [release] = [path for path in RELEASES if path.name == "1.0.0"]
    with closing(sqlite3.connect(":memory:")) as database:
        database.executescript((release / "database.sql").read_text(encoding="utf-8"))
        return [
            row[0] for row in database.execute("SELECT json FROM tickwork_definition WHERE number")
        ]


def test_what_uses_nothing_new_is_stored_as_the_first_release_did(first_release):
    assert [stored.write(load_spec(text)) for text in first_release] == first_release


@pytest.mark.parametrize(
    ("fields", "unknown"),
    [
        ({"command": "echo ${HOME}", "env": {"A": "pa$$word"}, "params": {"n": 2.5}}, set()),
        ({"command": None, "http": "${URL}"}, set()),
        ({"background": "wait"}, {"background"}),
        ({"env": {"PATH": "$PATH:/opt"}}, {"format"}),
        ({"stdin": "$${A}"}, {"format"}),
        ({"command": "echo $TICKWORK_DUE_DATE"}, {"format"}),
        ({"command": "#!/bin/bash\ntrue"}, {"format"}),
        ({"params": {"v": {"type": "number", "default": "1.10"}}}, {"format"}),
        ({"retry_delay": "2h"}, {"format"}),
        ({"command": None, "steps": [{"name": "a", "script": "s", "args": "${A}"}]}, {"format"}),
    ],
)
def test_only_what_it_would_misread_has_a_field_that_it_lacks(first_release, fields, unknown):
    spec = read_task({"name": "job", "command": "true", **fields})[0]

    text = stored.write(spec)

    assert json.loads(text).keys() - json.loads(first_release[0]).keys() == unknown
    assert read_stored(text).unknown_fields == ()
    assert load_spec(text).model_dump() == spec.model_dump()


def test_its_dollars_stay_plain_text_even_after_a_restore(project):
    env = {"PATH": "$PATH:/opt", "A": "${HOME} $${"}
    first = define().definition
    old = json.dumps(json.loads(first.json) | {"env": env, "stdin": "${A}"})
    Definition.objects.filter(pk=first.pk).update(json=old)
    define(command="false")

    restored = versions.restore(project, "job", 1, by="ada", now=database_now())

    for spec in (load_spec(old), restored.spec):
        filler = Filler({"PATH": "/bin", "HOME": "/home/a"})
        assert (filler.fill_env(spec.env), filler.fill(spec.stdin)) == (env, "${A}")
