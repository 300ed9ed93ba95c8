"""The roll-ups, against what the runs and attempts themselves say."""

import math
import random
from collections import Counter
from datetime import timedelta

import pytest
from django.db import connection, transaction

from tests.support.domain import PaperNode
from tests.tickwork.core.support import (
    DAY,
    HOUR,
    START,
    at,
    crash,
    define,
    plan,
    request_run,
    start,
    together,
)
from tickwork.common.errors import Invalid
from tickwork.core import queue
from tickwork.core.definitions import tasks
from tickwork.core.models import Attempt, Counted, Project, Rollup, Run
from tickwork.core.reports.statistics import histogram, ledger, reports, rolling
from tickwork.core.reports.statistics.periods import MINUTE, SPANS, Period
from tickwork.spec import jitter


def roll_up(second=HOUR):
    while rolling.roll_up(at(second)):
        pass


def report(since=0, until=HOUR, *, now=HOUR, **names):
    subject = reports.subject_of(Project.named("default"), **names)
    return reports.report(subject, Period.covering(at(since), at(until), at(now)), at(now))


def execute(node, task, seconds=1, **result):
    node.finish(start(node, task), now=at(seconds), **result)


def nonzero(counts):
    return {key: count for key, count in counts.items() if count}


def true_percentile(values, rank):
    return sorted(values)[math.ceil(len(values) * rank / 100) - 1]


def assert_close(found, values):
    for rank in (50, 95, 99):
        true = true_percentile(values, rank)
        assert abs(getattr(found, f"p{rank}") - true) <= true * 0.02 + 0.001


def assert_agrees(total, attempts, runs):
    attempts = list(attempts.exclude(finished_at=None))
    assert attempts
    lengths = {each: (each.finished_at - each.started_at).total_seconds() for each in attempts}
    failures = [each for each in attempts if each.state in ("failed", "crashed")]
    outcomes = Counter()
    for run in runs.exclude(finished_at=None):
        outcomes[run.state] += run.count

    assert nonzero(total.executions) == Counter(each.state for each in attempts)
    assert total.causes == Counter(each.cause for each in failures)
    assert nonzero(total.runs) == outcomes
    assert total.late_results == sum(bool(each.late_result) for each in attempts)
    assert total.cpu_seconds == pytest.approx(sum(each.cpu_seconds or 0 for each in attempts))
    assert total.busy_seconds == pytest.approx(sum(lengths.values()))
    timed = [length for each, length in lengths.items() if each.state in ("succeeded", "failed")]
    assert_close(total.duration, timed)


@pytest.mark.parametrize("seed", range(2))
def test_roll_ups_agree_with_the_runs_through_crashes_retries_and_late_results(project, seed):
    chance = random.Random(seed)
    define("steady", every=40)
    define("retried", every=50, retries=2, retry_delay=0, group="batch", concurrency=3)
    steps = [{"name": "a", "command": "true"}, {"name": "b", "task": "steady", "after": ["a"]}]
    define("flow", every=70, command=None, steps=steps, retries=1, retry_delay=0)
    groups = ("default", "batch")
    nodes = {name: PaperNode(name, groups=groups, now=START) for name in ("one", "two")}
    unreported = []

    for second in range(0, 1500, 25):
        plan(second)
        name = chance.choice(sorted(nodes))
        nodes[name].open_parents(now=at(second))
        unreported += nodes[name].claim(now=at(second))
        if second % 200 == 100:
            crash(nodes[name], now=at(second + 2))
            nodes[name] = PaperNode(name, groups=groups, now=at(second + 2))
        if chance.random() < 0.5:
            roll_up(second + 2)
        for attempt in [each for each in unreported if chance.random() < 0.6]:
            unreported.remove(attempt)
            result = chance.choice([{}, {}, {"exit_code": 1}, {"ending": "timeout"}])
            nodes[name].finish(attempt, now=at(second + 3), cpu_seconds=0.25, **result)
    for node in nodes.values():
        crash(node, now=at(1600))
    for name in ("flow", "steady", "retried"):
        tasks.delete(project, name, by="tester", now=at(1600))
    roll_up()

    on_nodes = Attempt.objects.exclude(node=None)
    whole_runs = Run.objects.exclude(task=None)
    assert not Attempt.objects.open().exists()
    assert on_nodes.exclude(late_result="").exists()
    assert {"skipped", "failed", "succeeded"} <= {run.state for run in whole_runs}
    for until in (HOUR, DAY, 30 * DAY):  # Minutes, hours and days.
        assert_agrees(report(until=until).total, on_nodes, whole_runs)
    for name in ("steady", "retried", "flow"):
        runs = Run.objects.filter(task__name=name)
        assert_agrees(report(task=name).total, Attempt.objects.filter(run__in=runs), runs)
    for name in nodes:
        assert_agrees(report(node=name).total, on_nodes.filter(node__name=name), Run.objects.none())
    batch = Run.objects.filter(task__name="retried")
    assert_agrees(report(group="batch").total, on_nodes.filter(run__in=batch), batch)


def test_a_result_that_is_hours_late_corrects_its_attempt_and_its_run_once(node):
    attempt = start(node, define(retries=1))
    crash(node, now=at(30))
    roll_up(40)
    assert (nonzero(report().total.runs), report().total.late_results) == ({}, 0)

    for _ in range(2):
        node.finish(attempt, now=at(20), cpu_seconds=1.5)
        roll_up(5 * HOUR)

    total = report(now=5 * HOUR).total
    assert nonzero(total.executions) == {"crashed": 1}
    assert nonzero(total.runs) == {"succeeded": 1}
    assert (total.late_results, total.late_successes, total.cpu_seconds) == (1, 1, 1.5)


