import asyncio
import threading

import pytest
from django.db import close_old_connections, connection

from tests.support.waiting import wait_until
from webui.http import threads
from webui.http.threads import MOST_AT_ONCE, Busy, Threads


def connection_id():
    """As a request does it."""
    close_old_connections()
    with connection.cursor() as cursor:
        cursor.execute("SELECT CONNECTION_ID()")
        [found] = cursor.fetchone()
    close_old_connections()
    return found


@pytest.fixture
def ask(transactional_db):
    """Does each piece of work in one of the threads, all at once."""

    async def together(works):
        return await asyncio.gather(*map(pool.run, works))

    pool = Threads(keep_one_connected=True)
    with asyncio.Runner() as runner:
        yield lambda *works: runner.run(together(works))
        runner.run(together([lambda: connection.close()] * 3))


@pytest.mark.mysql
def test_requests_in_a_row_share_a_connection_until_the_server_closes_it(ask, database_server):
    [first] = ask(connection_id)
    assert ask(connection_id) == [first]

    database_server.execute(f"KILL {first}")

    assert ask(connection_id) != [first]


@pytest.mark.mysql
def test_an_idle_worker_keeps_one_connection_alive(ask, database_server, monkeypatch):
    def still_open():
        return [
            pk
            for pk in ids
            if pk in {row[0] for row in database_server.execute("SHOW PROCESSLIST")}
        ]

    uses, database_now = [], threads.database_now
    monkeypatch.setattr(threads, "database_now", lambda: uses.append(database_now()))
    monkeypatch.setattr(threads, "IDLE_AFTER", 0.02)

    ids = ask(connection_id, connection_id, connection_id)

    wait_until(lambda: still_open() == ids[:1] and len(uses) > 1, "one connection to stay in use")
    assert ask(connection_id) == ids[:1]


def test_work_that_finds_no_free_thread_is_given_up(monkeypatch):
    async def one_too_many():
        pool, may_end = Threads(), threading.Event()
        busy = asyncio.gather(*(pool.run(lambda: may_end.wait(30)) for _ in range(MOST_AT_ONCE)))
        await asyncio.sleep(0)
        with pytest.raises(Busy):
            await pool.run(list)
        may_end.set()
        assert all(await busy)
        assert await pool.run(lambda: "done") == "done"

    monkeypatch.setattr(threads, "LONGEST_WAIT", 0.01)
    asyncio.run(one_too_many())
