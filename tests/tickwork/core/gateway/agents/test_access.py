"""What an agent gets through its gateway, whatever it says of itself."""

from dataclasses import replace

import pytest
from django.conf import settings

from tests.support.agents import enrol, join_token
from tests.support.domain import PaperNode, define, fresh, request_run
from tests.support.teams import make_project
from tickwork.common import release
from tickwork.common.errors import Conflict, Invalid
from tickwork.core.db.clock import database_now
from tickwork.core.gateway import nodes
from tickwork.core.gateway.agents import control
from tickwork.core.gateway.service import NodeGateway
from tickwork.core.models import Alert, Attempt, NodeKind, Run
from tickwork.core.submitting import requests
from tickwork.protocol import AccessEnded, Sync

pytestmark = pytest.mark.usefixtures("project")


def start(name="far", *groups):
    """An agent that claims to be in every group, and to allow every user."""
    enrol(name, join_token(*groups))
    return PaperNode(name, groups=["default", "edge", "db"], users=["root"], kind=NodeKind.AGENT)


def sync(node, **fields):
    request = Sync(node.session_id.incarnation, **{"held": [], "room": 8, "opens": True, **fields})
    return NodeGateway(node.name, settings.TICKWORK_TIMING).sync(request)


def rejoin(node, **changes):
    registration = replace(node.registration, **changes)
    nodes.join(node.name, registration, settings.TICKWORK_TIMING, database_now(), NodeKind.AGENT)
    return nodes.find(node.name)


def test_its_groups_are_its_tokens_until_an_operator_moves_it():
    agent = start()
    request_run(define())

    assert (nodes.find("far").group_names, sync(agent).assignments) == (["edge"], [])
    nodes.move("far", ["default"], by="root")
    assert rejoin(agent, groups=["db"]).group_names == ["default"]
    assert len(sync(agent).assignments) == 1
    assert nodes.reset_groups("far", by="root").group_names == ["edge"]


def test_a_trigger_gets_an_agents_name_only_once_that_is_removed():
    agent = start()
    nodes.leave(agent.session_id, database_now())

    with pytest.raises(Conflict, match="is an agent's"):
        PaperNode("far")
    control.remove("far", by="root", now=database_now())
    with pytest.raises(AccessEnded):
        rejoin(agent)
    PaperNode("far")
    assert (nodes.find("far").kind, nodes.find("far").group_names) == ("trigger", ["default"])


WORK = {
    "group": {"command": "true", "group": "edge"},
    "node": {"command": "true", "node": "far"},
    "step": {"steps": [{"name": "a", "command": "true", "node": "far"}]},
    "broadcast": {"command": "true", "group": "edge", "broadcast": True},
}


def test_a_project_without_its_group_cannot_name_it():
    start()
    shop = make_project("shop")

    for work in WORK.values():
        with pytest.raises(Invalid, match="is not granted"):
            define(project="shop", **{"command": None, **work})
        with pytest.raises(Invalid, match="is not granted"):
            requests.submit(shop, work, by="ana", now=database_now())


def withdraw_the_grant(agent):
    make_project("shop", groups=["default"])
    return agent


def move_the_node(agent):
    nodes.move("far", ["elsewhere"], by="root")
    return agent


def give_the_name_to_another(agent):
    nodes.leave(agent.session_id, database_now())
    enrol("far", join_token("elsewhere", name="far"))
    return PaperNode("far", groups=["edge"], kind=NodeKind.AGENT)


@pytest.mark.parametrize("change", [withdraw_the_grant, move_the_node, give_the_name_to_another])
def test_it_never_hears_of_work_that_was_meant_for_it_before_a_change(change):
    agent, shop = start(), make_project("shop", groups=["edge"])
    for name, work in WORK.items():
        request_run(define(name, project="shop", **{"command": None, "retries": 1, **work}))
        requests.submit(shop, work, by="ana", now=database_now())
    PaperNode("opener", groups=["edge"]).open_parents()

    agent = change(agent)
    replies = [sync(agent) for _ in range(3)]

    assert not any(reply.assignments or reply.wanted or reply.labels for reply in replies)
    claimed = Attempt.objects.filter(node__name="far")
    assert claimed.count() >= 6
    assert all(each.finished_at and "is not granted" in each.reason for each in claimed)
    assert not Run.objects.filter(state="succeeded").exists()


def test_nor_of_an_attempt_whose_claim_was_never_answered():
    agent = start()
    make_project("shop", groups=["edge"])
    run = request_run(define(project="shop", node="far"))
    agent.claim()
    withdraw_the_grant(agent)

    reply = sync(agent)

    assert (reply.assignments, reply.wanted, fresh(run).state) == ([], {}, "failed")


def test_a_revoked_agent_claims_nothing_and_its_runs_wait_for_its_lease_to_end():
    agent, task = start(), define(group="edge", concurrency=None, retries=1)
    run = request_run(task)
    agent.claim()
    request_run(task)

    node = control.revoke("far", by="root", now=database_now())

    assert (agent.claim(), fresh(run).state) == ([], "running")
    with pytest.raises(AccessEnded):
        rejoin(agent)
    with pytest.raises(Conflict, match="lease has yet to end"):
        control.remove("far", by="root", now=database_now())
    nodes.declare_crashed(agent.session_id, beats=node.beats, now=database_now())
    assert (fresh(run).state, fresh(node).state) == ("queued", "stopped")
    assert "node far was revoked" in run.attempts.get().reason
    assert not Alert.objects.exists()


def test_an_upgrade_is_pending_until_it_arrives_or_fails():
    agent = start()
    rejoin(agent, version="1.0.9")
    node = control.request_upgrade("far", by="root")

    assert rejoin(agent, version="1.0.9").upgrade_to == release.version()
    control.fail_upgrade(node.pk, "The disk is full.")
    assert (fresh(node).upgrade_to, fresh(node).upgrade_error) == ("", "The disk is full.")
    control.request_upgrade("far", by="root")
    node = rejoin(agent, version=release.version())
    assert (node.upgrade_to, node.upgrade_error) == ("", "")
    with pytest.raises(Conflict, match="already"):
        control.request_upgrade("far", by="root")
