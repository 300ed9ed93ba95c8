from contextlib import suppress

import pytest
from django.db import IntegrityError, OperationalError, connection, transaction

from tests.support.plans import round_trips
from tickwork.core.db import database
from tickwork.core.models import NodeGroup
from tickwork.core.sql.statements import fetch, send

pytestmark = pytest.mark.usefixtures("project")


@pytest.fixture(autouse=True)
def no_hurry(monkeypatch):
    monkeypatch.setattr(database, "RETRY_WINDOW", 60)


def flaky(failures, error):
    tries = []

    @database.transactional
    def write():
        tries.append(NodeGroup.objects.create(name=f"try-{len(tries) + 1}"))
        if len(tries) <= failures:
            raise error

    return write, tries


def written():
    return [group.name for group in NodeGroup.objects.exclude(name="default")]


def test_a_broken_transaction_is_repeated_whole():
    write, _ = flaky(2, OperationalError("deadlock"))
    write()
    assert written() == ["try-3"]


@pytest.mark.parametrize(
    ("error", "count"), [(OperationalError, database.MAX_TRIES), (IntegrityError, 1)]
)
def test_a_write_that_keeps_failing_is_given_up(error, count):
    write, tries = flaky(100, error())
    with pytest.raises(error):
        write()
    assert (len(tries), written()) == (count, [])


def hang_up(server):
    server.execute(f"KILL {connection.connection.thread_id()}")


@pytest.mark.mysql
def test_a_connection_that_the_server_closed_is_replaced(database_server):
    write, _ = flaky(0, None)
    hang_up(database_server)
    write()
    assert len(written()) == 1


@pytest.mark.mysql
def test_a_commit_that_got_no_answer_is_not_repeated(database_server):
    tries = []

    @database.transactional
    def write():
        tries.append(NodeGroup.objects.create(name="unsure"))
        hang_up(database_server)

    with pytest.raises(OperationalError):
        write()
    assert len(tries) == 1


def rename(old, new):
    send("UPDATE tickwork_nodegroup SET name = %s WHERE name = %s", new, old)


@pytest.mark.mysql
def test_a_write_travels_with_the_next_statement_which_sees_it():
    NodeGroup.objects.create(name="a")

    @database.transactional
    def write():
        rename("a", "b;%s'")
        seen = written()
        rename("b;%s'", "c")
        return seen

    with round_trips() as sent:
        assert write() == ["b;%s'"]

    assert (len(sent), written()) == (3, ["c"])


@pytest.mark.mysql
def test_the_failure_of_a_deferred_write_cannot_be_swallowed_with_that_of_a_later_query():
    NodeGroup.objects.create(name="a")

    @database.transactional
    def write():
        NodeGroup.objects.create(name="b")
        rename("a", "default")
        with suppress(IntegrityError):
            fetch("SELECT 1")

    with pytest.raises(IntegrityError):
        write()
    assert written() == ["a"]


def test_a_write_after_a_savepoint_fails_there():
    NodeGroup.objects.create(name="a")
    with transaction.atomic():
        rename("a", "b")
        with pytest.raises(IntegrityError), transaction.atomic():
            rename("b", "default")
    assert written() == ["b"]


@pytest.mark.mysql
def test_a_transaction_that_breaks_with_only_its_last_write_unsent_is_repeated(database_server):
    tries = []

    @database.transactional
    def write():
        tries.append(NodeGroup.objects.create(name="a"))
        if len(tries) == 1:
            hang_up(database_server)
        rename("a", "b")

    write()
    assert (len(tries), written()) == (2, ["b"])
