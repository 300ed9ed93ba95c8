"""MySQL goes down, hangs, loses an answer or fails over."""

import os
import secrets
import signal
from contextlib import suppress
from datetime import timedelta

import pytest
from django.db import OperationalError, connection
from django.db.models import Sum

from tests.support.domain import define, fresh, request_run
from tests.support.runs import (
    await_beats,
    await_state,
    await_ticks,
    is_frozen,
    node,
    tell_to_end,
    ticking,
    whole_log,
)
from tests.support.servers import HOST, DatabaseServer
from tests.support.waiting import wait_until
from tickwork.core.models import Attempt, Event, Node

pytestmark = pytest.mark.mysql

TICKS_IN_TWO_LEASES = 80


@pytest.fixture
def to_database(cluster):
    """The roles' way to the database. The test's own connection goes round it."""
    proxy = cluster.proxy(os.environ["TICKWORK_DATABASE_URL"])
    cluster.settings["TICKWORK_DATABASE_URL"] = proxy.url
    return proxy


@pytest.fixture
def restartable(database_server):
    yield database_server
    database_server.start()
    connection.close()


def await_recorded_redis():
    wait_until(Node.objects.exclude(redis_id="").exists, "the node to record its Redis")
    await_beats(2)


def test_runs_go_on_while_mysql_is_down_and_their_results_arrive(
    cluster, redis_server, restartable
):
    cluster.monitor()
    cluster.trigger()
    long = request_run(define("long", command=ticking(cluster)))
    wait_for_go = f"until [ -e {cluster.shared}/go ]; do sleep 0.1; done; echo done"
    short = await_state(request_run(define("short", command=wait_for_go)), "running")
    scheduled = define("scheduled", every=1, misfire="skip", misfire_grace=2)
    await_recorded_redis()

    restartable.kill()
    (cluster.shared / "go").touch()
    await_ticks(cluster, TICKS_IN_TWO_LEASES)
    restartable.start()
    connection.close()

    assert whole_log(await_state(short, "succeeded")) == "done\n"
    tell_to_end(cluster)
    assert await_state(long, "succeeded").attempt_count == 1
    assert wait_until(scheduled.runs.filter(state="missed").first, "the gap's record").count > 3
    until = fresh(scheduled).planned_until
    seconds = (until - scheduled.created_at.replace(microsecond=0)) // timedelta(seconds=1)
    assert scheduled.runs.filter(due_at__lte=until).aggregate(n=Sum("count"))["n"] == seconds
    assert not Event.objects.exists()


def test_redis_carries_a_lease_no_further_than_max_silence(cluster, redis_server, to_database):
    cluster.trigger(TICKWORK_MAX_SILENCE="6")
    run = request_run(define(command=ticking(cluster)))
    await_recorded_redis()

    to_database.cut()
    wait_until(lambda: is_frozen(cluster), "max_silence to pass")
    to_database.heal()

    tell_to_end(cluster)
    assert await_state(run, "succeeded").attempt_count == 1


def test_no_node_is_declared_crashed_after_both_stores_fail(cluster, redis_server, to_database):
    monitor = cluster.monitor()
    cluster.trigger()
    run = request_run(define(command=ticking(cluster)))
    await_recorded_redis()

    to_database.cut()
    redis_server.kill()
    wait_until(lambda: is_frozen(cluster), "the lease to run out")
    to_database.heal()

    monitor.await_line("Watching the nodes works again")
    await_beats(12)
    tell_to_end(cluster)
    assert await_state(run, "succeeded").attempt_count == 1
    assert node().crashes == 0


def test_a_node_cut_off_from_mysql_alone_is_not_declared_crashed(cluster, redis_server):
    proxy = cluster.proxy(os.environ["TICKWORK_DATABASE_URL"])
    cluster.monitor()
    cluster.trigger(TICKWORK_DATABASE_URL=proxy.url)
    run = request_run(define(command=ticking(cluster)))
    await_recorded_redis()

    proxy.black_hole()
    await_ticks(cluster, TICKS_IN_TWO_LEASES)
    proxy.heal()

    tell_to_end(cluster)
    assert await_state(run, "succeeded").attempt_count == 1


