"""With many tasks and a long queue, the work is bounded and nothing is overlooked.

The bounds are lowered, so that a few hundred rows are many.
"""

from datetime import timedelta
from functools import partial

import pytest

from bench.growth import work_ahead
from monitor.rounds import run_repairs
from tests.support.domain import PaperNode, define, request_run
from tests.support.plans import rows_read
from tests.support.teams import console_as, make_project
from tests.tickwork.core.alerts.support import add_channel, events, execute, later, outbox
from tickwork.common.errors import OverQuota
from tickwork.core.claiming import claims
from tickwork.core.db import batched_scan, bounded
from tickwork.core.definitions import tasks
from tickwork.core.maintenance.retention import kept
from tickwork.core.models import Alert, Listing, Node, QueueEntry, Run
from tickwork.core.monitoring import cluster_checks, quota_checks, repair, task_checks
from tickwork.core.monitoring.metrics import queue_census
from tickwork.core.planning import loads, planning
from tickwork.core.projects import locks, queue_length
from tickwork.core.projects.visibility import Visibility
from tickwork.core.reports import attention, change_token, diagnosis, failures, task_search
from tickwork.core.reports.statistics import rolling
from tickwork.core.runs import control
from tickwork.core.sql import backlog
from tickwork.core.submitting import requests

MANY = 10


@pytest.fixture(autouse=True)
def low_bounds(monkeypatch):
    for module, name in [
        (attention, "RUNS_READ"),
        (backlog, "ROWS_A_PAGE"),
        (bounded, "MOST_COUNTED"),
        (cluster_checks, "RUNS_AT_AN_END"),
        (kept, "LONG_QUEUE"),
        (batched_scan, "ROWS_PER_BATCH"),
        (loads, "RUNS_COUNTED"),
        (change_token, "RUNS_OF_A_STATE"),
        (queue_census, "RUNS_A_SECOND_KEPT"),
        (queue_length, "LONG"),
        (task_checks, "TASKS_PER_BATCH"),
    ]:
        monkeypatch.setattr(module, name, MANY)
    monkeypatch.setattr(failures, "FEW_TASKS", 0)
    monkeypatch.setattr(queue_census, "_kept", {})


def queue_up(task, count):
    batch = {"runs": [{"task": task.name}] * count}
    requests.submit_batch(task.project, batch, by="ada", now=later())
    return list(task.runs.order_by("pk"))[-count:]


def keep_nodes_alive(now):
    Node.objects.update(beat_at=now)
    return now


@pytest.mark.mysql
def test_rounds_and_pages_read_no_more_with_ten_times_the_tasks_and_runs(project, monkeypatch):
    monkeypatch.setattr(queue_length, "COUNTED_A_SECOND", 1)  # No count runs out during the test.
    monkeypatch.setattr(queue_census, "RUNS_A_SECOND_KEPT", 1)
    console, paper = console_as(project, "admin"), PaperNode()
    PaperNode("busy", groups=[work_ahead.BUSY_GROUP])
    failed = execute(paper, define("ready"), 1)
    request_run(define("flow", command=None, steps=[{"name": "a", "command": "true"}]))
    paper.open_parents()

    def show(path):
        assert console.get(path).status_code == 200

    def diagnose(name):
        diagnosis.diagnose(tasks.find(project, name), later())

    paths = ["/", "/locks", "/tasks", "/tasks?state=failing", "/tasks?state=running"]
    works = {
        "repairs": lambda: run_repairs(repair.StuckRuns(), later(), patience=timedelta(hours=1)),
        "late": lambda: task_checks.LateRuns().note(later()),
        "no success": lambda: task_checks.LackOfSuccess().note(later()),
        "quotas": lambda: quota_checks.note_reached(later()),
        "request": lambda: request_run(tasks.find(project, "ready")),
        "change token": lambda: change_token.take(project),
        "metrics": lambda: queue_census.of([project.pk], later()),
        "retention": lambda: kept.Families([failed.pk]).keep_latest(20),
        **{name: partial(diagnose, name) for name in ("ready", "locked", "no-node")},
        **{path: partial(show, path) for path in paths},
    }

    def costs(schedules, runs):
        work_ahead.add_schedules(schedules)
        work_ahead.add_backlog(runs, ["ready", "delayed", "no-node", "lock", "quota"])
        keep_nodes_alive(later(hours=1))
        works["quotas"](), works["metrics"]()  # Each makes a count that then stands.
        found = {}
        for name, work in works.items():
            before = rows_read()
            work()
            found[name] = rows_read() - before
        return found

    small, large = costs(200, 500), costs(1800, 4500)

    assert {name: (small[name], n) for name, n in large.items() if n > small[name] + 200} == {}


