from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from django.db import connection

from tests.support.waiting import wait_until
from tickwork.core.maintenance.altering import giving_way

WAITING = "SELECT 1 FROM information_schema.processlist WHERE state LIKE '%metadata lock'"


def alter():
    with closing(connection), giving_way(), connection.cursor() as cursor:
        cursor.execute("ALTER TABLE altering.busy ADD novelty INT")


@pytest.mark.mysql
def test_a_change_that_waits_for_a_transaction_lets_others_use_its_table(project, database_server):
    database_server.execute("CREATE DATABASE altering; CREATE TABLE altering.busy (id INT)")
    with ThreadPoolExecutor() as threads, closing(connection), connection.cursor() as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM altering.busy")
        altering = threads.submit(alter)
        wait_until(lambda: database_server.execute(WAITING), "the change to wait")

        database_server.execute("SET lock_wait_timeout = 20; INSERT INTO altering.busy VALUES (1)")

        assert not altering.done()
    altering.result()
    assert database_server.execute("SELECT * FROM altering.busy") == ((1, None),)
    database_server.execute("DROP DATABASE altering")
