"""Artifacts on real nodes."""

import os
import signal
from pathlib import Path

from tests.support.domain import define, fresh, request_run
from tests.support.s3 import bucket, s3_server
from tests.support.teams import make_project
from tests.support.waiting import wait_until
from tests.tickwork.core.runs.workflows.support import step, workflow
from tickwork.core.db.clock import database_now
from tickwork.core.definitions import secrets
from tickwork.core.store import artifacts, blobs
from trigger.node.transfers import SENDING_WAITS

__all__ = ["bucket", "s3_server"]

LARGE = "head -c 9000000 /dev/urandom"


def ended(run):
    wait_until(lambda: fresh(run).is_finished, f"run {run.pk} to end", timeout=60)
    return fresh(run)


def kept(run):
    files = artifacts.of_run(fresh(run)).files
    return {file.name: b"".join(blobs.read(file.blob_id)) for file in files}


def leftovers():
    nodes = Path(os.environ["TICKWORK_HOME"], "nodes")
    return [*nodes.glob("*/artifacts/*"), *nodes.glob("*/inputs/*"), *nodes.glob("*/abandoned-*")]


def test_files_pass_between_nodes_and_a_run_fails_if_one_cannot_be_stored(start_node):
    start_node("one")
    start_node("two")
    make = f'cd "$TICKWORK_ARTIFACTS"; mkdir d; {LARGE} > d/big; : > empty'
    check = 'cd "$TICKWORK_INPUTS"; sha256sum make/d/big make/empty > "$TICKWORK_ARTIFACTS/sums"'
    steps = [step("make", command=make, node="one"), step("use", "make", command=check, node="two")]

    run = ended(request_run(workflow(steps)))

    assert run.state == "succeeded"
    made = artifacts.of_run(run).files[:2]
    assert made[0].size == 9_000_000
    assert kept(run)["use/sums"].decode() == "".join(f"{f.checksum}  {f.name}\n" for f in made)

    make_project("small", quotas={"stored": 1000})
    command = f'cd "$TICKWORK_ARTIFACTS"; {LARGE} > big; echo fits > note'
    run = ended(request_run(define(project="small", command=command)))

    assert (run.state, run.cause, kept(run)) == ("failed", "output", {"note": b"fits\n"})
    assert "big: The project small may store" in run.reason
    wait_until(lambda: not leftovers(), "the nodes to clear up")


def test_a_killed_runner_costs_no_artifact_and_shows_none_that_may_hold_a_secret(
    cluster, start_node, project
):
    start_node("node-1")
    secrets.save(project, "KEY", {"value": "hunter2-horse"}, by="ada", now=database_now())
    report = "python3 -c 'from tickwork.sdk import progress; progress(0.5)'"
    command = f'echo "so far $KEY" > "$TICKWORK_ARTIFACTS/part"; {report}; sleep 300'
    runs = [
        request_run(define(n, command=command, secrets=s)) for n, s in (("a", []), ("b", ["KEY"]))
    ]
    for run in runs:
        wait_until(run.attempts.filter(progress=0.5).exists, "its file to be written")
    workspace = Path(cluster.task_processes(runs[0])[0].cwd()).parents[2]

    cluster.runner("node-1").send_signal(signal.SIGKILL)

    assert [ended(run).state for run in runs] == ["crashed"] * 2
    wait_until(lambda: not (leftovers() or workspace.exists()), "the node to clear up")
    assert list(map(kept, runs)) == [{"part": b"so far \n"}, {"part": b"so far hunter2-horse\n"}]
    assert [artifacts.of_run(fresh(run)).files[0].holds_secret for run in runs] == [False, True]


def test_an_outage_a_restart_and_a_lost_runner_cost_no_artifact(cluster, bucket, monkeypatch):
    proxy = cluster.proxy(bucket.server.endpoint)
    monkeypatch.setenv("TICKWORK_STORAGE_URL", bucket.server.url(bucket.name, proxy.url))
    # The restart must come within half the lease, on a slow machine too.
    trigger = cluster.trigger(AWS_SECRET_ACCESS_KEY="not-for-tasks", TICKWORK_LEASE="60")
    command = f'cd "$TICKWORK_ARTIFACTS"; {LARGE} > big; env > env'

    def held_up():
        proxy.cut()
        run = request_run(define(command=command))
        waiting = run.attempts.filter(progress_note=SENDING_WAITS)
        wait_until(waiting.exists, "the run to say why it waits", timeout=60)
        return run

    first = held_up()
    dependant = request_run(define("next", command='ls "$TICKWORK_INPUTS"/*/big'), after=[first.pk])
    assert ended(request_run(define("plain"))).state == "succeeded"
    trigger.kill()
    trigger.start()
    trigger.await_line("and adopts")
    assert [fresh(run).state for run in (first, dependant)] == ["running", "waiting"]
    proxy.heal()
    assert [ended(run).state for run in (first, dependant)] == ["succeeded"] * 2
    assert first.attempts.get().progress_note == ""

    second = held_up()
    trigger.kill()
    cluster.runner("node-1").send_signal(signal.SIGKILL)
    proxy.heal()
    trigger.start()

    assert ended(second).state == "succeeded"
    for files in map(kept, (first, second)):
        assert len(files["big"]) == 9_000_000
        for private in ("not-for-tasks", bucket.server.secret, "STORAGE_URL"):
            assert private not in files["env"].decode()
    wait_until(lambda: not leftovers(), "the node to clear up")