@pytest.mark.mysql
@pytest.mark.parametrize("check", [task_checks.LackOfSuccess, task_checks.LateRuns])
def test_a_late_batch_of_a_lap_costs_what_an_early_one_does(project, monkeypatch, check):
    monkeypatch.setattr(task_checks, "TASKS_PER_BATCH", 100)
    monkeypatch.setattr(batched_scan, "ROWS_PER_BATCH", 100)
    work_ahead.add_schedules(1000)
    work_ahead.add_backlog(1000, ["ready"])
    watch, totals = check(), []
    for _ in range(9):
        watch.note(later())
        totals.append(rows_read())

    assert totals[-1] - totals[-2] < totals[1] - totals[0] + 100


def test_the_head_of_every_lane_is_found_behind_long_ones(project):
    make_project("other", groups=list("abcd"))
    lines = [
        queue_up(define(group, project=name, group=group, concurrency=1), length)
        for name in ("default", "other")
        for group, length in (("a", 2), ("b", 25), ("c", 2), ("d", MANY + 1))
    ]

    assert {head.pk for head in backlog.heads()} == {run.pk for runs in lines for run in runs[:2]}


def test_repair_comes_to_every_run_of_every_project_while_more_arrive(project):
    make_project("other")
    task, net = define(concurrency=None), repair.StuckRuns()
    first = queue_up(task, 15)[0]
    last = queue_up(define(project="other", concurrency=None), 10)[-1]
    for _ in range(MANY):
        request_run(task, after=[first.pk])
    waiting = request_run(task, after=[(upstream := request_run(task)).pk])
    QueueEntry.objects.filter(pk__in=[last.pk, upstream.pk]).delete()
    Run.objects.filter(pk=upstream.pk).update(state="succeeded", finished_at=later())

    net.free(later())
    assert not QueueEntry.objects.filter(pk__in=[last.pk, waiting.pk]).exists()
    QueueEntry.objects.filter(pk=first.pk).update(stage="parked")
    for _ in range(3):
        queue_up(task, MANY)
        net.free(later())

    freed = QueueEntry.objects.filter(pk__in=[first.pk, last.pk, waiting.pk])
    assert [entry.stage for entry in freed] == ["ready"] * 3


def test_a_run_far_back_is_late_at_once_and_its_alert_outlasts_a_slow_lap(project):
    channel, watch = add_channel(), task_checks.LateRuns()
    PaperNode()
    queue_up(define("flood"), 3 * MANY + 5)
    define(every=3600)
    planning.plan_due(later(minutes=60.5))

    for minutes, expected in ((64, []), (66, ["late"]), (200, ["late"]), (400, ["late"])):
        watch.note(keep_nodes_alive(later(minutes=minutes)))
        assert events(channel) == expected
    watch.note(keep_nodes_alive(later(minutes=600)))

    assert Alert.objects.get().ongoing


def test_every_task_without_success_gets_one_alert_which_ends_with_the_expectation(project):
    watch = task_checks.LackOfSuccess()
    for number in range(MANY + 2):
        define(f"job-{number}", expect_success_every="1h")
    for minutes in range(61, 66):
        watch.note(later(minutes=minutes))
    assert [alert.ongoing for alert in Alert.objects.all()] == [True] * (MANY + 2)

    define("job-0")
    for minutes in range(66, 70):
        watch.note(later(minutes=minutes))

    assert Alert.objects.filter(ongoing=True).count() == MANY + 1


def test_a_task_that_joins_a_long_line_with_no_node_reaches_its_own_channel(project):
    channel = add_channel(tasks=["newcomer"])
    queue_up(define(concurrency=None), 3 * MANY)
    run = request_run(define("newcomer"))

    repair.note_missing_nodes(later(minutes=1))

    assert [(each["event"], each["run"]) for each in outbox(channel)] == [("no_node", run.pk)]


def test_a_long_queue_never_passes_its_quota_and_gets_its_room_back(project):
    make_project("default", quotas={"queued": MANY + 6})
    paper, task = PaperNode(), define(concurrency=None)
    steps = [{"name": name, "command": "true"} for name in "ab"]
    request_run(define("flow", command=None, steps=steps))
    queue_up(task, MANY + 1)
    paper.open_parents()
    define("scheduled", every=60)
    planning.plan_due(later(seconds=61))
    request_run(task)
    paper.claim()

    with pytest.raises(OverQuota, match="has 16, so"):
        request_run(task)
    quota_checks.note_reached(later(seconds=1))

    assert queue_length.read(task.project) == Run.objects.filter(attempt_count=0).count() == 7
    request_run(task)


def test_without_a_monitor_a_request_counts_the_long_queue_again(project, monkeypatch):
    make_project("default", quotas={"queued": MANY})
    queue_up(task := define(concurrency=None), MANY)
    PaperNode().claim()
    with pytest.raises(OverQuota):
        request_run(task)

    monkeypatch.setattr(queue_length, "database_now", partial(later, seconds=31))

    assert request_run(task).state == "queued"


