import signal

from tests.support.domain import define, fresh, request_run
from tests.support.next_release import make_next_release
from tests.support.waiting import wait_until
from tickwork.core.db.clock import database_now
from tickwork.core.logs import logs
from tickwork.core.models import Schema
from tickwork.core.reports import reasons
from tickwork.core.sql.compatibility import VERSION


def test_a_node_finishes_its_runs_though_its_runner_or_the_schema_no_longer_fits(cluster, tmp_path):
    trigger = cluster.trigger(TICKWORK_LEASE="60")
    go = cluster.shared / "go"
    run = request_run(define(command=f"echo one; until [ -e {go} ]; do sleep 0.05; done; echo two"))
    wait_until(lambda: cluster.task_processes(run), "the task to start")
    old_runner = cluster.runner("node-1")

    Schema.objects.update(version=VERSION + 2, oldest_served=VERSION + 1)
    trigger.await_line("claims nothing. This Tickwork is too old for the database")
    later = request_run(define("later"))
    assert "too old for the database" in reasons.explain([later], database_now())[later.pk]

    trigger.env |= make_next_release(tmp_path / "next")
    trigger.send(signal.SIGUSR1)
    trigger.wait()
    Schema.objects.update(version=VERSION, oldest_served=VERSION)
    trigger.start()
    trigger.await_line("claims nothing. Its runner speaks protocol")
    go.touch()

    wait_until(lambda: fresh(later).state == "succeeded", "the later run")
    assert fresh(later).started_at > fresh(run).finished_at
    assert fresh(run).state == "succeeded"
    assert "".join(logs.pages(run.attempts.get().pk)) == "one\ntwo\n"
    assert cluster.runner("node-1") != old_runner
