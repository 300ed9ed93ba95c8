from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from tests.support.domain import PaperNode, define, request_run
from tests.support.metrics import scrape
from tests.support.teams import make_project
from tickwork.core.cluster import services
from tickwork.core.db.clock import database_now
from tickwork.core.gateway import nodes
from tickwork.core.models import Attempt, Role, Rollup, Run
from tickwork.core.models.alerts import Alert, Channel, Delivery
from tickwork.core.monitoring import repair
from tickwork.core.planning import hold, planning
from tickwork.core.reports.statistics import rolling

SECOND, MINUTE, DAY = timedelta(seconds=1), timedelta(minutes=1), timedelta(days=1)


@pytest.fixture
def now(project):
    return database_now()


def execute(node, task, **result):
    request_run(task)
    node.finish(node.claim()[0], **result)


def test_outcomes_are_counted_once_and_outlive_history_and_statistics(now):
    node, task = PaperNode(), define(retries=1, retry_delay=0)
    execute(node, task, exit_code=1)
    node.finish(node.claim()[0])
    execute(node, define("other"), exit_code=1)
    assert scrape(now + 10 * MINUTE)["counting_lag_seconds",] > 300
    rolling.roll_up(now)
    rolling.roll_up(now)
    for model in (Attempt, Run, Rollup):
        model.objects.all().delete()
    execute(node, task)
    rolling.roll_up(now)

    figures = scrape(now + 10 * MINUTE)

    for name, counts in (("runs_total", [2, 1, 0]), ("attempts_total", [2, 2, 0])):
        assert [figures[name, "default", s] for s in ("succeeded", "failed", "crashed")] == counts
    assert figures["counting_lag_seconds",] == 0


def test_lateness_is_a_cumulative_histogram(now):
    node = PaperNode()
    due = define(every="1h", now=now).next_at
    for hours, late in enumerate([0, 0.2, 10, 3000]):
        at = due + timedelta(hours=hours)
        planning.plan_due(at)
        node.finish(node.claim(now=at + late * SECOND)[0], now=at + late * SECOND)
    rolling.roll_up(at)

    figures = scrape()

    buckets = {key[1]: n for key, n in figures.items() if key[0] == "run_lateness_seconds_bucket"}
    assert [buckets[le] for le in ("0.1", "0.25", "5.0", "15.0", "900.0", "+Inf")] == [
        *(1, 2, 2, 3, 3, 4)
    ]
    assert figures["run_lateness_seconds_sum", "default"] == pytest.approx(3010.2, rel=0.02)


def test_the_queue_shows_its_depth_age_and_locks(now):
    serial = define("serial")
    for minutes in (0, 1, 2):
        request_run(serial, now=now + minutes * MINUTE)
    request_run(define("locking", locks=["db"]), now=now + MINUTE)
    request_run(define("later"), now=now, not_before=now + DAY)

    figures = scrape(now + 5 * MINUTE)

    assert [figures["queued_runs", "default", s] for s in ("ready", "parked", "delayed")] == [
        2,
        2,
        1,
    ]
    assert [figures["queue_age_seconds", "default", s] for s in ("ready", "parked")] == [300, 240]
    assert figures["lock_waiting_runs", "default"] == 1


def test_a_run_for_a_past_due_time_is_as_old_as_its_request(now):
    run = request_run(define(), now=now)
    Run.objects.filter(pk=run.pk).update(due_at=now - 400 * DAY)

    assert scrape(now + MINUTE)["queue_age_seconds", "default", "ready"] == 60


def test_a_node_has_series_only_while_it_lives(now):
    node = PaperNode("db-1", slots=3, now=now)
    request_run(define())
    node.claim()
    alive = scrape(now + 7 * SECOND)
    nodes.declare_crashed(node.session_id, beats=node.session_id.row.get().beats, now=now)
    crashed = scrape()

    assert (alive["node_slots", "db-1"], alive["node_used_slots", "db-1"]) == (3, 1)
    assert alive["node_heartbeat_age_seconds", "db-1"] == 7
    assert (alive["running_runs", "default"], crashed["running_runs", "default"]) == (1, 0)
    assert (crashed["nodes", "alive"], crashed["nodes", "crashed"]) == (0, 1)
    assert not [key for key in crashed if "db-1" in key]


def test_the_installation_shows_its_troubles(now):
    due = define(every="1h", now=now).next_at
    request_run(define("homeless", group="nowhere"))
    repair.note_missing_nodes(now)
    hold.hold(by="tester")
    services.beat(Role.MONITOR, "silent", now)
    services.beat(Role.WEB, "live", due + MINUTE)

    figures = scrape(due + MINUTE)

    assert figures["planning_lag_seconds",] == 60
    assert (figures["hold",], figures["unserved_targets",]) == (1, 1)
    assert (figures["services", "monitor"], figures["services", "web"]) == (0, 1)


def test_undelivered_alerts_are_those_pending_or_lately_given_up(project, now):
    channel = Channel.objects.create(project=project, name="ops", updated_at=now)
    alert = Alert.objects.create(project=project, opened_at=now, seen_at=now)
    ages = {"pending": [1, 3], "failed": [5, 2000], "delivered": [9], "silenced": [9]}
    for state, minutes in ages.items():
        for at in (now - each * MINUTE for each in minutes):
            Delivery.objects.create(
                alert=alert, channel=channel, state=state, created_at=at, next_at=at
            )

    figures = scrape(now)

    assert [figures["undelivered_alerts", "default", s] for s in ("pending", "failed")] == [2, 1]
    assert figures["undelivered_alert_age_seconds", "default"] == 180


def test_more_work_adds_no_query_and_more_tasks_no_series(now):
    def measure():
        with CaptureQueriesContext(connection) as queries:
            return set(scrape(now)), len(queries)

    node = PaperNode()
    request_run(define(concurrency=None))
    series, queries = measure()
    for number in range(5):
        request_run(define(f"job-{number}", group=f"group-{number}", locks=[f"lock-{number}"]))
    node.finish(node.claim()[0])
    rolling.roll_up(now)
    assert measure() == (series, queries)

    for number in range(3):
        make_project(f"team-{number}", groups=None)
        request_run(define(project=f"team-{number}"))
        PaperNode(f"extra-{number}").claim()
    assert measure()[1] == queries