def test_an_ending_behind_later_ids_and_times_is_counted(node):
    first, second = start(node, define("a")), start(node, define("b"))
    node.finish(second, now=at(600))
    roll_up()
    node.finish(first, now=at(5))
    roll_up()

    counts = [point.tally.execution_count for point in report().points]
    assert (counts[0], counts[10], sum(counts)) == (1, 1, 2)


def test_a_pass_that_breaks_counts_nothing(node):
    execute(node, define())

    with transaction.atomic():
        roll_up()
        transaction.set_rollback(True)
    assert not Rollup.objects.exists()
    roll_up()

    assert report().total.execution_count == 1


def test_racing_monitors_count_each_ending_once(node, monkeypatch):
    monkeypatch.setattr(rolling, "ENDINGS_A_PASS", 3)
    task = define(concurrency=None)
    attempts = [start(node, task) for _ in range(60)]
    for attempt in attempts[:30]:
        node.finish(attempt, now=at(1))

    def keep_reporting():
        for attempt in attempts[30:]:
            node.finish(attempt, now=at(2))

    def keep_counting():
        while Run.objects.filter(counted=Counted.NO).exists():
            rolling.roll_up(at(HOUR))

    together(keep_reporting, keep_counting, keep_counting)
    roll_up()

    assert_agrees(report().total, Attempt.objects.all(), Run.objects.all())
    assert report().total.execution_count == 60


def test_skipped_and_missed_records_count_for_all_their_due_times(node):
    define(every=1, misfire="skip", misfire_grace=1)
    plan(600)
    roll_up()

    assert nonzero(report().total.runs) == {"missed": 599}


def test_concurrency_is_spread_over_time_and_includes_what_still_runs(node):
    execute(node, define("ended"), 90)
    start(node, define("open"))
    roll_up(150)

    points = report(until=240, now=150).points
    assert [point.concurrency for point in points] == [2, 1.5, 1, None]


def test_lateness_is_of_scheduled_first_attempts_and_leaves_out_jitter(node):
    task = define(every=600, jitter=300, retries=1, retry_delay=0)
    began = at(600 + 2) + jitter.delay("default", "job", 300)
    plan(600)
    queue.release_delayed(began)
    node.finish(*node.claim(now=began), exit_code=1, now=at(1000))
    node.finish(*node.claim(now=at(1000)), now=at(1001))
    request_run(task)
    node.finish(*node.claim(now=at(1100)), now=at(1101))
    roll_up()

    assert_close(report().total.lateness, [2])
    assert report().total.succeeded_on_retry == 1


def test_rankings(node, project):
    for name, seconds, codes in [("slow", 50, [0]), ("flaky", 2, [0, 1]), ("broken", 1, [1] * 3)]:
        task = define(name)
        for code in codes:
            execute(node, task, seconds, exit_code=code)
    roll_up()

    period = Period.covering(at(-90), at(HOUR + 90), at(HOUR))
    found = reports.rankings(project, "task", period, {"busiest": 2, "slowest": 5, "flakiest": 5})

    assert {order: [name for name, _ in rows] for order, rows in found.items()} == {
        "busiest": ["broken", "flaky"],
        "slowest": ["slow", "flaky", "broken"],
        "flakiest": ["flaky"],
    }


def test_long_attempts_are_shared_between_passes(node, monkeypatch):
    monkeypatch.setattr(ledger, "MOST_ROLLUPS", 100)
    for name in "abc":
        execute(node, define(name), 1800)

    assert rolling.roll_up(at(HOUR))
    assert report().total.execution_count == 1
    roll_up()
    assert report().total.busy_seconds == 3 * 1800


def test_days_outlive_the_minutes_the_hours_and_the_runs(node):
    execute(node, define())
    roll_up()
    with connection.cursor() as cursor:
        for model in (Attempt, Run):
            cursor.execute(f"DELETE FROM {model._meta.db_table}")

    for now, spans in ((DAY, {MINUTE, HOUR, DAY}), (3 * DAY, {HOUR, DAY}), (92 * DAY, {DAY})):
        rolling.expire(at(now))
        assert set(Rollup.objects.values_list("span", flat=True)) == spans
        assert report(now=now).total.execution_count == 1


def test_percentiles_keep_their_stated_error():
    chance = random.Random(0)
    for _ in range(200):
        lengths = [10 ** chance.uniform(-4, 6) for _ in range(chance.randint(1, 200))]
        bins = Counter(histogram.bin_of(int(length * 1000)) for length in lengths)

        assert_close(histogram.percentiles(bins), lengths)


def test_any_period_is_covered_exactly_and_in_few_steps():
    chance = random.Random(0)
    for _ in range(500):
        since = START - timedelta(seconds=10 ** chance.uniform(0, 8.5))
        until = since + timedelta(seconds=10 ** chance.uniform(0, 8.4))
        period = Period.covering(since, until, START)

        assert period.since <= since < until <= period.until
        assert len(period.steps()) <= 73
        reached = period.start
        for span, first, end in period.cover():
            assert (first, first % span, end % span) == (reached, 0, 0)
            assert span in SPANS[: SPANS.index(period.span) + 1]
            reached = end
        assert reached == period.end


@pytest.mark.parametrize("length", [0, -1, 3661 * DAY])
def test_an_empty_or_endless_period_is_refused(length):
    with pytest.raises(Invalid):
        Period.covering(START, at(length), START)
