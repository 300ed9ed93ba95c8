"""One real node, from a run in the database to its result and log there."""

import getpass
import io
import os
from datetime import timedelta

import pytest

from tests.support.domain import define, fresh, request_run
from tests.support.runs import (
    await_beats,
    await_end,
    await_output,
    await_state,
    await_ticks,
    is_frozen,
    node,
    tell_to_end,
    ticking,
    until_told,
    whole_log,
)
from tests.support.waiting import wait_until
from tickwork.core.db.clock import database_now
from tickwork.core.definitions import scripts
from tickwork.core.models import BlobPart, Run
from tickwork.core.reports import reasons
from tickwork.core.runs import control


def upload(project, name, content):
    return scripts.upload(project, name, io.BytesIO(content), by="tester", now=database_now())[0]


def reason_of(run):
    return reasons.explain([fresh(run)], database_now())[run.pk]


def test_a_task_is_told_of_its_run_and_of_none_of_the_settings(start_node, redis_server):
    start_node()
    run = request_run(define("show", command="env", env={"COLOUR": "red"}))

    env = dict(line.split("=", 1) for line in whole_log(run).splitlines())

    assert env["COLOUR"] == "red"
    assert env["TICKWORK_RUN_ID"] == str(run.pk)
    assert env["TICKWORK_ATTEMPT"] == "1"
    assert env["TICKWORK_FENCE"] == str(run.attempts.get().pk)
    assert env["TICKWORK_TASK"] == "show"
    assert env["TICKWORK_NODE"] == "node-1"
    assert env["TICKWORK_DUE_AT"] == run.due_at.isoformat().replace("+00:00", "Z")
    settings = {"HOME", "DATABASE_URL", "REDIS_URL", "SECRET_KEY", "HEARTBEAT", "LEASE"}
    assert not {f"TICKWORK_{name}" for name in settings} & env.keys()


def test_every_ending_is_stored_with_its_cause(cluster, start_node):
    start_node()
    cases = {
        ("succeeded", "exit_code"): {"command": "exit 3", "success_codes": [3]},
        ("failed", "exit_code"): {"command": "exit 255"},
        ("failed", "signal"): {"command": "kill -9 $$"},
        ("failed", "timeout"): {"command": "sleep 300", "timeout": 0.2},
        ("failed", "start_error"): {"workdir": "/no/such/folder"},
    }
    runs = [request_run(define(f"t{n}", **fields)) for n, fields in enumerate(cases.values())]

    assert [(run.state, run.cause) for run in map(await_end, runs)] == list(cases)
    assert not cluster.task_processes()


def test_a_failure_is_retried_after_a_delay_that_doubles(cluster):
    cluster.trigger()
    task = define(command='[ "$TICKWORK_ATTEMPT" = 3 ]', retries=5, retry_delay=0.3)

    run = await_state(request_run(task), "succeeded")

    first, second, third = run.attempts.order_by("number")
    assert second.started_at - first.finished_at >= timedelta(seconds=0.3)
    assert third.started_at - second.finished_at >= timedelta(seconds=0.6)


def test_a_task_defined_while_the_node_sleeps_runs_its_due_times(cluster, start_node):
    start_node()
    if node().is_agent:
        cluster.monitor()
    task = define(every=1, max_runs=2, overlap="queue")

    wait_until(lambda: task.runs.filter(state="succeeded").count() == 2, "two runs")

    assert fresh(task).next_at is None
    assert all(run.started_at >= run.due_at for run in task.runs.all())


def test_a_run_is_paused_resumed_and_stopped_through_the_database(cluster, start_node):
    start_node()
    run = request_run(define(command=ticking(cluster)))
    await_ticks(cluster, 1)

    control.pause(run.pk, by="ada")
    await_state(run, "paused")
    wait_until(lambda: is_frozen(cluster), "the tree to freeze")
    control.resume(run.pk, now=database_now())
    await_state(run, "running")
    await_ticks(cluster, 2)
    control.stop(run.pk, by="ada", now=database_now())

    assert await_state(run, "stopped").reason == "stopped by ada"
    assert not cluster.task_processes()


