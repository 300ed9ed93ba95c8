import pytest

from tests.support.domain import PaperNode, fresh
from tests.tickwork.core.support import (
    DAY,
    HOUR,
    START,
    at,
    claimed,
    define,
    history,
    outcome,
    plan,
    reason,
    request_run,
    start,
)
from tickwork.common.errors import Invalid, NotFound
from tickwork.core.definitions import tasks
from tickwork.core.models import Definition, Limit, QueueEntry, Task
from tickwork.core.runs import control

pytestmark = pytest.mark.usefixtures("project")


def test_saving_makes_a_version_only_when_something_changed(project):
    data = {"name": "job", "command": "echo 🕰", "every": "1m", "end_at": "2031-01-01T01:00+01:00"}
    saves = [
        tasks.save(project, given, by="ann", now=START)
        for given in (data, {**data, "every": 60, "paused": True}, {**data, "command": "false"})
    ]
    versions = [(task.definition.number, is_new) for task, is_new in saves]
    assert versions == [(1, True), (1, False), (2, False)]
    assert Definition.objects.get(number=1).spec.command == "echo 🕰"


def test_names_are_case_sensitive(project):
    define("backup", command="lower")
    define("Backup", command="upper")
    assert tasks.find(project, "backup").spec.command == "lower"
    assert tasks.find(project, "Backup").spec.command == "upper"
    for other in ("BACKUP", "backup ", "bäckup", "\ud800"):
        with pytest.raises(NotFound):
            tasks.find(project, other)


def test_creating_does_not_replace_a_task_of_that_name(project):
    task = define(command="first")
    with pytest.raises(Invalid, match="name"):
        tasks.save(project, {"name": "job", "command": "x"}, by="ann", now=START, replace=False)
    assert fresh(task).spec.command == "first"


@pytest.mark.parametrize("fields", [{"script": "missing.sh"}, {"at": at(-61)}])
def test_a_refused_task_leaves_nothing_behind(fields):
    with pytest.raises(Invalid) as refusal:
        define(**fields)
    assert refusal.value.problems.keys() == fields.keys()
    assert [model.objects.count() for model in (Task, Definition, Limit)] == [0, 0, 0]


def test_a_task_without_a_schedule_is_never_due():
    task = define()
    plan(DAY)
    assert (task.next_at, task.runs_left, task.paused, history(task)) == (None, None, False, [])


def test_paused_keeps_its_value_when_left_out():
    define(every=60, paused=True)
    kept = define(every=30)
    assert (kept.paused, kept.next_at) == (True, None)
    assert define(every=30, paused=False).next_at == at(30)


def test_every_counts_from_start_at_or_else_from_creation():
    assert define("a", every=60, now=at(7.5)).next_at == at(67)
    assert define("b", every=60, start_at=at(-50)).next_at == at(10)
    assert define("c", every=60, start_at=at(500)).next_at == at(500)


def test_a_one_time_task_runs_once_whatever_is_done_to_it_later(project):
    task = define(at=at(10), overlap="queue")
    plan(10)
    define(at=at(10), overlap="queue", description="edited", now=at(11))
    define(at=at(10), overlap="queue", timezone="Asia/Tokyo", now=at(12))
    tasks.set_paused(project, "job", True, now=at(13))
    tasks.set_paused(project, "job", False, now=at(14))
    define(at=at(10), overlap="queue", now=at(DAY))
    plan(2 * DAY)
    assert history(task) == [(10, "queued", 1)]


def test_a_time_that_passed_on_its_way_here_still_runs():
    task = define(at=at(-5))
    plan(0)
    assert history(task) == [(-5, "queued", 1)]


def test_a_time_that_the_planner_has_been_past_is_refused():
    define(every=10)
    plan(10)
    with pytest.raises(Invalid, match="has passed"):
        define(at=at(9), now=at(11))


@pytest.mark.parametrize("edit", [{"description": "new"}, {"cron": "0 1 * * *"}])
def test_an_edited_daily_task_does_not_fire_at_once(edit):
    task = define(cron="0 3 * * *", overlap="queue")
    plan(3 * HOUR)
    define(**{"cron": "0 3 * * *", "overlap": "queue", **edit}, now=at(5 * HOUR))
    plan(5 * HOUR)
    assert history(task) == [(3 * HOUR, "queued", 1)]
    assert fresh(task).next_at > at(DAY)


