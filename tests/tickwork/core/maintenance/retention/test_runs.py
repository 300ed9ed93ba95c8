import re
from datetime import timedelta

import pytest
from django.apps import apps
from django.db import connection
from django.test.utils import CaptureQueriesContext

from bench import expiry as expiry_bench
from tests.support.domain import define, request_run
from tests.tickwork.core.maintenance.retention.support import ids
from tickwork.common.errors import Conflict, Invalid
from tickwork.core.db.clock import database_now
from tickwork.core.definitions import tasks
from tickwork.core.gateway import environment
from tickwork.core.maintenance import projects
from tickwork.core.maintenance.retention import kept, removal, sweeping
from tickwork.core.models import (
    Attempt,
    Counted,
    Definition,
    Edge,
    LogChunk,
    QueueEntry,
    Rollup,
    Run,
    Signal,
)
from tickwork.core.planning import planning
from tickwork.core.runs import control

STEPS = [{"name": "a", "command": "true"}, {"name": "b", "command": "true", "after": ["a"]}]


def test_expiry_knows_every_column_that_refers_to_a_run():
    """If this fails, have `removal` delete the new rows, or `kept` heed them."""
    found = {
        (model, field.name)
        for model in apps.get_models(include_auto_created=True)
        for field in model._meta.concrete_fields
        if field.related_model in (Run, Attempt)
        or re.fullmatch(r"(\w+_)?(run|attempt)(_ids?)?", field.name)
    }
    handled_apart = {
        (LogChunk, "attempt"),
        (Run, "parent"),
        (Run, "carries_on"),
        (Run, "rerun_of"),  # It may name a run that has expired.
        (apps.get_model("tickwork.EventInput"), "source"),  # So may this.
        (apps.get_model("tickwork.SeenFile"), "run_id"),  # And this.
        (apps.get_model("tickwork.Approval"), "outermost"),  # The row goes with its step.
        (QueueEntry, "run"),  # Only an unfinished run has one.
        (apps.get_model("tickwork.IdempotencyKey"), "run_ids"),  # It says that they have expired.
        (apps.get_model("tickwork.Move"), "last_run"),  # A bound on ids, and no run.
    }
    assert found == {*removal.HANGING_ON_RUNS, *handled_apart}


def test_a_task_keeps_its_latest_runs_its_last_failure_and_its_last_success(history):
    history.keep(latest_runs=2)
    task, other = define(), define("gone")
    made = [history.run(task, exit_code=code) for code in (0, 1, 0, 1)]
    stopped = [request_run(task) for _ in range(3)]
    for run in stopped:
        control.stop(run.pk, by="tester", now=database_now())
    history.run(other, exit_code=1)
    tasks.delete(history.project, "gone", by="tester", now=database_now())
    queued = [request_run(task, not_before=history.began + timedelta(days=900)) for _ in range(2)]
    history.add_newest()

    assert len(history.expire(days=89)) == 10
    sums = list(Rollup.objects.order_by("pk").values())
    assert history.expire(days=91) == ids(*made[2:], *stopped[1:], *queued)
    assert list(Rollup.objects.order_by("pk").values()) == sums


def test_a_run_that_was_kept_goes_at_a_review_and_no_round_reads_it_before(history):
    history.keep(latest_runs=1)
    task = define()
    old = history.run(task)
    history.add_newest()
    assert history.expire(days=91) == ids(old)
    new = history.run(task, now=history.began + timedelta(days=91))

    history.expire(days=91, minutes=2)
    with CaptureQueriesContext(connection) as queries:
        assert not sweeping.step(history.project.pk, history.began + timedelta(days=91, minutes=3))
    assert not [q for q in queries if re.search("tickwork_(task|attempt)|^UPDATE", q["sql"])]
    assert history.left() == ids(old, new)
    assert history.expire(days=91, hours=2) == ids(new)


def test_the_oldest_runs_go_when_there_are_too_many(history, monkeypatch):
    monkeypatch.setattr(sweeping, "RUNS_A_BATCH", 2)
    history.keep(run_count=5, latest_runs=1)
    task = define()
    made = [history.run(task) for _ in range(8)]
    assert history.expire(hours=1) == ids(*made[3:])
    history.keep(run_count=2)
    assert history.expire(hours=1) == ids(*made[6:])


def test_without_limits_nothing_goes(history):
    history.keep(run_age=None, run_count=None, log_age=None, log_bytes=None, latest_runs=1)
    task = define()
    made = [history.run(task, "text\n") for _ in range(3)]
    assert history.expire(days=3000) == ids(*made)
    assert LogChunk.objects.count() == 3


def test_a_workflow_goes_whole_with_all_that_hangs_on_it(history, monkeypatch):
    monkeypatch.setattr(removal, "CHUNKS_A_BATCH", 3)
    monkeypatch.setattr(kept, "MOST_MEMBERS", 2)
    flow = history.submit(steps=STEPS)
    control.pause(flow.pk, by="tester")
    control.resume(flow.pk, by="tester", now=database_now())
    history.submit(after=[flow.pk])
    for _ in range(3):
        history.execute("one\n", "two\n")
    history.add_newest()

    assert history.expire(days=91) == set()
    assert not any(model.objects.exists() for model in (Edge, Signal, LogChunk))
    assert not Definition.objects.filter(project=history.project).exists()
    assert Attempt.objects.count() == 1


