from collections import Counter
from datetime import timedelta

import pytest

from tests.tickwork.core.support import HOUR, at, claimed, define, plan, request_run
from tickwork.common.errors import Invalid
from tickwork.core import queue
from tickwork.spec import jitter
from tickwork.spec.task import read_task


def test_the_delay_is_the_same_in_every_release():
    assert jitter.delay("default", "job", 600) == timedelta(milliseconds=192271)
    assert jitter.delay("other", "job", 600) != jitter.delay("default", "job", 600)


def test_delays_spread_evenly_below_the_jitter():
    minutes = Counter(jitter.delay("default", f"job-{n}", 600).seconds // 60 for n in range(5000))
    assert sorted(minutes) == list(range(10))
    assert all(430 < count < 570 for count in minutes.values())


def test_a_scheduled_run_waits_for_its_delay_and_keeps_its_due_time(node):
    task = define(cron="@hourly", jitter="10m")
    plan(HOUR)
    ready = at(HOUR) + jitter.delay("default", "job", 600)
    assert (task.runs.get().due_at, task.runs.get().not_before) == (at(HOUR), ready)
    assert claimed(node, now=at(HOUR)) == []
    queue.release_delayed(ready)
    assert claimed(node, now=ready) == [task.runs.get()]


def test_a_requested_run_is_not_delayed(node):
    run = request_run(define(cron="@hourly", jitter="10m"))
    assert claimed(node) == [run]


@pytest.mark.parametrize(
    ("schedule", "gap"),
    [
        ({"every": 90}, 90),
        ({"cron": "*/35 * * * *"}, 25 * 60),
        ({"cron": "5,50 * * * * *"}, 15),
        ({"cron": "0 1,23 * * *"}, 2 * HOUR),
        ({"cron": "0 1,23 * * MON"}, 22 * HOUR),
        ({"cron": "@monthly"}, 28 * 24 * HOUR),
        ({"cron": "0 0 0 30,31 12 ? 9999"}, 24 * HOUR),
    ],
)
def test_a_jitter_must_be_shorter_than_the_gap_between_due_times(schedule, gap):
    task = {"name": "job", "command": "true", **schedule}
    assert read_task({**task, "jitter": gap - 1})[0].jitter == gap - 1
    with pytest.raises(Invalid, match="jitter: Due times can be"):
        read_task({**task, "jitter": gap})
