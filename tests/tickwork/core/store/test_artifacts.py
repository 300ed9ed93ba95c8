"""Artifacts on the server: storing, finding, handing on and expiring them."""

import hashlib
from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from tests.support.artifacts import leave, send
from tests.support.domain import PaperNode, define, fresh, request_run
from tests.support.teams import make_project
from tests.tickwork.core.maintenance.retention.support import History
from tests.tickwork.core.runs.workflows.support import Crew, step, workflow
from tests.tickwork.core.store.support import LARGE, script
from tickwork.common import artifact_rules
from tickwork.common.errors import Conflict, Invalid, NotFound, OverQuota, TooLarge, Unstartable
from tickwork.core.db.clock import database_now
from tickwork.core.gateway import files, starts
from tickwork.core.maintenance.retention import artifacts as expiry
from tickwork.core.models import Artifact, Blob, BlobUpload, Project, Run
from tickwork.core.projects import storage
from tickwork.core.runs.artifacts import inputs_of
from tickwork.core.store import artifacts, blobs
from tickwork.core.submitting import requests
from tickwork.protocol import PIECE_BYTES


@pytest.fixture
def crew(project):
    return Crew()


@pytest.fixture
def attempt(crew):
    crew.start(define())
    return crew.executing[""]


def contents(files):
    return {file.name: b"".join(blobs.read(file.blob_id)) for file in files}


def kept(run, attempt=None):
    return contents(artifacts.of_run(fresh(run), attempt).files)


def given(crew, name):
    return contents(inputs_of(fresh(crew.executing[name].run)))


def end(crew, name, files, **result):
    leave(crew.executing[name], files)
    crew.end(name, **result)


def rerun(run):
    return requests.rerun(run.pk, by="ada", now=database_now())[0]


def test_pieces_may_be_repeated_and_a_restarted_node_is_told_where_to_go_on(attempt, place):
    assert send(attempt, "big", LARGE, PIECE_BYTES) == 0
    assert [send(attempt, "big", LARGE) for _ in range(2)] == [PIECE_BYTES] * 2
    assert kept(attempt.run) == {}

    for offset in (PIECE_BYTES, PIECE_BYTES, 0):
        assert send(attempt, "big", LARGE, offset) is None

    assert kept(attempt.run) == {"big": LARGE}
    assert (Blob.objects.count(), BlobUpload.objects.count()) == (1, 0)


def test_an_upload_that_the_bucket_has_dropped_begins_again(attempt, bucket):
    send(attempt, "big", LARGE)
    upload = BlobUpload.objects.get()
    key = f"some/prefix/{upload.blob.bucket_key}"
    bucket.client.abort_multipart_upload(Bucket=bucket.name, Key=key, UploadId=upload.bucket_upload)

    assert send(attempt, "big", LARGE, PIECE_BYTES) == 0

    leave(attempt, {"big": LARGE})
    assert kept(attempt.run) == {"big": LARGE}


def test_a_node_cannot_claim_content_that_it_does_not_send(attempt):
    leave(attempt, {"secret": b"theirs"})
    theirs = hashlib.sha256(b"theirs").hexdigest()

    with pytest.raises(Invalid, match="does not match"):
        send(attempt, "small", b"forged", checksum=theirs)
    send(attempt, "big", LARGE, checksum="0" * 64)
    send(attempt, "other", LARGE, checksum=theirs)
    assert Blob.objects.count() == 2  # One upload at a time.
    with pytest.raises(Invalid, match="does not match"):
        send(attempt, "other", LARGE, PIECE_BYTES, checksum=theirs)

    assert (kept(attempt.run), Blob.objects.count()) == ({"secret": b"theirs"}, 1)


