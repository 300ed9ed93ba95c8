from datetime import UTC, datetime

import pytest

from tests.support.domain import fresh
from tests.tickwork.core.planning.test_planning import spoil
from tests.tickwork.core.support import HOUR, at, define, history, plan
from tickwork.common.errors import Invalid
from tickwork.core.definitions import tasks
from tickwork.core.definitions.tasks import Pause
from tickwork.core.planning import planning

pytestmark = pytest.mark.usefixtures("project")


def pause(task, until, *, now=1, by="ada"):
    terms = Pause(reason="Upgrade", until=until and at(until))
    return tasks.set_paused(task.project, task.name, True, terms, by=by, now=at(now))


def details(task):
    task = fresh(task)
    return task.paused, task.paused_by, task.paused_at, task.pause_reason, task.paused_until


def test_a_pause_ends_at_its_time_even_if_nothing_is_due_then():
    task = pause(define(every=60), 150)
    plan(60, 120, 149)
    assert details(task) == (True, "ada", at(1), "Upgrade", at(150))
    assert planning.next_moment() == at(150)

    plan(150)

    assert details(task) == (False, "", None, "", None)
    assert (history(task), fresh(task).next_at) == ([], at(180))


def test_a_due_time_at_the_very_end_runs():
    task = pause(define(every=60), 120)
    plan(120)
    assert history(task) == [(120, "queued", 1)]


@pytest.mark.parametrize(
    ("misfire", "records"),
    [
        ("all", [(180, "queued", 1), (240, "queued", 1), (300, "queued", 1)]),
        ("once", [(180, "missed", 2), (300, "queued", 1)]),
        ("skip", [(180, "missed", 3)]),
    ],
)
def test_no_due_time_after_the_end_is_lost_if_nobody_was_planning(misfire, records):
    task = pause(define(every=60, misfire=misfire, misfire_grace=5, overlap="queue"), 150)
    plan(330)
    assert history(task) == records


@pytest.mark.parametrize(
    "change",
    [
        lambda task: pause(task, None, now=190),
        lambda task: tasks.set_paused(task.project, "job", False, now=at(190)),
        lambda task: define(every=HOUR, now=at(190)),
        lambda task: tasks.delete(task.project, "job", by="ada", now=at(190)),
    ],
)
def test_a_change_after_an_unnoticed_end_loses_nothing_either(change):
    task = pause(define(every=60), 150)
    change(task)
    assert [due for due, _, _ in history(task)] == [180]


def test_resuming_early_forgets_the_end():
    task = pause(define(every=60), HOUR)
    tasks.set_paused(task.project, "job", False, now=at(70))
    assert (details(task), fresh(task).next_at) == ((False, "", None, "", None), at(120))


@pytest.mark.parametrize("paused", [True, None])
def test_an_edit_keeps_the_pause_and_its_end(paused):
    task = pause(define(every=60), 150)
    define(every=100, paused=paused, now=at(5))
    assert details(task) == (True, "ada", at(1), "Upgrade", at(150))
    plan(200)
    assert history(task) == [(200, "queued", 1)]


def test_a_second_pause_replaces_the_first_only_if_it_has_terms():
    task = pause(define(every=60), 150)
    tasks.set_paused(task.project, "job", True, by="bob", now=at(2))
    assert details(task) == (True, "ada", at(1), "Upgrade", at(150))
    pause(task, None, now=3, by="bob")
    assert (details(task), fresh(task).next_at) == ((True, "bob", at(3), "Upgrade", None), None)


@pytest.mark.parametrize("fields", [{}, {"every": 60, "max_runs": 0}, {"at": at(100)}])
def test_a_task_with_nothing_left_to_run_just_resumes(fields):
    task = pause(define(**fields), 150)
    plan(HOUR)
    assert (fresh(task).paused, fresh(task).next_at, history(task)) == (False, None, [])


def test_a_bad_schedule_is_reported_at_the_end():
    task = pause(define(cron="* * * * *"), 150)
    spoil(task)
    plan(150)
    assert (fresh(task).paused, fresh(task).next_at) == (False, None)
    assert "never" in fresh(task).schedule_error


def test_an_end_must_be_ahead_and_is_read_in_the_tasks_zone():
    task = define(every=60, timezone="Asia/Tokyo")
    with pytest.raises(Invalid, match="until: This time has passed"):
        pause(task, 1)
    assert not fresh(task).paused

    tasks.set_paused(task.project, "job", True, Pause(until="2030-01-02 09:00"), now=at(1))

    assert fresh(task).paused_until == datetime(2030, 1, 2, tzinfo=UTC)
