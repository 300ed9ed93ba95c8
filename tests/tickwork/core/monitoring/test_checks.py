import pytest

from tests.support.domain import PaperNode, define, request_run
from tests.support.teams import make_project
from tests.tickwork.core.alerts.support import add_channel, events, execute, later, outbox
from tests.tickwork.core.runs.workflows.support import Crew, step, workflow
from tickwork.common.errors import Invalid
from tickwork.core.gateway import nodes
from tickwork.core.models import Alert, Node
from tickwork.core.monitoring import cluster_checks, quota_checks, repair, task_checks
from tickwork.core.planning import planning

GIB = 1024**3


def test_no_success_within_the_expected_time_alerts_once_and_recovers(paper):
    channel, task = add_channel(), define(expect_success_every="1h")
    define("unwatched")
    task_checks.LackOfSuccess().note(later(minutes=59))
    assert events(channel) == []
    for minutes in (61, 62):
        task_checks.LackOfSuccess().note(later(minutes=minutes))
    execute(paper, task, 0, now=later(minutes=63))
    task_checks.LackOfSuccess().note(later(minutes=122))
    assert events(channel) == ["no_success", "recovered"]
    task_checks.LackOfSuccess().note(later(minutes=124))
    assert "job has had no success within 1h: its last success" in outbox(channel)[2]["summary"]


def test_an_expected_time_of_nothing_is_refused(project):
    with pytest.raises(Invalid, match="expect_success_every"):
        define(expect_success_every=0)


def test_a_late_run_says_why_it_waits(paper):
    channel, task = add_channel(), define(every=3600, overlap="queue")
    request_run(task)
    request_run(task)  # A requested run is never late.
    paper.claim()
    planning.plan_due(later(minutes=60.5))
    for minutes, expected in ((64, []), (66, ["late"]), (67, ["late"])):
        Node.objects.update(beat_at=later(minutes=minutes))
        task_checks.LateRuns().note(later(minutes=minutes))
        assert events(channel) == expected
    assert "late: waiting for" in outbox(channel)[0]["summary"]


@pytest.mark.parametrize(("successes", "expected"), [(4, []), (5, ["slow"])])
def test_a_run_much_slower_than_usual_alerts_while_it_runs(paper, successes, expected):
    channel, task, watch = add_channel(), define(), task_checks.SlowRuns()
    for _ in range(successes):
        execute(paper, task, 0, now=later(minutes=10))
    request_run(task)
    paper.claim()
    watch.note(later(minutes=25))
    assert events(channel) == []
    watch.note(later(minutes=35))
    watch.note(later(minutes=36))
    assert events(channel) == expected


@pytest.mark.parametrize(
    ("fields", "expected"), [({}, ["slow"]), ({"timeout": "1d"}, []), ({"every": "1d"}, [])]
)
def test_a_hung_run_without_a_history_alerts_if_it_costs_due_times(paper, fields, expected):
    channel, watch = add_channel(), task_checks.SlowRuns()
    request_run(define(**{"every": "10m", **fields}))
    paper.claim()
    planning.plan_due(later(minutes=11))
    watch.note(later(minutes=59))
    assert events(channel) == []
    watch.note(later(minutes=61))
    watch.note(later(minutes=62))
    assert events(channel) == expected
    assert all("its due times are skipped" in each["summary"] for each in outbox(channel))


def test_a_hung_step_alerts_for_the_task_whose_due_times_it_costs(project):
    channel, task = add_channel(), define(every="10m")
    Crew().start(workflow([step("call", task=task.name)]))
    planning.plan_due(later(minutes=11))
    task_checks.SlowRuns().note(later(minutes=61))
    assert [each["summary"].split()[0] for each in outbox(channel)] == [task.name]


def test_a_group_without_a_node_shows_no_project_the_runs_of_another(project):
    make_project("billing")
    make_project("idle")
    ours, theirs, idle = (add_channel(project=name) for name in ("default", "billing", "idle"))
    run = request_run(define(project="billing"))
    repair.note_missing_nodes(run.due_at)
    assert events(theirs) == []
    repair.note_missing_nodes(later(minutes=1))
    assert [(m["event"], m["run"]) for m in outbox(theirs)] == [("no_node", run.pk)]
    assert [(m["event"], m["runs"]) for m in outbox(ours)] == [("no_node", [])]

    back = later(minutes=2)
    PaperNode(now=back)
    repair.note_missing_nodes(back)
    assert (events(ours), events(idle)) == (["no_node", "recovered"], [])


@pytest.mark.parametrize(
    ("free", "size", "expected"),
    [(1, 20, ["disk_filling"]), (3, 20, []), (50, 1000, []), (4, 1000, ["disk_filling"])],
)
def test_a_disk_is_filling_below_a_tenth_and_five_gib(paper, free, size, expected):
    channel, now = add_channel(), later()
    nodes.beat(paper.session_id, redis_id="", now=now, disk=(free * GIB, size * GIB))
    cluster_checks.note_disks(now)
    assert events(channel) == expected


def test_a_reached_quota_alerts_its_project_once(project):
    make_project("billing", quotas={"tasks": 1})
    ours, theirs = add_channel(), add_channel(project="billing")
    quota_checks.note_reached(later())
    assert events(theirs) == []
    define(project="billing")
    quota_checks.note_reached(later())
    quota_checks.note_reached(later(minutes=1))
    assert (events(ours), events(theirs)) == ([], ["quota_reached"])

    make_project("billing", quotas={"tasks": 2})
    quota_checks.note_reached(later(hours=2))
    assert Alert.objects.get().state == "closed"
