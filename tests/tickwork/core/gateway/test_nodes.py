from dataclasses import replace

import pytest
from django.conf import settings

from tests.support.domain import PaperNode, fresh
from tests.tickwork.core.support import (
    START,
    at,
    claimed,
    crash,
    define,
    outcome,
    reason,
    request_run,
    start,
)
from tickwork.common.errors import NotFound
from tickwork.core.cluster import services
from tickwork.core.gateway import assignments, nodes
from tickwork.core.models import Event, Role


def join(node, **changes):
    registration = replace(node.registration, **changes)
    return nodes.join(node.name, registration, settings.TICKWORK_TIMING, at(1))


def beat(node):
    return nodes.beat(node.session_id, redis_id="", now=START)


def test_a_drained_node_finishes_its_work_and_claims_nothing_even_after_a_restart(node):
    task = define()
    attempt = start(node, task)
    run = request_run(task)
    assert nodes.set_drained("node-1", True).status == "draining"
    node.finish(attempt, now=at(1))
    assert claimed(node) == []
    nodes.leave(node.session_id, at(2))
    assert nodes.find("node-1").status == "stopped"
    restarted = PaperNode()
    assert claimed(restarted) == []
    assert nodes.set_drained("node-1", False).status == "alive"
    assert claimed(restarted) == [run]


def test_a_node_that_is_leaving_shows_as_draining(node):
    nodes.begin_leaving(node.session_id)
    assert nodes.find("node-1").status == "draining"


def test_an_unknown_node_is_not_found(node):
    for name in ("NODE-1", "node-1 ", ""):
        with pytest.raises(NotFound):
            nodes.set_drained(name, True)


def test_a_second_trigger_of_one_name_is_refused(node):
    with pytest.raises(nodes.NameInUse, match="--name"):
        PaperNode()
    assert beat(node)


def test_a_trigger_that_finds_its_runner_adopts_the_runs(node):
    attempt = start(node, define())
    session_id = join(node, groups=["db"])
    assert list(assignments.wanted_states(session_id)) == [attempt.token]
    assert nodes.find("node-1").group_names == ["db"]


def test_a_new_runner_in_the_same_folder_crashes_what_the_old_one_had(node):
    attempt = start(node, define())
    join(node, session="new", sent_at=at(1).timestamp())
    assert outcome(attempt.run) == ("crashed", "node_lost")
    assert not beat(node)


def test_a_crash_ends_only_that_nodes_attempts_and_frees_their_limits(node):
    task, other = define(), PaperNode("other")
    attempt, elsewhere = start(node, task), start(other, define("elsewhere"))
    following = request_run(task)
    crash(node)
    assert reason(attempt.run) == "node node-1 stopped sending heartbeats"
    assert fresh(elsewhere).state == "running"
    assert claimed(other) == [following]
    assert Event.objects.get().message.endswith("1 attempt crashed with it")


def test_a_heartbeat_since_the_one_watched_keeps_the_node_from_being_declared_crashed(node):
    watched = nodes.find("node-1").beats
    beat(node)
    assert not nodes.declare_crashed(node.session_id, beats=watched, now=START)
    assert nodes.find("node-1").status == "alive"


def test_a_crashed_node_comes_back_only_in_a_new_session(node):
    crash(node)
    assert not beat(node)
    with pytest.raises(nodes.SessionExpired):
        join(node)
    assert beat(PaperNode())
    assert not beat(node)


def test_a_service_is_live_for_a_lease_after_its_beat_or_until_it_signs_off(project):
    services.beat(Role.MONITOR, "m1", START)
    assert services.live(Role.MONITOR, at(14)).count() == 1
    assert not services.live(Role.MONITOR, at(15))
    assert not services.live(Role.WEB, START)
    services.sign_off(Role.MONITOR, "m1")
    assert not services.live(Role.MONITOR, START)