def test_nothing_goes_before_the_statistics_have_it(history):
    run = history.submit()
    [attempt] = history.execute()
    history.add_newest()
    assert history.expire(days=91, count=False) == ids(run)
    Run.objects.update(counted=Counted.YES)
    assert history.expire(days=92, count=False) == ids(run)
    late = {"counted": Counted.BUT_FOR_LATE_RESULT, "late_result": "succeeded: exit code 0"}
    Attempt.objects.filter(pk=attempt.pk).update(**late)
    assert history.expire(days=93, count=False) == ids(run)
    assert history.expire(days=94) == set()


def test_a_waiting_run_keeps_the_outputs_of_the_run_before_it(history):
    first = history.submit()
    history.execute(outputs={"rows": "7"})
    history.add_newest()
    second = history.submit(after=[first.pk])
    assert history.expire(days=91) == ids(first, second)
    [attempt] = history.node.claim()
    assert environment.variables(attempt, "node-1")["TICKWORK_INPUT_ROWS"] == "7"


def test_an_unfinished_workflow_keeps_its_finished_steps_and_their_logs(history):
    history.submit(steps=STEPS)
    history.execute("text\n")
    assert len(history.expire(days=91)) == 3
    assert LogChunk.objects.exists()


def test_a_rerun_keeps_what_it_carries_on_and_its_definition(history):
    first = history.submit(steps=STEPS)
    history.execute()
    history.execute(exit_code=1)
    second = history.rerun(first)
    history.execute(exit_code=1)
    history.add_newest()
    history.rerun(second)
    assert len(history.expire(days=91)) == 7

    assert [attempt.run.step for attempt in history.execute()] == ["b"]
    history.add_newest()
    assert history.expire(days=92) == set()


def test_a_due_time_is_not_planned_again_once_its_run_has_gone(history):
    at = history.began + timedelta(minutes=1)
    define(cron="* * * * *", now=history.began)
    planning.plan_due(at)
    assert history.execute(now=at)
    tasks.delete(history.project, "job", by="tester", now=at)
    history.add_newest()
    assert history.expire(days=91) == set()

    define(cron="* * * * *", now=history.began)  # As if the clock had been set back.
    planning.plan_due(at)
    assert history.left() == set()


def test_the_highest_ids_stay_so_that_no_copy_of_the_tables_uses_them_again(history):
    executed, withdrawn = history.submit(), history.submit(not_before="2999-01-01T00:00Z")
    history.execute()
    control.withdraw(withdrawn.pk, by="tester", now=database_now())
    assert history.expire(days=91) == ids(executed, withdrawn)


def test_a_project_whose_runs_have_expired_stays_for_its_bills(history):
    history.project, _ = projects.save("shop", {})
    history.submit()
    history.execute()
    history.add_newest()
    assert history.expire(days=91) == set()
    with pytest.raises(Conflict):
        projects.delete("shop")


def test_a_batch_is_dropped_if_the_terms_or_another_monitor_got_ahead_of_it(history):
    run = history.submit()
    history.execute()
    history.add_newest()
    history.expire(days=1)
    later = history.began + timedelta(days=91)
    look = sweeping._look(history.project.pk, later)
    history.keep(run_age="100d")
    assert not sweeping._commit(look, has_more=True)
    assert history.left() == ids(run)

    one, other = (sweeping._look(history.project.pk, later) for _ in range(2))
    assert sweeping._commit(one, has_more=True)
    assert not sweeping._commit(other, has_more=True)


@pytest.mark.mysql
def test_no_query_of_a_round_reads_the_runs_that_stay(history, monkeypatch):
    monkeypatch.setattr(expiry_bench, "TASKS", 1)
    monkeypatch.setattr(expiry_bench, "CHUNKS_A_RUN", 0)
    history.keep(run_count=3000)
    task = define()
    expiry_bench.add_runs([task], 3000)
    history.expire(minutes=5)
    expiry_bench.add_runs([task], 300)
    costs = {}

    def rows_read():
        with connection.connection.cursor() as cursor:
            cursor.execute("SHOW SESSION STATUS LIKE 'Handler_read%'")
            return sum(int(count) for _, count in cursor.fetchall())

    def count_reads(execute, sql, *rest):
        before = rows_read()
        result = execute(sql, *rest)
        costs[sql[:200]] = rows_read() - before
        return result

    with connection.execute_wrapper(count_reads):
        while sweeping.step(history.project.pk, history.began):
            pass
    assert len(history.left()) == 3000
    assert {sql: cost for sql, cost in costs.items() if cost > 2500} == {}


@pytest.mark.mysql
def test_a_new_after_that_is_not_yet_committed_keeps_its_run(history, race):
    old = history.submit()
    history.execute()
    history.add_newest()
    history.expire(days=31)
    new, left = race(lambda: history.submit(after=[old.pk]), lambda: history.expire(days=91))
    assert left == ids(old, new)


@pytest.mark.mysql
def test_a_new_after_that_comes_too_late_is_refused(history, race):
    old = history.submit()
    history.execute()
    history.add_newest()
    history.expire(days=31)
    _, refusal = race(lambda: history.expire(days=91), lambda: history.submit(after=[old.pk]))
    assert isinstance(refusal, Invalid)
    assert history.left() == set()