@pytest.mark.parametrize(
    "statement",
    [b"INSERT INTO `tickwork_attempt`", b"UPDATE `tickwork_attempt`", b"`tickwork_logchunk`"],
    ids=["claim", "result", "log"],
)
def test_a_commit_whose_answer_is_lost_takes_effect_once(cluster, to_database, statement):
    cluster.trigger()
    to_database.drop_commit_answer(after=statement)
    task = define(command=f"echo once; echo $TICKWORK_RUN_ID >> {cluster.shared}/starts")

    runs = [request_run(task) for _ in range(3)]

    assert [whole_log(await_state(run, "succeeded")) for run in runs] == ["once\n"] * 3
    assert to_database.answers_dropped == 1
    assert cluster.lines("starts") == [str(run.pk) for run in runs]
    assert Attempt.objects.count() == 3


def test_connections_that_mysql_closes_are_made_again(cluster, database_server):
    cluster.trigger()
    await_state(request_run(define(command="echo one")), "succeeded")

    others = "SELECT id FROM information_schema.processlist WHERE db = 'tickwork' AND id != %s"
    with connection.cursor() as cursor:
        cursor.execute(others, [connection.connection.thread_id()])
        for (thread_id,) in cursor.fetchall():
            with suppress(OperationalError):  # It may have just ended by itself.
                cursor.execute(f"KILL {thread_id}")

    assert whole_log(request_run(define(command="echo two"))) == "two\n"


def test_connections_that_hang_for_ever_are_given_up(cluster, to_database):
    cluster.trigger()
    await_state(request_run(define(command="echo one")), "succeeded")

    to_database.strand_connections()

    assert whole_log(request_run(define(command="echo two"))) == "two\n"
    await_beats(2)


def test_a_trigger_told_to_stop_exits_though_mysql_is_down(cluster, to_database):
    trigger = cluster.trigger()
    run = request_run(define(command=ticking(cluster)))
    await_ticks(cluster, 1)
    to_database.cut()

    trigger.send(signal.SIGTERM)
    trigger.await_line("Draining")
    trigger.send(signal.SIGTERM)

    assert trigger.wait() == 0
    assert not cluster.task_processes()
    to_database.heal()
    trigger.start()
    await_state(run, "crashed")


def test_the_roles_find_the_primary_and_never_act_on_a_stale_replica(
    cluster, redis_server, database_server, tmp_path
):
    user, password = secrets.token_hex(4), secrets.token_hex(16)
    with DatabaseServer(database_server.kind, tmp_path / "replica") as replica:
        migration = cluster.start(
            "migrate", TICKWORK_DATABASE_URL=replica.create_database("tickwork")
        )
        assert migration.wait() == 0
        for server in (database_server, replica):
            server.execute(f"CREATE USER '{user}'@'{HOST}' IDENTIFIED BY '{password}'")
            server.execute(f"GRANT ALL ON tickwork.* TO '{user}'@'{HOST}'")
        replica.execute("SET GLOBAL read_only = ON")
        proxy = cluster.proxy(f"mysql://{user}:{password}@{HOST}:{database_server.port}/tickwork")
        cluster.settings["TICKWORK_DATABASE_URL"] = proxy.url
        monitor, trigger = cluster.monitor(), cluster.trigger()
        run = request_run(define(command=ticking(cluster)))
        await_recorded_redis()

        proxy.target_port = replica.port
        proxy.cut()
        proxy.heal()
        trigger.await_line("read-only")
        monitor.await_line("Watching the nodes must wait")
        await_ticks(cluster, 20)
        proxy.target_port = database_server.port  # The connections to the replica stay open.

        tell_to_end(cluster)
        assert await_state(run, "succeeded").attempt_count == 1
        monitor.await_line("Watching the nodes works again")
