"""The quotas of queued runs, tasks and priority."""

from functools import partial

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from tests.support.teams import make_project
from tests.tickwork.core.support import START, at, define, history, plan, request_run, together
from tickwork.common.errors import Invalid, OverQuota
from tickwork.core.definitions import tasks
from tickwork.core.importing.crontabs.importing import import_crontabs
from tickwork.core.importing.crontabs.order import CrontabImport
from tickwork.core.importing.files import applying
from tickwork.core.models import QueueEntry, Run, Task
from tickwork.core.projects import queue_length
from tickwork.core.reports import gauges
from tickwork.core.runs import control
from tickwork.core.submitting import backfill, requests
from tickwork.spec.definition_file import Application

WHO = {"by": "ada", "now": START}
TWO_STEPS = [{"name": "a", "command": "true"}, {"name": "b", "command": "true", "after": ["a"]}]


def allow(**quotas):
    return make_project("default", quotas=quotas)


def submit(project, **fields):
    return requests.submit(project, fields or {"command": "true"}, **WHO)[0]


def workflow(name="flow", **fields):
    return define(name, **{"command": None, "steps": TWO_STEPS, **fields})


def priorities():
    return [-rank for rank in QueueEntry.objects.order_by("pk").values_list("rank", flat=True)]


def test_every_run_that_has_not_started_counts_and_one_that_starts_makes_room(project, node):
    team = allow(queued=4)
    first = submit(team)
    submit(team, command="true", after=[first.pk])
    submit(team, command="true", not_before=at(60).isoformat())
    control.pause(submit(team).pk, by="ada")
    submit(make_project("other"), command="true", not_before=at(60).isoformat())

    with pytest.raises(OverQuota, match="may have 4 queued runs and has 4, so there is no room"):
        submit(team)
    assert [gauge.name for gauge in gauges.reached(team)] == ["queued"]

    node.claim(now=START)
    assert not gauges.reached(team)
    submit(team)


def test_a_batch_a_backfill_and_a_rerun_are_refused_whole(project):
    team = allow(queued=2)
    define(every=10, paused=True)
    control.stop((stopped := submit(team, task="job")).pk, **WHO)
    three = backfill.BackfillRequest(start=at(-30), end=at(-10))

    with pytest.raises(OverQuota, match="no room for 3 more"):
        requests.submit_batch(team, {"runs": [{"task": "job"}] * 3}, **WHO)
    with pytest.raises(OverQuota):
        backfill.start(team, "job", three, **WHO)
    assert Run.objects.count() == 1

    requests.submit_batch(team, {"runs": [{"task": "job"}] * 2}, key="k", **WHO)
    with pytest.raises(OverQuota):
        requests.rerun(stopped.pk, **WHO)
    assert not requests.submit_batch(team, {"runs": [{"task": "job"}] * 2}, key="k", **WHO)[1]
    assert (Run.objects.count(), QueueEntry.objects.count()) == (3, 2)


def test_due_times_past_the_quota_are_recorded_as_skipped(project):
    allow(queued=3)
    make_project("other")
    fields = {"every": 10, "overlap": "queue", "misfire": "all"}
    first, second = define("first", **fields), define("second", **fields)
    stranger = define(project="other", **fields)

    plan(20, 40)

    assert queue_length.read(project) == 3
    assert [sum(count for *_, count in history(task)) for task in (first, second)] == [4, 4]
    assert [state for _, state, _ in history(stranger)] == ["queued"] * 4
    for run in Run.objects.filter(state="skipped"):
        assert run.cause == "quota"
        assert run.reason.startswith("the project had reached its quota of queued runs")


def test_retries_and_the_steps_of_a_started_workflow_are_never_refused(project, node):
    request_run(define(retries=1, retry_delay=0))
    [attempt] = node.claim(now=START)
    flow = request_run(workflow())
    allow(queued=0)

    node.finish(attempt, exit_code=1, now=START)
    node.open_parents(now=START)

    assert attempt.run.attempts.count() == 1
    assert {each.run_id for each in node.claim(now=START)} == {
        attempt.run_id,
        flow.children.get(step="a").pk,
    }