def test_runs_that_join_during_a_monitors_count_are_not_lost(project, monkeypatch):
    team = make_project("default", quotas={"queued": 100})
    queue_up(task := define(), MANY)
    count = queue_length._count

    def count_and_be_overtaken(project):
        length = count(project)
        request_run(task)
        return length

    monkeypatch.setattr(queue_length, "_count", count_and_be_overtaken)
    queue_length.renew(team, later(seconds=1))

    assert queue_length.read(team) == MANY + 1


def test_failing_tasks_are_found_before_and_after_their_endings_are_counted(project):
    def failing():
        return [
            task.name for task in task_search.find(project, task_search.Search(state="failing"))
        ]

    paper, task = PaperNode(), define(concurrency=None)
    queue_up(task, 2)
    older, newer = paper.claim()
    paper.finish(newer, exit_code=1)
    assert failing() == ["job"]
    rolling.roll_up(later())
    paper.finish(older)
    rolling.roll_up(later())
    define(description="Edited.")
    assert failing() == ["job"]

    execute(paper, task, 0)
    assert failing() == []
    rolling.roll_up(later())
    assert not Listing.objects.get().is_failing


def test_one_long_line_hides_no_other_from_the_overview(project):
    console, paper = console_as(project, "admin"), PaperNode()
    queue_up(define("flood"), 2 * MANY)
    queue_up(define("ready", concurrency=None, group="nowhere"), 2 * MANY)
    queue_up(define("hanging"), 2)
    request_run(define("stranded", group="elsewhere"))
    paper.claim()

    found = attention.survey(project, Visibility(), keep_nodes_alive(later(minutes=6)))
    page = console.get("/").text

    assert {line.first.task.name for line in found.lines.first} == {
        "flood",
        "ready",
        "hanging",
        "stranded",
    }
    assert "<strong>10+</strong>" in page
    assert "and at least 9 more are waiting" in page


def test_the_change_token_changes_with_a_run_in_the_middle_of_a_long_queue(project):
    runs = queue_up(define(), 3 * MANY)
    for act in (
        control.pause,
        partial(control.resume, now=later()),
        partial(control.stop, now=later()),
    ):
        before = change_token.take(project)
        act(runs[MANY].pk, by="ada")
        assert change_token.take(project) != before


def test_every_page_of_too_many_tasks_to_count_can_be_reached(project):
    console = console_as(project, "admin")
    work_ahead.add_schedules(120)
    define("zebra", group="zoo")

    first, last = (console.get("/tasks", {"page": number}) for number in (1, 3))

    assert "50 of more than 50" in first.text
    assert (first.context["groups"], first.context["tags"][0][0]) == (["default", "zoo"], "daily")
    assert "121 of 121" in last.text


def test_a_long_line_for_a_lock_names_its_first_runs_in_order(project):
    runs = queue_up(define("one", locks=["disk"], concurrency=None), 3)
    runs += queue_up(define("both", locks=["disk", "net"], concurrency=None), 2 * MANY)

    report = locks.find(project, "disk")

    assert (report.waiting, report.first_waiting) == (MANY + 1, [run.pk for run in runs[:10]])


def test_the_latest_runs_are_kept_from_behind_a_long_queue(project):
    paper, task = PaperNode(), define()
    runs = [execute(paper, task, code).pk for code in (0, 0, 1, 0, 0)]
    queue_up(task, 2 * MANY)

    (families := kept.Families(runs)).keep_latest(4)

    assert families.going == runs[:1]


def test_the_count_of_a_long_queue_is_kept_for_a_time_in_proportion(project):
    def depth(seconds):
        return queue_census.of([project.pk], now + timedelta(seconds=seconds)).depths[
            project.pk, "ready"
        ]

    now, task = later(), define(concurrency=None)
    queue_up(task, 2 * MANY)
    assert depth(0) == 2 * MANY
    request_run(task)

    assert (depth(1), depth(2)) == (2 * MANY, 2 * MANY + 1)


@pytest.mark.mysql
def test_a_poll_and_a_claim_do_not_walk_the_runs_of_a_user_that_the_node_lacks(project):
    paper = PaperNode()
    work_ahead.add_backlog(2000, ["no-user"])
    run, before = request_run(define()), rows_read()

    assert claims.has_work(paper.for_runs)
    assert [attempt.run_id for attempt in paper.claim()] == [run.pk]
    assert rows_read() - before < 200


@pytest.mark.parametrize(
    ("overlap", "reason"),
    [("skip", "at least 5 earlier runs had not finished"), ("queue", "(max_queued 5)")],
)
def test_a_task_with_a_long_queue_is_planned_without_a_count_of_it(project, overlap, reason):
    PaperNode()
    long, short = (define(name, every=60, overlap=overlap, max_queued=5) for name in "ab")
    queue_up(long, 3 * MANY)

    planning.plan_due(later(seconds=61))

    assert long.runs.get(state="skipped").reason.endswith(reason)
    assert short.runs.get().state == "queued"