def test_a_script_pauses_at_its_checkpoint_and_shows_its_progress(cluster, start_node, project):
    script = f"""
import os, time
from tickwork.sdk import checkpoint, progress
progress(1, 4, "copying")
print("working")
while not os.path.exists("{cluster.shared}/end"):
    time.sleep(0.05)
checkpoint()
print("done")
"""
    upload(project, "copy.py", script.encode())
    start_node()
    run = request_run(define(script="copy.py", pause_mode="checkpoint"))
    wait_until(run.attempts.filter(progress=0.25, progress_note="copying").exists, "progress")

    control.pause(run.pk, by="ada")
    await_beats(3)
    assert (fresh(run).state, reason_of(run)) == ("running", "pause requested")
    tell_to_end(cluster)
    await_state(run, "paused")
    control.resume(run.pk, now=database_now())

    assert whole_log(run) == "working\ndone\n"


def test_a_running_attempt_keeps_its_version_of_a_script(cluster, start_node, project):
    upload(project, "job.sh", f"echo begun\n{until_told(cluster)}\necho old $1".encode())
    start_node()
    task = define(script="job.sh", args=["a b"], concurrency=None)
    early = [request_run(task) for _ in range(20)]
    for run in early:
        await_output(run, "begun")

    upload(project, "job.sh", b"echo new")
    late = request_run(task)
    assert whole_log(late) == "new\n"
    tell_to_end(cluster)

    assert {whole_log(run) for run in early} == {"begun\nold a b\n"}


def test_a_damaged_script_is_not_executed(start_node, project):
    version = upload(project, "job.sh", b"echo whole")
    BlobPart.objects.filter(blob=version.blob).update(data=b"echo wrong")
    start_node()

    run = await_end(request_run(define(script="job.sh")))

    assert (run.state, run.cause) == ("failed", "start_error")
    assert "does not match its checksum" in run.reason


def test_awkward_output_reaches_the_database_whole(start_node):
    start_node()
    command = r"printf 'a\0b \377 \360\237\231\202\n'; head -c 5000000 /dev/zero | tr '\0' x"

    log = whole_log(request_run(define(command=command)))

    assert log == "a\0b \ufffd 🙂\n" + "x" * 5_000_000


def test_other_runs_go_on_beside_one_that_floods_its_log(start_node):
    start_node()
    flood = request_run(define("flood", command="yes", max_log=2_000_000))
    await_output(flood, "y\n")

    assert whole_log(request_run(define("quiet", command="echo hello"))) == "hello\n"
    control.stop(flood.pk, by="ada", now=database_now())

    log = whole_log(flood)
    assert len(log) < 2_001_000
    assert "left out" in log


def test_a_node_takes_only_its_groups_runs_and_as_many_as_it_has_slots(cluster, start_node):
    start_node("node-1", "--group=billing", "--slots=2")
    elsewhere = request_run(define("elsewhere"))
    task = define(command=until_told(cluster), group="billing", concurrency=None)
    runs = [request_run(task) for _ in range(3)]

    await_state(runs[1], "running")
    await_beats(3)
    assert reason_of(runs[2]) == "waiting for a free slot in group billing"
    tell_to_end(cluster)

    await_state(runs[2], "succeeded")
    assert reason_of(elsewhere) == "no live node in group default"


@pytest.mark.parametrize("is_allowed", [True, False])
def test_a_run_waits_for_a_node_that_allows_its_user(start_node, is_allowed):
    user = getpass.getuser() if is_allowed else "root"
    start_node("node-1", *([f"--allow-user={user}"] if is_allowed else []))
    run = request_run(define("as-user", command="id -un", user=user))
    by_default = request_run(define("plain", command="id -un"))

    assert whole_log(by_default).strip() == (getpass.getuser() if os.geteuid() else "nobody")
    if is_allowed:
        assert whole_log(run).strip() == user
    else:
        assert "allows the user root" in reason_of(run)
        assert not Run.objects.filter(pk=run.pk, attempt_count__gt=0).exists()
