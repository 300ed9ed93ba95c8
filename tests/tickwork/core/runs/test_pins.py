"""A run keeps the versions that stood when it started."""

import io
from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from tests.support.domain import define, fresh, request_run
from tests.tickwork.core.runs.workflows.support import Crew, step, workflow
from tickwork.core.db.clock import database_now
from tickwork.core.definitions import scripts
from tickwork.core.maintenance.retention import script_versions
from tickwork.core.models import Attempt, ScriptVersion
from tickwork.core.submitting import requests

ONCE_MORE = {"retries": 1, "retry_delay": 0}


@pytest.fixture
def crew(project):
    return Crew()


@pytest.fixture
def upload(project):
    def upload(text):
        scripts.upload(project, "job.sh", io.BytesIO(text), by="ada", now=database_now())

    upload(b"one")
    return upload


def scripted(name, after="", **fields):
    return step(name, after, command=None, script="job.sh", **fields)


def versions_used():
    attempts = Attempt.objects.exclude(node=None).order_by("pk")
    return list(attempts.values_list("run__step", "script_version__number"))


def test_a_retry_uses_the_version_of_the_first_attempt_and_a_rerun_the_latest(crew, upload):
    run = crew.start(define(script="job.sh", **ONCE_MORE))
    upload(b"two")
    crew.end("", "", exit_code=1)
    requests.rerun(run.pk, by="ada", now=database_now())
    crew.take()

    assert versions_used() == [("", 1), ("", 1), ("", 2)]


def test_a_queued_run_takes_what_stands_at_its_start(crew, upload):
    request_run(workflow([scripted("a")]))
    upload(b"two")
    crew.play()

    assert versions_used() == [("a", 2)]


def test_every_kind_of_step_uses_the_version_of_the_workflows_start(crew, upload):
    define("called", script="job.sh")
    workflow([scripted("deep")], "inner")
    steps = [
        step("first"),
        scripted("plain", "first"),
        step("task", "plain", task="called"),
        step("nested", "task", task="inner"),
        scripted("everywhere", "nested", broadcast=True),
    ]
    crew.start(workflow(steps))
    upload(b"two")
    crew.play()

    assert versions_used()[1:] == [("plain", 1), ("task", 1), ("deep", 1), ("node-1", 1)]


def test_all_nodes_of_a_broadcast_use_one_version(crew, upload):
    request_run(define(script="job.sh", broadcast=True))
    crew.open_parents()
    upload(b"two")
    crew.play()

    assert versions_used() == [("node-1", 1)]


def test_a_workflows_retry_and_its_nested_workflows_keep_their_definitions(crew, upload):
    define("leaf", script="job.sh", args=["old"])
    workflow([step("leaf", task="leaf")], "inner")
    run = crew.start(workflow([step("a"), step("nested", "a", task="inner")], **ONCE_MORE))
    upload(b"two")
    define("leaf", script="job.sh", args=["new"])
    workflow([step("other")], "inner")

    crew.end("a")
    crew.end("leaf", exit_code=1)

    assert crew.executing["leaf"].run.definition.spec.args == ["old"]
    crew.play()
    assert versions_used()[1:] == [("leaf", 1), ("leaf", 1)]
    assert fresh(run).state == "succeeded"


def test_retention_leaves_a_version_until_its_run_has_ended(crew, upload, project):
    def kept():
        script_versions.expire(project, database_now() + timedelta(days=1000))
        return sorted(ScriptVersion.objects.values_list("number", flat=True))

    crew.start(workflow([step("a"), scripted("b", "a")]))
    upload(b"two")
    assert kept() == [1, 2]

    crew.end("a", exit_code=1)
    assert kept() == [2]


def test_plain_commands_ask_for_no_version(crew):
    request_run(workflow([step("a", **ONCE_MORE)]))

    with CaptureQueriesContext(connection) as queries:
        crew.play(failing="a")

    assert not [q for q in queries if "tickwork_pin" in q["sql"] or "tickwork_script" in q["sql"]]
