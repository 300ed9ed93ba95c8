"""What must not become many messages, or a false one."""

from tests.support.domain import PaperNode, define, request_run
from tests.support.teams import api_as
from tests.tickwork.core.alerts.support import add_channel, events, later, outbox
from tickwork.core.alerts import follow_ups
from tickwork.core.gateway import nodes
from tickwork.core.models import Delivery, Event, Node, Silence
from tickwork.core.monitoring import cluster_checks, task_checks
from tickwork.core.planning import hold, planning


def test_a_crowd_that_is_found_at_every_check_is_told_once(project):
    channel = add_channel()
    for number in range(12):
        define(f"job-{number}", expect_success_every="1h")

    for seconds in (0, 2, 4):
        task_checks.LackOfSuccess().note(later(minutes=61, seconds=seconds))

    assert [len(message["runs"]) for message in outbox(channel)] == [12]
    listed = api_as(project, "viewer").get("/projects/default/alerts")["items"]
    assert sorted(alert["deliveries"][0]["state"] for alert in listed) == ["pending"] + 11 * [
        "shared"
    ]


def test_a_crowd_that_a_silence_held_back_shares_one_message(project):
    channel = add_channel()
    Silence.objects.create(project=project, created_at=later(), until=later(minutes=20))
    for number in range(12):
        define(f"job-{number}", every=60, misfire="skip")
    planning.plan_due(later(minutes=10))
    assert events(channel) == []

    for minutes in (21, 22):
        follow_ups.release_silenced(later(minutes=minutes))

    assert [len(message["runs"]) for message in outbox(channel)] == [12]


def test_a_full_disk_does_not_recover_by_its_nodes_crash(project):
    paper, channel = PaperNode(), add_channel()
    nodes.beat(paper.session_id, redis_id="", now=later(), disk=(1, 10**10))
    cluster_checks.note_disks(later())
    nodes.declare_crashed(paper.session_id, beats=Node.objects.get().beats, now=later())

    cluster_checks.note_disks(later(minutes=11))

    assert events(channel) == ["disk_filling", "node_crashed"]
    assert Delivery.objects.values("subject").distinct().count() == 2


def test_a_run_is_not_late_by_the_time_of_a_hold(project):
    PaperNode()
    channel = add_channel()
    define(every=3600)
    hold.hold(by="ana")
    planning.plan_due(later(minutes=60.5))
    hold.release(by="ana")
    Event.objects.update(created_at=later(minutes=70))

    for minutes, told in ((70, []), (76, ["late"])):
        Node.objects.update(beat_at=later(minutes=minutes))
        task_checks.LateRuns().note(later(minutes=minutes))
        assert events(channel) == told


def test_an_older_run_that_ends_last_counts_as_the_last_success(project):
    paper, channel = PaperNode(), add_channel()
    task = define(expect_success_every="1h", concurrency=2)
    request_run(task)
    request_run(task)
    older, newer = paper.claim()
    paper.finish(newer)
    task_checks.LackOfSuccess().note(later(minutes=61))

    paper.finish(older, now=later(minutes=62))
    task_checks.LackOfSuccess().note(later(minutes=63))

    assert events(channel) == ["no_success", "recovered"]
