"""A killed trigger's runs start elsewhere, with no monitor's help. A restart loses none."""

import signal
import subprocess
import sys
from contextlib import contextmanager

import psutil
import pytest

from tests.support.domain import PaperNode, define, fresh, request_run
from tests.support.runs import (
    await_beats,
    await_output,
    await_state,
    await_ticks,
    is_frozen,
    node,
    tell_to_end,
    ticking,
    whole_log,
)
from tests.support.waiting import wait_until
from tickwork.cli.server import roles
from tickwork.common import data_folder, trigger_presence
from tickwork.core.db import database
from tickwork.core.models import Node
from trigger.failover.failover import Failover
from trigger.node.joining import site_of
from trigger.runner.artifacts import Spool
from trigger.runner.clock import lease_clock
from trigger.runner.journal import JournalWriter
from trigger.runner.protocol import Ended

LEASE = "14"  # Half of it is waited for.
RETRIED = {"retries": 1, "retry_delay": 0}
SLOW_MODELS = """
import os, sys, time

class Slow:
    def find_spec(self, name, *_):
        while name == "tickwork.core.models" and not os.path.exists({loaded!r}):
            time.sleep(0.05)

sys.meta_path.insert(0, Slow())
"""
DYING_TRIGGER = """
import types, psutil
from tickwork.common import data_folder
from tickwork.common.errors import Conflict
from trigger.failover.launch import failover_if_it_dies

node = types.SimpleNamespace(name="db-1", folder=data_folder.of_node(data_folder.path(), "db-1"))
with failover_if_it_dies(node, lease=3600):
    print(psutil.Process().children()[0].pid)
    {end}
"""


def failover_process(trigger):
    children = psutil.Process(trigger.process.pid).children()
    [process] = [child for child in children if "trigger.failover" in child.cmdline()]
    return process


def await_exit(process):
    def has_exited():
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    wait_until(has_exited, "the failover process to exit")


def assert_retried_elsewhere_and_never_beside(cluster, run):
    wait_until(lambda: "2" in cluster.lines("ticks"), "the second attempt")
    assert not cluster.task_processes(run, attempt=1)
    await_ticks(cluster, 3)
    assert cluster.lines("ticks") == sorted(cluster.lines("ticks"))
    first, second = run.attempts.order_by("number")
    assert (first.state, first.cause, second.node.name) == ("crashed", "node_lost", "node-2")
    assert first.reason == "the trigger of node node-1 died, and was not restarted in time"


def test_only_what_another_node_can_retry_is_moved(cluster, monkeypatch):
    """The failover is stepped here, so that no lease can run out on a busy machine."""
    monkeypatch.setattr(database, "use_deadlines", lambda: None)
    trigger = cluster.trigger(TICKWORK_LEASE="200", TICKWORK_MAX_SILENCE="200")
    moved = request_run(define("moved", command=f"echo begun; {ticking(cluster)}", **RETRIED))
    kept = request_run(define("kept", command="echo begun; sleep 300"))
    in_the_gap = f"echo begun; until [ -e {cluster.shared}/killed ]; do sleep 0.1; done"
    done = request_run(define("done", command=in_the_gap, **RETRIED))
    for run in (moved, kept, done):
        await_output(run, "begun")
    cluster.trigger("node-2")

    failover_process(trigger).kill()
    trigger.kill()
    (cluster.shared / "killed").touch()
    journal = data_folder.of_node(data_folder.path(), "node-1") / "journal"
    wait_until(lambda: any('"ended"' in f.read_text() for f in journal.glob("*.jsonl")), "a result")
    process = Failover("node-1", node().pid, died_at=lease_clock())
    wait_until(lambda: process.step() is None, "the failover to finish")

    assert_retried_elsewhere_and_never_beside(cluster, moved)
    assert cluster.task_processes(kept)
    assert (fresh(kept).state, node().state) == ("running", "alive")
    assert whole_log(moved, 1) == "begun\n"
    assert await_state(done, "succeeded").attempt_count == 1


