import pytest
from django.db import IntegrityError, OperationalError, connection

from tickwork.core.db import database
from tickwork.core.models import NodeGroup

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
