from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection, transaction

from tests.support.waiting import wait_until
from tickwork.common.errors import TickworkError


@pytest.fixture
def history(project):
    # pytest may load this file before Django is set up.
    from tests.tickwork.core.maintenance.retention.support import History

    return History(project)


@pytest.fixture
def race(database_server):
    """Commits the first call only once the second waits for its locks. Returns both outcomes."""

    def run(first, second):
        def in_thread():
            try:
                return second()
            except TickworkError as refusal:
                return refusal
            finally:
                connection.close()

        def is_waiting():
            status = "SHOW GLOBAL STATUS LIKE 'Innodb_row_lock_current_waits'"
            return int(database_server.execute(status)[0][1])

        before = is_waiting()
        with ThreadPoolExecutor(1) as pool:
            with transaction.atomic():
                outcome = first()
                other = pool.submit(in_thread)
                wait_until(lambda: other.done() or is_waiting() > before, "a wait for a lock")
            return outcome, other.result()

    return run
