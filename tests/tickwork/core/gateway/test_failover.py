"""Which of a killed trigger's attempts may be given up early, and when no longer."""

from dataclasses import replace
from datetime import timedelta

import pytest
from django.conf import settings

from tests.support.domain import PaperNode, define, fresh, request_run
from tickwork.common import capabilities
from tickwork.core.db.clock import database_now
from tickwork.core.gateway import failover, nodes
from tickwork.core.models import Definition, Node, Run, Wanted
from tickwork.core.planning import hold
from tickwork.core.runs import control


@pytest.fixture
def paper(project):
    return PaperNode()


@pytest.fixture
def dead(paper):
    return failover.DeadTrigger(paper.name, paper.registration.site, paper.registration.pid)


def attempt_on(paper, **fields):
    request_run(define(**{"retries": 1, "retry_delay": 0, **fields}))
    [attempt] = paper.claim()
    return attempt


def find(dead):
    return failover.find(dead, died_at=database_now() - timedelta(seconds=30))


def test_an_attempt_that_is_given_up_is_retried_by_the_other_node(paper, dead):
    attempt, other = attempt_on(paper), PaperNode("node-2")
    found = find(dead)

    assert failover.give_up(dead, found, found.movable, database_now())

    assert (fresh(attempt).state, fresh(attempt).cause) == ("crashed", "node_lost")
    assert [retry.run_id for retry in other.claim()] == [attempt.run_id]
    assert not find(dead).has_retries


@pytest.mark.parametrize("fields", [{"retries": 0}, {"node": "node-1"}])
def test_a_run_that_would_not_start_elsewhere_keeps_the_whole_lease(paper, dead, fields):
    attempt_on(paper, **fields)
    PaperNode("node-2")

    assert not find(dead).movable


@pytest.mark.parametrize("wanted", [Wanted.PAUSED, Wanted.STOPPED])
def test_nor_is_a_run_moved_that_is_paused_or_being_stopped(paper, dead, wanted):
    attempt_on(paper)
    PaperNode("node-2")
    Run.objects.update(wanted=wanted)

    assert not find(dead).movable


@pytest.mark.parametrize("case", ["another group", "drained", "mismatched", "silent since"])
def test_a_node_that_would_not_take_the_retry_does_not_count(paper, dead, case):
    attempt_on(paper)
    PaperNode("node-2", groups=["db" if case == "another group" else "default"])
    changes = {
        "drained": {"drained": True},
        "mismatched": {"mismatch": "It is too old."},
        "silent since": {"beat_at": database_now() - timedelta(seconds=31)},
    }
    Node.objects.filter(name="node-2").update(**changes.get(case, {"drained": False}))

    assert (find(dead).has_retries, find(dead).movable) == (True, [])


@pytest.mark.parametrize(
    ("needs", "offer"),
    [
        ({"image": "debian"}, {"capabilities": ""}),
        ({"user": "backup"}, {"allowed_users": []}),
        ({"cpus": 4}, {"cpus": 2}),
        ({}, {"isolates_tasks": False}),  # It takes only a superuser's work.
    ],
)
def test_nor_does_a_node_that_lacks_what_the_run_needs(project, needs, offer):
    able = {"users": ["backup"], "capabilities": [capabilities.CONTAINERS]}
    paper, _ = PaperNode(**able), PaperNode("node-2", **able)
    dead = failover.DeadTrigger(paper.name, paper.registration.site, paper.registration.pid)
    attempt = attempt_on(paper, **needs)
    Definition.objects.update(by_superuser=False)
    assert find(dead).movable == [attempt.token]

    Node.objects.filter(name="node-2").update(**offer)

    assert not find(dead).movable


def test_nothing_is_moved_during_a_hold(paper, dead):
    attempt_on(paper)
    PaperNode("node-2")
    hold.hold(by="ada")

    assert (find(dead).has_retries, find(dead).movable) == (True, [])


def test_a_step_that_goes_on_in_a_paused_workflow_is_not_moved(paper, dead):
    step = {"name": "a", "command": "true", "retries": 1, "pause_mode": "never"}
    workflow = request_run(define(command=None, steps=[step]))
    paper.open_parents()
    [attempt] = paper.claim()
    PaperNode("node-2")
    assert find(dead).movable == [attempt.token]

    control.pause(workflow.pk, by="ada")

    assert not find(dead).movable


@pytest.mark.parametrize("other", [{"site": "elsewhere"}, {"pid": 2}])
def test_the_attempts_of_another_trigger_of_that_name_are_left_alone(paper, dead, other):
    attempt_on(paper)
    PaperNode("node-2")

    assert not find(replace(dead, **other)).movable


def test_nothing_is_given_up_once_a_trigger_has_joined(paper, dead):
    attempt = attempt_on(paper)
    PaperNode("node-2")
    found = find(dead)

    nodes.join(paper.name, paper.registration, settings.TICKWORK_TIMING, database_now())

    assert not failover.give_up(dead, found, found.movable, database_now())
    assert fresh(attempt).state == "running"
