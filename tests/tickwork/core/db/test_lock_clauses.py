"""Which rows the hand-written statements lock. MariaDB and MySQL need not agree on that."""

from contextlib import closing, suppress

import pytest
from django.db import OperationalError, connection, transaction

from tests.support.domain import define, request_run
from tickwork.core.models import NodeGroup
from tickwork.core.sql import limits, locking
from tickwork.core.sql import queue as queue_sql
from tickwork.core.sql.statements import fetch

pytestmark = [pytest.mark.mysql, pytest.mark.usefixtures("project")]


@pytest.fixture
def other(database_server):
    with closing(database_server._connect()) as other:
        other.select_db(connection.settings_dict["NAME"])
        yield other


def lock_on(other, table, where):
    """The lock that another transaction holds on that row."""
    for_share = "LOCK IN SHARE MODE" if connection.mysql_is_mariadb else "FOR SHARE"
    for clause, held in (("FOR UPDATE", None), (for_share, "shared")):
        with closing(other.cursor()) as cursor:
            found = cursor.execute(f"SELECT 1 FROM {table} WHERE {where} {clause} SKIP LOCKED")
        other.rollback()
        if found:
            return held
    return "exclusive"


@pytest.mark.parametrize("caps", [(1, None, 1), (None, 1, None)])
def test_each_limit_of_one_statement_gets_its_own_kind_of_lock(other, caps):
    ids = [define(f"t{n}", concurrency=cap).limit_id for n, cap in enumerate(caps)]

    with transaction.atomic():
        limits.lock_capped(ids, {pk for pk, cap in zip(ids, caps, strict=True) if not cap})
        held = [lock_on(other, "tickwork_limit", f"id = {pk}") for pk in ids]

    assert held == ["exclusive" if cap else "shared" for cap in caps]


def test_a_claim_locks_the_run_and_its_entry_but_only_reads_its_limit(other):
    run = request_run(define())

    with transaction.atomic():
        assert queue_sql.lock_ready([run.pk], None)
        assert lock_on(other, "tickwork_run", f"id = {run.pk}") == "exclusive"
        assert lock_on(other, "tickwork_queueentry", f"run_id = {run.pk}") == "exclusive"
        assert lock_on(other, "tickwork_limit", f"id = {run.limit_id}") is None

    other.query("BEGIN")
    other.query("UPDATE tickwork_limit SET capacity = 2")
    with transaction.atomic():
        assert [each.is_capped for each in queue_sql.lock_ready([run.pk], None)] == [True]


@pytest.mark.parametrize("is_deferred", [True, False])
def test_nothing_is_saved_after_a_lock_that_was_not_granted(other, is_deferred):
    runs = [request_run(define(name)).pk for name in "ab"]
    other.query("BEGIN")
    other.query(f"UPDATE tickwork_run SET reason = 'held' WHERE id = {runs[1]}")
    fetch("SET innodb_lock_wait_timeout = 1")

    def write():
        with transaction.atomic():
            with suppress(OperationalError):
                if is_deferred:
                    locking.lock_rows(runs)
                    fetch("SELECT 1")
                else:
                    fetch("SELECT id FROM tickwork_run ORDER BY id FOR UPDATE")
            NodeGroup.objects.create(name="unprotected")

    with closing(connection), pytest.raises(OperationalError, match="Lock wait"):
        write()
    assert not NodeGroup.objects.filter(name="unprotected").exists()
