"""A herd takes as few statements as one due time, and planning keeps no result waiting."""

from datetime import UTC, datetime, timedelta

import pytest
from django.db import connection, transaction

from tests.support.domain import define, request_run
from tests.support.plans import round_trips
from tickwork.core.db.deferring import send_deferred
from tickwork.core.models import Run
from tickwork.core.planning import planning
from tickwork.core.sql import definition_cache

DUE = datetime(2030, 1, 1, 3, tzinfo=UTC)
SECOND = timedelta(seconds=1)

pytestmark = pytest.mark.django_db


@pytest.fixture(autouse=True)
def _remember_definitions(monkeypatch):
    monkeypatch.setattr(definition_cache, "_kept", {})


def daily(name, **fields):
    return define(name, now=DUE - 60 * SECOND, cron="0 3 * * *", **fields)


@pytest.mark.mysql
@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize("size", [1, 20])
def test_a_herd_is_planned_in_few_round_trips(size):
    for number in range(size):
        daily(f"job-{number}")

    with round_trips() as trips:
        assert len(planning.plan_due(DUE)) == size

    assert (len(trips), trips.count(b"COMMIT")) == (10, 1), trips


@pytest.mark.mysql
@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize("queue_a_run", [request_run, lambda _: planning.plan_due(DUE)])
def test_queueing_for_a_task_with_no_cap_keeps_no_result_waiting(queue_a_run, database_server):
    task = daily("job", concurrency=None)
    limits = f"`{connection.settings_dict['NAME']}`.tickwork_limit"

    with transaction.atomic():
        queue_a_run(task)
        send_deferred()
        as_a_result_does = database_server.execute(
            "SET innodb_lock_wait_timeout = 1; "
            f"SELECT id FROM {limits} WHERE id = {task.limit_id} LOCK IN SHARE MODE"
        )

    assert as_a_result_does == ((task.limit_id,),)
    assert Run.objects.count() == 1
