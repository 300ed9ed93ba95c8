"""A herd takes as few statements as one due time, and planning keeps no result waiting."""

from datetime import UTC, datetime, timedelta

import pytest
from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext

from tests.support.domain import define, request_run
from tests.support.plans import round_trips
from tickwork.core.db.deferring import send_deferred
from tickwork.core.definitions import tasks
from tickwork.core.models import Run
from tickwork.core.planning import planning
from tickwork.core.planning.planner import Planner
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
    Planner().step(DUE - SECOND / 2)

    with round_trips() as trips:
        assert len(planning.plan_due(DUE)) == size

    assert (len(trips), trips.count(b"COMMIT")) == (9, 1), trips
    assert not any(b"tickwork_definition" in sql for sql in trips)


def test_reading_ahead_is_seldom_and_decides_nothing(project):
    def queries_at(now):
        with CaptureQueriesContext(connection) as queries:
            assert not planner.step(now)
        return len(queries)

    daily("kept"), daily("edited"), daily("deleted")
    planner, moments = Planner(), [DUE - seconds * SECOND for seconds in (3, 2, 0.9, 0.4)]

    assert list(map(queries_at, moments)) == [1, 0, 2, 0]
    assert not Run.objects.exists()

    define("edited", now=moments[-1], cron="0 3 * * *", command="new")
    tasks.delete(project, "deleted", by="ana", now=moments[-1])
    assert planner.step(DUE)
    planned = {run.task.name: run.definition.spec.command for run in Run.objects.all()}
    assert planned == {"kept": "true", "edited": "new"}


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