@pytest.mark.mysql
def test_requests_and_the_planner_together_never_pass_the_quota(project):
    names = [define(f"job-{n}", every=1, overlap="queue", misfire="all").name for n in range(6)]

    def ask(team, name):
        try:
            return len(requests.submit_batch(team, {"runs": [{"task": name}]}, **WHO)[0])
        except OverQuota:
            return 0

    for second in range(1, 9):
        team = allow(queued=3 * second)
        together(partial(plan, second), *(partial(ask, team, name) for name in names))
        assert queue_length.read(team) == 3 * second


def test_with_no_quota_nothing_is_asked_about_one(project):
    task = define(every=10)

    with CaptureQueriesContext(connection) as queries:
        submit(project, task=task.name)
        plan(10)

    tables = ("tickwork_queueturn", "tickwork_storage")
    plain = [query["sql"].replace("`", "").replace('"', "") for query in queries]
    assert not [sql for sql in plain if any(table in sql for table in tables)]
    assert sum("FROM tickwork_project" in sql for sql in plain) == 1  # The planner's.


def test_a_task_past_the_quota_is_refused_and_one_that_exists_can_be_edited(project):
    define("a"), define("b")
    team = allow(tasks=1)

    with pytest.raises(OverQuota, match="may have 1 task, and this would make 3"):
        define("c")
    define("a", description="edited")
    submit(team)
    tasks.delete(team, "a", **WHO)
    with pytest.raises(OverQuota):
        define("a")
    tasks.delete(team, "b", **WHO)
    define("a")


def test_an_apply_is_judged_by_the_tasks_that_it_leaves(project):
    team = allow(tasks=2)

    def apply(*names, **options):
        file = {"source": "jobs.yaml", "tasks": [{"name": n, "command": "true"} for n in names]}
        applying.apply(team, Application.model_validate({"files": [file], **options}), **WHO)

    apply("a", "b")
    for dry_run in (True, False):
        with pytest.raises(OverQuota, match="would make 4"):
            apply("c", "d", dry_run=dry_run)
    apply("c", "d", prune=True)

    assert sorted(Task.objects.existing().values_list("name", flat=True)) == ["c", "d"]
    assert team.max_tasks == 2


def test_an_import_past_the_quota_saves_nothing(project):
    files = [{"text": "1 * * * * one\n2 * * * * two\n", "user": "ada"}]
    order = CrontabImport.model_validate({"files": files, "group": "default"})

    with pytest.raises(OverQuota):
        import_crontabs(allow(tasks=1), order, **WHO)

    assert not Task.objects.exists()


def test_a_priority_past_the_quota_is_refused_wherever_it_is_asked_for(project):
    team = allow(priority=6)
    define(priority=6, every=10)
    urgent = backfill.BackfillRequest(start=at(-10), end=at(-10), priority=7)

    for field, ask in [
        ("priority", lambda: define(priority=7)),
        ("priority", lambda: submit(team, task="job", priority=7)),
        ("priority", lambda: submit(team, command="true", priority=7)),
        ("priority", lambda: backfill.start(team, "job", urgent, **WHO)),
        ("steps", lambda: workflow(steps=[{"name": "a", "command": "true", "priority": 7}])),
        ("steps", lambda: workflow(defaults={"priority": 7})),
    ]:
        with pytest.raises(Invalid, match="a priority of at most 6") as refusal:
            ask()
        assert list(refusal.value.problems) == [field]


def test_the_default_and_what_was_saved_earlier_are_capped_when_queued(project, node):
    define("urgent", priority=9, every=10, retries=1, retry_delay=0, concurrency=None)
    team = allow(priority=3)
    define("urgent", priority=9, every=10, retries=1, retry_delay=0, concurrency=9)

    plan(10)
    node.finish(node.claim(now=at(10))[0], exit_code=1, now=at(10))
    submit(team, task="urgent"), submit(team), submit(team, command="true", priority=2)

    assert priorities() == [3, 3, 3, 2]