def test_what_is_no_artifact_of_this_node_is_refused(crew, attempt, monkeypatch):
    for name in (
        "",
        "/a",
        "../a",
        "a/./b",
        "a//b",
        "a\n",
        "a ",
        "\ud800",
        "x" * 256,
        "a/" * 250 + "b",
    ):
        with pytest.raises(Invalid, match="name"):
            send(attempt, name, b"x")
    for lie in ({"size": 2}, {"size": -1}, {"offset": 1}):
        with pytest.raises(Invalid, match="no piece"):
            send(attempt, "a", b"x", **lie)
    with pytest.raises(NotFound):
        send(attempt, "a", b"x", node_id=PaperNode("other").session_id.node_id)
    with pytest.raises(TooLarge, match="5 GiB"):
        send(attempt, "a", LARGE, size=artifact_rules.MOST_BYTES + 1)
    leave(attempt, {"a": b"x", "A": b"y"})
    with pytest.raises(Conflict):
        send(attempt, "a", b"z")
    make_project("default", quotas={"stored": 4})
    with pytest.raises(OverQuota):
        send(attempt, "b", b"xyz")
    monkeypatch.setattr(artifact_rules, "MOST_FILES", 2)
    with pytest.raises(TooLarge, match="files"):
        send(attempt, "b", b"x")
    crew.end("")
    with pytest.raises(NotFound):
        send(attempt, "b", b"x")


def test_a_run_whose_artifacts_are_incomplete_does_not_succeed(crew):
    runs = []
    for code in (0, 3):
        runs.append(crew.start(define()))
        crew.end("", exit_code=code, artifacts_error="no room")

    why = "its artifacts could not all be stored: no room"
    assert [(run.state, run.cause, run.reason) for run in map(fresh, runs)] == [
        ("failed", "output", why),
        ("failed", "exit_code", f"exited with code 3; {why}"),
    ]


def test_the_last_attempt_counts_and_the_others_stay(crew):
    run = crew.start(workflow([step("a", retries=1, retry_delay=0), step("b", "a")]))
    first = crew.executing["a"].run
    end(crew, "a", {"out": b"1", "core": b"dump"}, exit_code=1)
    end(crew, "a", {"out": b"2"})

    assert given(crew, "b") == kept(run) == {"a/out": b"2"}
    assert kept(first, 1) == {"core": b"dump", "out": b"1"}


def test_inputs_come_from_tasks_workflows_and_broadcasts_and_reach_into_them(crew):
    workflow([step("x"), step("y", "x")], name="inner")
    define("plain")
    steps = [step("a", task="plain"), step("sub", "a", task="inner")]
    steps += [step("all", "sub", broadcast=True), step("last", "sub all", when="always")]
    crew.start(workflow(steps))

    end(crew, "a", {"d/one": b"1"})
    assert given(crew, "x") == {"a/d/one": b"1"}
    end(crew, "x", {"two": b"2"})
    assert given(crew, "y") == {"a/d/one": b"1", "x/two": b"2"}
    crew.end("y")
    assert given(crew, "node-1") == {"sub/x/two": b"2"}
    end(crew, "node-1", {"three": b"3"}, exit_code=1)
    assert given(crew, "last") == {"all/node-1/three": b"3", "sub/x/two": b"2"}


def test_a_rerun_and_a_retry_get_the_artifacts_of_kept_steps(crew):
    workflow([step("x"), step("y", "x")], name="inner")
    run = crew.start(
        workflow([step("sub", task="inner"), step("b", "sub")], retries=1, retry_delay=0)
    )
    end(crew, "x", {"one": b"1"})
    for text in (b"first", b"second"):
        assert given(crew, "y") == {"x/one": b"1"}
        end(crew, "y", {"try": text}, exit_code=1)
    assert kept(run) == {"sub/x/one": b"1", "sub/y/try": b"second"}

    again = rerun(run)
    crew.take()
    end(crew, "y", {"two": b"2"})

    assert given(crew, "b") == kept(again) == {"sub/x/one": b"1", "sub/y/two": b"2"}


def test_a_node_gets_only_the_inputs_of_attempts_that_it_holds(crew):
    crew.start(workflow([step("a"), step("apart"), step("b", "a")]))
    end(crew, "apart", {"out": b"not for b"})
    end(crew, "a", {"out": b"for b"})
    token, other = crew.executing["b"].token, PaperNode("other")

    def fetch(node, data):
        return files.read(node.session_id, token, hashlib.sha256(data).hexdigest(), 0)

    assert b"".join(fetch(crew, b"for b")) == b"for b"
    for node, data in ((crew, b"not for b"), (other, b"for b")):
        with pytest.raises(NotFound):
            fetch(node, data)
    crew.end("b")
    with pytest.raises(NotFound):
        fetch(crew, b"for b")