def test_a_daily_task_resumed_after_a_week_does_not_fire_at_once(project):
    task = define(cron="0 3 * * *")
    tasks.set_paused(project, "job", True, now=at(1))
    plan(3 * DAY)
    tasks.set_paused(project, "job", False, now=at(7 * DAY + 5 * HOUR))
    plan(7 * DAY + 5 * HOUR)
    assert history(task) == []
    assert fresh(task).next_at == at(8 * DAY + 3 * HOUR)


@pytest.mark.parametrize(
    "change",
    [
        lambda project: define(every=HOUR, now=at(25)),
        lambda project: tasks.set_paused(project, "job", True, now=at(25)),
        lambda project: tasks.delete(project, "job", by="ann", now=at(25)),
    ],
    ids=["edit", "pause", "delete"],
)
def test_overdue_times_are_recorded_before_a_change_would_lose_them(project, change):
    task = define(every=10)
    change(project)
    assert [due for due, _, _ in history(task)] == [10, 20]


def test_pausing_a_task_leaves_its_queued_runs_and_allows_requests(project, node):
    task = define(every=10, concurrency=2)
    plan(10)
    tasks.set_paused(project, "job", True, now=at(11))
    request_run(task)
    assert len(claimed(node)) == 2


def test_max_runs_is_a_total_over_the_tasks_life():
    task = define(every=10, max_runs=2, overlap="queue")
    request_run(task)
    plan(10, 20, 30)
    assert (fresh(task).runs_left, fresh(task).next_at) == (0, None)
    raised = define(every=10, max_runs=3, overlap="queue", now=at(35))
    assert (raised.runs_left, raised.next_at) == (1, at(40))
    assert define(every=10, max_runs=1, now=at(36)).next_at is None


def test_an_edit_reaches_the_runs_that_have_not_started(node):
    task = define(group="empty", concurrency=None)
    plain, urgent, paused = request_run(task), request_run(task, priority=9), request_run(task)
    control.pause(paused.pk, by="ann")
    other = request_run(define("other", priority=3))
    define(command="new", priority=1, concurrency=None)
    control.resume(paused.pk, now=START)
    runs = claimed(node)
    assert runs == [urgent, other, plain, paused]
    assert [run.definition.spec.command for run in runs] == ["new", "true", "new", "new"]


def test_a_run_that_has_started_keeps_its_definition_for_its_retries(node):
    attempt = start(node, define(command="old", retries=1, retry_delay=0))
    define(command="new")
    node.finish(attempt, exit_code=1, now=START)
    assert [run.definition.spec.command for run in claimed(node)] == ["old"]


def test_deleting_ends_queued_runs_and_spares_the_executing_one(project, node):
    task = define(retries=3)
    attempt = start(node, task)
    queued, paused = request_run(task), request_run(task)
    control.pause(paused.pk, by="ann")

    tasks.delete(project, "job", by="ann", now=at(1))

    assert outcome(queued) == outcome(paused) == ("stopped", "task_deleted")
    assert reason(queued) == "its task was deleted by ann"
    assert fresh(attempt.run).wanted == "running"
    node.finish(attempt, exit_code=1, now=at(2))
    assert outcome(attempt.run) == ("failed", "exit_code")
    assert "not retried" in reason(attempt.run)
    assert not QueueEntry.objects.exists()
    assert control.find(queued.pk).task.name == "job"
    with pytest.raises(NotFound):
        tasks.delete(project, "job", by="ann", now=at(3))


def test_a_task_made_again_starts_afresh_but_waits_for_the_old_ones_run(project, node):
    task = define(every=10, max_runs=1)
    plan(10)
    [attempt] = node.claim(now=at(10))
    tasks.set_paused(project, "job", True, now=at(11))
    tasks.delete(project, "job", by="ann", now=at(12))

    again = define(every=10, max_runs=1, now=at(13))

    assert (again.paused, again.runs_left, again.next_at) == (False, 1, at(23))
    run = request_run(task)
    assert claimed(PaperNode("other", now=START)) == []
    node.finish(attempt, now=at(14))
    assert claimed(node) == [run]
