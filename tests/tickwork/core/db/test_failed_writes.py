"""A transaction in which a write fails saves nothing."""

import threading
from contextlib import suppress

import pytest
from django.db import IntegrityError, OperationalError, connection, transaction

from tests.support.domain import fresh
from tests.tickwork.core.support import define, request_run, together
from tickwork.core.db.database import transactional
from tickwork.core.models import NodeGroup
from tickwork.core.sql import bulk

pytestmark = pytest.mark.usefixtures("project")


def write(name):
    with connection.cursor() as cursor:
        cursor.execute("INSERT INTO tickwork_nodegroup (name) VALUES (%s)", [name])


def written():
    return sorted(NodeGroup.objects.exclude(name="default").values_list("name", flat=True))


@pytest.mark.parametrize("begin", [transactional, transaction.atomic])
@pytest.mark.parametrize("names", ["aa", "aab"])
def test_a_failed_write_undoes_its_transaction_and_no_later_one(begin, names):
    with pytest.raises(IntegrityError):
        begin(lambda: [write(name) for name in names])()
    begin(lambda: write("later"))()
    assert written() == ["later"]


@pytest.mark.mysql
def test_nothing_is_saved_after_a_deadlock_that_a_handler_swallowed():
    write("a"), write("b")
    both_hold_one = threading.Barrier(2, timeout=60)

    def lock(name):
        NodeGroup.objects.select_for_update().get(name=name)

    def cross(first, second):
        with suppress(OperationalError), transaction.atomic():
            lock(first)
            both_hold_one.wait()
            with suppress(OperationalError):
                lock(second)
            write(f"after-{first}")

    together(lambda: cross("a", "b"), lambda: cross("b", "a"))
    assert written() in (["a", "after-a", "b"], ["a", "after-b", "b"])


def test_within_a_savepoint_only_that_is_undone():
    with transaction.atomic():
        write("a")
        with pytest.raises(IntegrityError), transaction.atomic():
            write("a")
        write("b")
    assert written() == ["a", "b"]


def test_a_broken_check_is_not_taken_for_an_outage():
    run = request_run(define())
    run.state = "succeeded"  # With no time of its end.
    with pytest.raises(IntegrityError):
        transactional(bulk.update)([run], ["state"])
    assert fresh(run).state == "queued"


def test_an_error_of_the_callers_own_undoes_its_writes():
    @transactional
    def change_of_mind():
        write("a")
        raise LookupError

    with pytest.raises(LookupError):
        change_of_mind()
    assert written() == []


@pytest.mark.mysql
def test_a_connection_lost_before_the_last_write_is_no_doubtful_commit(database_server):
    tries = []

    @transactional
    def interrupted():
        tries.append(written())
        if len(tries) == 1:
            database_server.execute(f"KILL {connection.connection.thread_id()}")
        write(f"try-{len(tries)}")

    interrupted()
    assert written() == ["try-2"]
