from datetime import timedelta

import pytest

from tests.support.domain import PaperNode
from tests.tickwork.core.support import DAY, HOUR, START, at, define, start
from tickwork.core.definitions import calendars, tasks
from tickwork.core.models import Project
from tickwork.core.reports.forecast import outlook
from tickwork.core.reports.statistics import rolling
from tickwork.spec import jitter

ZERO = START.timestamp()


def look(seconds=6 * HOUR):
    return outlook.look_ahead(Project.named("default"), timedelta(seconds=seconds), START)


def timed(node, name, *durations, **fields):
    """A task whose runs have taken so long."""
    task = define(name, **fields)
    for seconds in durations:
        attempt = start(node, task)
        node.finish(attempt, now=at(seconds))
    rolling.roll_up(at(HOUR))
    return task


def starts(lane):
    return [round(block.start - ZERO, 3) for block in lane.usual.blocks]


def peak(found, target="group:default"):
    return max(found.pools[target].peaks(found.edges), key=lambda each: each.wanted)


def test_runs_that_meet_pile_up_against_their_groups_slots(project):
    node = PaperNode(slots=2, now=START)
    timed(node, "long", 1800, cron="50 1 * * *")
    timed(node, "short", 60, cron="0 2 * * *")
    timed(node, "hourly", 60, cron="0 * * * *")
    timed(node, "afterwards", 60, cron="2 2 * * *")
    define("elsewhere", cron="0 2 * * *", group="batch")

    found = look()

    pool = found.pools["group:default"]
    assert (pool.slots, peak(found)) == (2, (3, ZERO + 2 * HOUR))
    assert pool.tasks_at(peak(found).at) == ["hourly", "long", "short"]
    assert (found.pools["group:batch"].slots, peak(found, "group:batch").wanted) == (0, 1)


@pytest.mark.parametrize(
    ("fields", "runs", "most"),
    [
        ({"overlap": "skip"}, 3, 1),
        ({"overlap": "queue"}, 6, 1),
        ({"overlap": "replace"}, 6, 1),
        ({"concurrency": None}, 6, 2),
    ],
)
def test_a_task_that_outlasts_its_period_follows_its_overlap_policy(node, fields, runs, most):
    timed(node, "job", 1.5 * HOUR, every="1h", **fields)

    found = look()

    [lane] = found.lanes
    assert (lane.usual.overlaps_at, lane.usual.runs) == (ZERO + 2 * HOUR, runs)
    assert peak(found).wanted == most


def test_a_task_that_is_only_sometimes_slow_may_overlap(node):
    timed(node, "job", 60, 60, 2 * HOUR, every="1h")

    [lane] = look().lanes

    assert (lane.usual.overlaps_at, lane.slow.overlaps_at) == (None, ZERO + 2 * HOUR)


def test_what_runs_now_is_in_the_way(node):
    start(node, timed(node, "job", 1.5 * HOUR, cron="0 1 * * *"))

    [lane] = look().lanes

    assert (starts(lane), lane.usual.runs, lane.usual.is_full_at) == ([0], 0, ZERO + HOUR)


def test_pauses_windows_max_runs_calendars_and_jitter_are_respected(project):
    closed = {"start": at(2 * HOUR).isoformat(), "end": at(4.5 * HOUR).isoformat()}
    calendars.save(project, {"name": "closed", "windows": [closed]}, by="tester", now=START)
    hourly = {"cron": "0 * * * *"}
    define("paused", paused=True, **hourly)
    define("resting", **hourly)
    tasks.set_paused(project, "resting", True, tasks.Pause(until=at(4.5 * HOUR)), now=START)
    define("window", start_at=at(2 * HOUR), end_at=at(3 * HOUR), **hourly)
    define("twice", max_runs=2, **hourly)
    define("calendar", calendars=["closed"], **hourly)
    define("jittered", cron="0 1 * * *", jitter=600)
    define("on-request")

    found = look()

    assert {lane.name: starts(lane) for lane in found.lanes} == {
        "resting": [5 * HOUR, 6 * HOUR],
        "window": [2 * HOUR, 3 * HOUR],
        "twice": [HOUR, 2 * HOUR],
        "calendar": [HOUR, 5 * HOUR, 6 * HOUR],
        "jittered": [round(HOUR + jitter.delay("default", "jittered", 600).total_seconds(), 3)],
    }
    assert found.paused == 1


def test_per_second_tasks_are_counted_and_not_listed(node):
    timed(node, "quick", 0.1, every=1)
    timed(node, "crowd", 4.5, every=1, concurrency=None)
    timed(node, "limited", 0.1, every=1, max_runs=1000)

    found = look(7 * DAY)

    lanes = {lane.name: lane.usual for lane in found.lanes}
    assert {name: course.runs for name, course in lanes.items()} == {
        "quick": 7 * DAY,
        "crowd": 7 * DAY,
        "limited": 1000,
    }
    assert len(lanes["quick"].blocks) < 80
    assert [name for name, course in lanes.items() if course.overlaps_at] == ["crowd"]
    assert peak(found).wanted == 7


def test_a_frequent_serial_task_never_wants_two_slots(node):
    start(node, timed(node, "job", 25, every=20))

    found = look()

    assert peak(found).wanted == 1
    assert found.lanes[0].usual.runs == pytest.approx(6 * HOUR / 40, abs=1)


def test_frequent_tasks_on_one_schedule_still_meet(node):
    for name in "abc":
        timed(node, name, 5, cron="*/5 * * * *")
    timed(node, "apart", 5, cron="2-59/5 * * * *")

    assert peak(look(DAY)).wanted == 3


@pytest.mark.parametrize(("limit", "value"), [("MOST_TASKS", 2), ("MOST_DUE_TIMES", 10)])
def test_the_tasks_beyond_a_limit_are_counted(project, monkeypatch, limit, value):
    monkeypatch.setattr(outlook, limit, value)
    for hour in (3, 1, 4, 2, 5):
        define(f"at-{hour}", cron=f"0 {hour} * * *")

    found = look()

    assert ([lane.name for lane in found.lanes], found.beyond_limit) == (["at-1", "at-2"], 3)


def test_a_task_with_too_many_blackouts_is_named(project):
    often = {"cron": "*/20 * * * *", "duration": "5m"}
    calendars.save(project, {"name": "often", "windows": [often]}, by="tester", now=START)
    define(every=60, calendars=["often"])

    assert look(7 * DAY).cut_short == ["job"]


def test_an_overlap_is_judged_at_the_due_time_and_not_after_the_jitter(node):
    delay = jitter.delay("default", "late", 3000).total_seconds()
    timed(node, "late", HOUR - delay / 2, every=HOUR, jitter=3000)

    [lane] = look().lanes

    assert (lane.usual.overlaps_at, lane.usual.runs) == (ZERO + 2 * HOUR, 3)