def test_a_restart_moves_nothing_and_a_runner_that_dies_too_holds_nothing_up(cluster):
    trigger = cluster.trigger(TICKWORK_LEASE=LEASE)
    run = request_run(define(command=f"setsid sleep 300 & {ticking(cluster)}", **RETRIED))
    await_ticks(cluster, 1)
    cluster.trigger("node-2")
    waiting = failover_process(trigger)

    with trigger_presence.shown("node-1"):  # As a trigger does that is slow to start.
        trigger.kill()
        await_exit(waiting)
    trigger.start()
    trigger.await_line("adopts 1 run")
    assert fresh(run).attempt_count == 1

    trigger.send(signal.SIGSTOP)
    for process in reversed(cluster.runners("node-1")):  # The spawner too, so it clears nothing.
        process.kill()
    trigger.kill()

    assert_retried_elsewhere_and_never_beside(cluster, run)


@pytest.mark.parametrize(("ending", "state"), [("exited", "running"), ("lease_lost", "crashed")])
def test_a_result_that_waits_beside_its_artifacts_is_not_given_up(
    project, monkeypatch, tmp_path, ending, state
):
    monkeypatch.setenv("TICKWORK_HOME", str(tmp_path))
    monkeypatch.setattr(database, "use_deadlines", lambda: None)
    paper, folder = PaperNode(), data_folder.of_node(tmp_path, "node-1")
    request_run(define(**RETRIED))
    [attempt] = paper.claim()
    spool = Spool(folder, attempt.token)  # Its runner has died too, and so has not got it.
    spool.folder.mkdir(parents=True)
    spool.write_ended(Ended(token=attempt.token, ending=ending, started_at=0, ended_at=0))
    JournalWriter(folder).close()
    with trigger_presence.shown("node-1"):
        Node.objects.update(site=site_of(folder))
    process = Failover("node-1", paper.registration.pid, died_at=lease_clock() - 1)
    PaperNode("node-2")

    process.step()

    assert fresh(attempt).state == state


def test_a_restart_that_takes_longer_than_the_lease_loses_no_run(cluster, tmp_path):
    cluster.monitor()
    trigger = cluster.trigger(TICKWORK_LEASE="6")
    run = request_run(define(command=ticking(cluster)))
    await_ticks(cluster, 1)
    waiting, loaded = failover_process(trigger), tmp_path / "loaded"
    (tmp_path / "sitecustomize.py").write_text(SLOW_MODELS.format(loaded=str(loaded)))
    trigger.env["PYTHONPATH"] = str(tmp_path)

    trigger.send(signal.SIGUSR1)
    trigger.wait()
    assert not waiting.is_running()
    trigger.start()
    wait_until(lambda: is_frozen(cluster), "the lease to run out")
    await_beats(6)  # Past the monitor's margin.
    loaded.touch()

    await_ticks(cluster, 3)
    tell_to_end(cluster)
    assert (await_state(run, "succeeded").attempt_count, node().crashes) == (1, 0)
    assert "Warning" not in trigger.output


@pytest.mark.parametrize(
    ("end", "fails_over"), [("pass", False), ("raise Conflict('refused')", False), ("1 / 0", True)]
)
def test_a_trigger_that_dies_of_an_error_is_failed_over(end, fails_over, monkeypatch, tmp_path):
    monkeypatch.setenv("TICKWORK_HOME", str(tmp_path))
    with (printed := tmp_path / "pid").open("w") as output:
        subprocess.run([sys.executable, "-c", DYING_TRIGGER.format(end=end)], stdout=output)
    pid = int(printed.read_text())

    assert psutil.pid_exists(pid) == fails_over
    if fails_over:
        process = psutil.Process(pid)
        try:
            wait_until(lambda: process.cmdline()[:1] == [sys.executable], "its shell to start it")
        finally:
            process.kill()


def test_a_trigger_shows_itself_before_it_loads_django(monkeypatch, tmp_path):
    class Loading(Exception):
        pass

    @contextmanager
    def django_site(before_apps):
        raise Loading(trigger_presence.is_absent("db-1"))
        yield

    monkeypatch.setenv("TICKWORK_HOME", str(tmp_path))
    monkeypatch.setattr(roles, "django_site", django_site)
    data_folder.of_node(tmp_path, "db-1").mkdir(parents=True)

    with pytest.raises(Loading, match="False"):
        roles.trigger(name="db-1")
    assert trigger_presence.is_absent("db-1")