def test_a_step_after_steps_without_artifacts_costs_no_statement(crew):
    crew.start(workflow([step("a"), step("b", "a")]))
    crew.end("a")
    crew.variables("b")

    with CaptureQueriesContext(connection) as statements:
        assert inputs_of(crew.executing["b"].run) == []
    assert not statements.captured_queries


def test_a_start_that_needs_the_bucket_holds_up_no_other(crew, bucket):
    script(Project.named("default"), b"true")
    steps = [
        step("a"),
        step("b"),
        step("c", "a b", command=None, script="job.sh"),
        step("d", "a b"),
    ]
    crew.start(workflow(steps))
    for name in "ab":
        crew.end(name, outputs={"clash": name})
    bucket.unset()

    assigned, refusals = starts.assign(
        list(crew.executing.values()), "node-1", is_unprotected=False
    )

    assert ([each.token for each in assigned], refusals) == ([crew.executing["d"].token], {})


def expire(days):
    list(expiry.expire(Project.named("default"), database_now() + timedelta(days=days)))


def test_old_artifacts_expire_unless_they_are_the_last_or_are_awaited(crew):
    project, task = make_project("default", quotas={"stored": 100}), define()
    runs = []
    for number, code in enumerate((0, 0, 0, 1)):
        runs.append(crew.start(task))
        end(crew, "", {"out": b"%d" % number, "same": b"same"}, exit_code=code)
    request_run(define("later", group="absent"), after=[runs[1].pk])
    expire(days=29)
    assert storage.used(project) == 8

    expire(days=31)

    assert [bool(kept(run)) for run in runs] == [False, True, True, True]
    assert storage.used(project) == 7
    with pytest.raises(NotFound, match="have expired"):
        artifacts.find(fresh(runs[0]), "out")
    assert artifacts.find_latest(task, "out") == artifacts.find(fresh(runs[2]), "out")
    with pytest.raises(Unstartable, match=f"artifacts of {runs[0].pk} have expired"):
        inputs_of(request_run(task, after=[runs[0].pk]))


def test_past_the_size_the_oldest_go_but_none_of_a_workflow_that_still_runs(crew):
    make_project("default", retention={"artifact_bytes": 5})
    going_on = crew.start(workflow([step("a"), step("b", "a")]))
    end(crew, "a", {"out": b"step"})
    runs = []
    for data in (b"old", b"new"):
        runs.append(
            requests.submit(going_on.project, {"command": "true"}, by="a", now=database_now())[0]
        )
        crew.take()
        end(crew, "", {"out": data})

    expire(days=1)

    assert list(map(kept, [going_on, *runs])) == [{"a/out": b"step"}, {}, {"out": b"new"}]


def test_a_rollback_to_the_first_release_costs_no_artifact_and_leaves_none_behind(crew, attempt):
    end(crew, "", {"out": b"kept"})
    script(attempt.run.project, b"kept")
    # What that release's monitor deletes, unless a script has it.
    assert not Blob.objects.filter(created_at__lt=database_now() + timedelta(days=1000)).exists()

    Run.objects.all().delete()
    expire(days=31)

    assert not Artifact.objects.exists()


def test_artifacts_go_with_their_run_and_nothing_is_rerun_without_them(project):
    history = History(project)
    first = history.submit()
    [attempt] = history.node.claim()
    leave(attempt, {"out": b"1"})
    history.node.finish(attempt)
    second = request_run(define(), after=[first.pk])
    assert contents(inputs_of(fresh(second))) == {f"{first.pk}/out": b"1"}
    history.execute()

    assert history.expire(days=100) == {second.pk}

    assert (Artifact.objects.count(), Blob.objects.count()) == (0, 0)
    with pytest.raises(Conflict, match=f"artifacts of run {first.pk} have expired"):
        rerun(second)
