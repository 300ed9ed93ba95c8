import pytest
from django.db import connection

from tests.support.waiting import wait_until
from tickwork.core.db import database
from tickwork.core.db.loops import Loop
from tickwork.core.sql.statements import fetch

pytestmark = [pytest.mark.mysql, pytest.mark.usefixtures("transactional_db")]


def is_connected(number):
    return bool(fetch(f"SELECT 1 FROM information_schema.processlist WHERE id = {number:d}"))


@pytest.mark.parametrize("interval", [3600, 0.01], ids=["rare steps", "steps without a query"])
def test_a_loop_closes_its_idle_connection_before_the_server_does(monkeypatch, interval):
    monkeypatch.setattr(database, "IDLE_DEADLINE", 1.1)
    numbers = []

    def step():
        if not numbers:
            numbers.append(fetch("SELECT CONNECTION_ID()")[0][0])

    loop = Loop("Testing", step, interval)
    loop.start()
    try:
        wait_until(lambda: numbers and not is_connected(numbers[0]), "the connection's end")
    finally:
        loop.stop(wait=10)


def test_a_connection_that_is_in_use_is_kept():
    numbers = []

    def step():
        fetch("SELECT 1")
        numbers.append(connection.connection.thread_id())

    loop = Loop("Testing", step, 0.01)
    loop.start()
    try:
        wait_until(lambda: len(numbers) > 3, "some steps")
    finally:
        loop.stop(wait=10)
    assert len(set(numbers)) == 1
