"""Usage by day agrees with the runs, and outlives them."""

from datetime import date

import pytest

from tests.support.teams import make_project
from tests.tickwork.core.support import DAY, HOUR, START, at, crash, define, request_run, start
from tickwork.common.errors import Invalid
from tickwork.core.models import Attempt, Project, Run
from tickwork.core.reports.statistics import billing, rolling
from tickwork.core.reports.statistics.billing import Days, Usage
from tickwork.core.runs import control

GIB = 1024**3
JANUARY = Days(date(2030, 1, 1), date(2030, 1, 31))


def lines(now):
    while rolling.roll_up(now):
        pass
    found = billing.statement(Project.objects.all(), JANUARY)
    return [(line.project, line.day.day, line.usage) for line in found.lines]


def test_memory_and_slot_time_fall_on_the_days_on_which_they_passed(project, node):
    make_project("other")
    long, short = start(node, define(memory="2GiB")), start(node, define(project="other"))
    control.withdraw(request_run(define("unwanted")).pk, by="ada", now=START)

    node.finish(long, now=at(DAY + 3 * HOUR), cpu_seconds=90.5, peak_memory=GIB)
    node.finish(short, now=at(36), cpu_seconds=1.0, peak_memory=GIB // 2)

    expected = [
        ("default", 1, Usage(0, 0, DAY, 0, 48)),
        ("default", 2, Usage(1, 1, 3 * HOUR, 90.5, 6)),
        ("other", 1, Usage(1, 1, 36, 1, 0.005)),
    ]
    assert lines(at(2 * DAY)) == expected
    assert billing.statement([project], JANUARY).total == Usage(1, 1, 27 * HOUR, 90.5, 54)

    Attempt.objects.all()._raw_delete("default"), Run.objects.all()._raw_delete("default")
    rolling.expire(at(1000 * DAY))
    assert lines(at(1000 * DAY)) == expected


@pytest.mark.parametrize("counted_between", [True, False])
@pytest.mark.parametrize(("memory", "hours"), [("4GiB", 4), (None, 1)])
def test_a_late_result_is_billed_once(project, node, counted_between, memory, hours):
    attempt = start(node, define(memory=memory, retries=1))
    crash(node, now=at(HOUR))
    if counted_between:
        assert lines(at(HOUR)) == [("default", 1, Usage(0, 1, HOUR, 0, hours if memory else 0))]

    for _ in range(2):
        node.finish(attempt, now=at(2 * HOUR), cpu_seconds=7.0, peak_memory=GIB)
        assert lines(at(3 * HOUR)) == [("default", 1, Usage(1, 1, HOUR, 7, hours))]


def test_a_workflow_is_one_run_and_its_steps_use_the_memory(project, node):
    steps = [{"name": name, "command": "true"} for name in "ab"]
    request_run(define(command=None, steps=steps, memory="1GiB"))
    node.open_parents(now=START)

    for attempt in node.claim(now=START):
        node.finish(attempt, now=at(HOUR), cpu_seconds=2.0)

    assert lines(at(HOUR)) == [("default", 1, Usage(1, 2, 2 * HOUR, 4, 2))]


def test_a_period_is_the_month_so_far_and_at_most_a_year():
    assert Days.read(None, None, at(40 * DAY)) == Days(date(2030, 2, 1), date(2030, 2, 10))
    assert Days.read(date(2028, 1, 1), date(2028, 12, 31), START)
    for since in (date(2030, 1, 2), date(2028, 12, 31), date.min):
        with pytest.raises(Invalid):
            Days.read(since, None, START)
