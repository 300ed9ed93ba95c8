"""Every due time is accounted for by exactly one record, whatever the policies."""

import itertools
import random

import pytest

from tests.support.domain import fresh
from tests.tickwork.core.support import START, at, define, history, plan, second_of
from tickwork.core.definitions import calendars
from tickwork.core.models import Attempt

PERIOD = 10
POLICIES = list(itertools.product(["skip", "once", "all"], ["skip", "queue", "replace"]))


def random_calendar(project, dice):
    """Save the calendar `closed`, and return the seconds that it excludes."""
    starts = dice.sample(range(0, 500, 5), 8)
    windows = [range(start, start + dice.choice([5, 10, 25, 90])) for start in starts]
    data = {
        "name": "closed",
        "windows": [{"start": at(w.start), "end": at(w.stop)} for w in windows],
    }
    calendars.save(project, data, by="tester", now=START)
    return set().union(*windows)


def random_task(name, dice, **policies):
    return define(
        name,
        **dice.choice([{"every": PERIOD}, {"cron": f"*/{PERIOD} * * * * *"}]),
        concurrency=dice.choice([1, 1, 2, 3 if policies["overlap"] == "replace" else None]),
        max_queued=dice.choice([1, 3, 100]),
        max_runs=dice.choice([None, None, 1, 6]),
        misfire_grace=dice.choice([0, 25, 60]),
        start_at=dice.choice([None, at(50)]),
        end_at=dice.choice([None, at(300)]),
        calendars=dice.choice([[], ["closed"]]),
        jitter=dice.choice([0, 0, 9]),
        **policies,
    )


def check_exclusions(task, closed):
    for run in task.runs.all():
        for n in range(run.count):
            is_closed = bool(task.spec.calendars) and second_of(run.due_at) + n * PERIOD in closed
            assert (run.cause == "calendar") == is_closed, task.spec


def check_accounts(task, now):
    task = fresh(task)
    spec, records = task.spec, history(task)
    covered = [due + n * PERIOD for due, _, count in records for n in range(count)]
    due_times = list(
        range(50 if spec.start_at else PERIOD, min(now, 300 if spec.end_at else now) + 1, PERIOD)
    )
    assert covered == (due_times[: len(covered)] if task.runs_left == 0 else due_times), spec
    states = [state for _, state, _ in records]
    assert states.count("queued") <= spec.max_queued, spec
    if spec.max_runs:
        executed = len(states) - states.count("skipped") - states.count("missed")
        assert executed + task.runs_left == spec.max_runs, spec
    assert not task.runs.filter(state__in=["skipped", "missed"], reason="").exists(), spec


@pytest.mark.parametrize(("misfire", "overlap"), POLICIES)
def test_each_due_time_has_exactly_one_record(project, node, misfire, overlap):
    dice = random.Random(f"{misfire} {overlap}")
    closed = random_calendar(project, dice)
    tasks = [random_task(f"t{n}", dice, misfire=misfire, overlap=overlap) for n in range(16)]
    now = 0
    for _ in range(14):
        now += dice.choice([3, 10, 10, 10, 21, 130])
        plan(now)
        node.claim(dice.choice([1, 8]), now=at(now))
        executing = list(Attempt.objects.open().select_related("run").order_by("pk"))
        for task in tasks:
            own = [attempt for attempt in executing if attempt.run.task_id == task.pk]
            assert len(own) <= (task.spec.concurrency or len(own))
        for attempt in dice.sample(executing, min(len(executing), 3)):
            ending = "stopped" if attempt.run.wanted == "stopped" else "exited"
            node.finish(attempt, ending=ending, now=at(now))
    for task in tasks:
        check_accounts(task, now)
        check_exclusions(task, closed)
