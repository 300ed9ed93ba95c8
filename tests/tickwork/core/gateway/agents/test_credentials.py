"""Join tokens, and the names and credentials that they give."""

from datetime import timedelta
from functools import partial

import pytest

from tests.support.agents import enrol, join_token, new_credential
from tests.support.databases import every_row
from tests.support.domain import PaperNode, define
from tests.tickwork.core.support import together
from tickwork.common.errors import Conflict, Invalid, TickworkError
from tickwork.core.db.clock import database_now
from tickwork.core.gateway import nodes
from tickwork.core.gateway.agents import control, credentials, join_tokens
from tickwork.core.maintenance.retention import housekeeping
from tickwork.core.models import AuditEntry, JoinToken, Node, Project
from tickwork.core.planning import hold
from tickwork.core.submitting import requests

pytestmark = pytest.mark.usefixtures("project")


def name_of(credential):
    found = credentials.authenticate_all([credential])
    return found[credential].name if found else None


def revoke(name):
    return control.revoke(name, by="root", now=database_now())


def test_a_token_gives_its_groups_once_and_only_digests_are_stored():
    token = join_token("edge", "dmz")
    credential = enrol("far", token)

    node = nodes.find("far")
    assert (name_of(credential), node.kind, node.group_names) == ("far", "agent", ["dmz", "edge"])
    assert name_of(token) is None
    with pytest.raises(join_tokens.Refused, match="has been used"):
        enrol("other", token)
    stored = str(every_row())
    assert token not in stored
    assert credential not in stored
    assert AuditEntry.objects.get(action="node.join").after["groups"] == ["dmz", "edge"]


def test_a_token_ends_after_an_hour_unless_it_is_made_for_longer():
    now = database_now()
    short, long = join_token(now=now), join_token(now=now, expires_in="2d", uses=2)

    with pytest.raises(join_tokens.Refused, match="expired at"):
        enrol("a", short, now=now + timedelta(hours=1))
    enrol("a", short, now=now + timedelta(minutes=59))
    enrol("b", long, now=now + timedelta(days=1))
    enrol("c", long, now=now + timedelta(days=1))
    with pytest.raises(join_tokens.Refused, match="has been used"):
        enrol("d", long)
    housekeeping.tidy(now + timedelta(days=8))
    assert JoinToken.objects.get().uses == 2


def test_a_lost_answer_is_asked_for_again_even_once_the_token_is_gone():
    token = join_token()
    credential = enrol("far", token)
    enrol("far", token, credential=credential)
    join_tokens.withdraw(JoinToken.objects.get(used=1).pk)

    assert credentials.enrol(token, "other", credential, database_now()).name == "far"
    assert AuditEntry.objects.filter(action="node.join").count() == 1
    with pytest.raises(join_tokens.Refused, match="withdrawn"):
        enrol("other", token)


@pytest.mark.django_db(transaction=True)
def test_of_machines_that_race_for_a_token_or_a_name_one_wins():
    def joins(name, token, credential=None):
        try:
            return bool(enrol(name, token, credential=credential))
        except TickworkError:
            return False

    token, repeated, credential = join_token(), join_token(), new_credential()

    assert sum(together(*(partial(joins, f"far-{n}", token) for n in range(4)))) == 1
    assert sum(together(*(partial(joins, "same", join_token()) for _ in range(4)))) == 1
    assert all(together(*[partial(joins, "twice", repeated, credential)] * 4))
    assert sum(JoinToken.objects.values_list("used", flat=True)) == Node.objects.count() == 3


def test_no_name_is_taken_from_another_node_and_a_refusal_costs_no_use():
    PaperNode("live")
    nodes.leave(PaperNode("stopped").session_id, database_now())
    enrol("agent")
    enrol("revoked")
    revoke("revoked")
    token = join_token()

    for name in ("live", "stopped", "agent", "revoked"):
        with pytest.raises(Conflict, match=f"made with --name {name}"):
            enrol(name, token)
    with pytest.raises(Invalid, match="name"):
        enrol("../far", token)
    with pytest.raises(Invalid, match="credential"):
        enrol("far", token, credential="twa_guessable")
    assert name_of(enrol("far", token)) == "far"


def test_a_token_for_a_name_replaces_its_agent_or_its_stopped_trigger():
    old, trigger = enrol("far", join_token("old")), PaperNode("web-1")
    for_far, for_web = join_token(name="far"), join_token(name="web-1")

    with pytest.raises(join_tokens.Refused, match="only for --name far"):
        enrol("other", for_far)
    with pytest.raises(Conflict, match="Stop it first"):
        enrol("web-1", for_web)
    nodes.leave(trigger.session_id, database_now())

    assert [name_of(enrol("far", for_far)), name_of(old)] == ["far", None]
    assert name_of(enrol("web-1", for_web)) == "web-1"
    assert {(n.kind, *n.group_names) for n in Node.objects.all()} == {("agent", "edge")}


def test_a_shared_token_gives_no_name_that_work_is_meant_for(project):
    def flow(node):
        steps = [{"name": "a", "command": "true"}, {"name": "b", "command": "true", "node": node}]
        return {"command": None, "steps": [steps[0], steps[1] | {"after": ["a"]}]}

    define(node="db-1")
    define("flow", **flow("db-2"))
    requests.submit(project, flow("db-3"), by="ana", now=database_now())
    PaperNode().open_parents()
    for work in (flow("db-4"), {"command": "true", "node": "db-5"}):
        requests.submit(project, work, by="ana", now=database_now())
    token = join_token(uses=None)

    for name in ("db-1", "db-2", "db-3", "db-4", "db-5"):
        with pytest.raises(Conflict, match=f"join-token --group edge --name {name}"):
            enrol(name, token)
    enrol("db", token)
    enrol("db-1", join_token(name="db-1"))
    enrol("db-2", join_token())


def test_work_that_its_groups_would_not_get_keeps_no_name_from_an_agent():
    define(node="far")
    Project.objects.update(groups=["db"])

    assert name_of(enrol("far", join_token(uses=None))) == "far"


def test_a_revoked_machine_gets_back_neither_by_its_credential_nor_by_its_token():
    shared = join_token(uses=None)
    stolen, other = enrol("far", shared), enrol("near", shared)
    revoke("far")
    revoke("far")

    assert [name_of(stolen), name_of(other)] == [None, "near"]
    assert "was revoked" in str(credentials.refusal(stolen))
    with pytest.raises(join_tokens.Refused):
        enrol("far-again", shared)
    with pytest.raises(credentials.Unknown):
        enrol("far", join_token(name="far"), credential=stolen)
    assert AuditEntry.objects.filter(action="node.revoke").count() == 1
    assert name_of(enrol("far", join_token(name="far"))) == "far"


def test_a_removed_node_leaves_nothing_to_the_next_holder_of_its_name():
    old = enrol("far")
    nodes.move("far", ["billing"], by="root")
    nodes.set_drained("far", True)
    control.remove("far", by="root", now=database_now())

    assert (name_of(old), Node.objects.listed().count()) == (None, 0)
    enrol("far")
    node = Node.objects.listed().get()
    assert (node.group_names, node.drained, node.moved) == (["edge"], False, False)


def test_only_ephemeral_nodes_that_have_been_gone_an_hour_are_removed():
    now, token = database_now(), join_token(uses=None, ephemeral=True)
    enrol("permanent", now=now)
    for name in ("gone", "silent"):
        enrol(name, token, now=now)
    enrol("recent", token, now=now + timedelta(minutes=30))
    Node.objects.filter(name="silent").update(state="alive")

    hold.hold(by="restore")
    housekeeping.tidy(now + timedelta(minutes=61))
    assert Node.objects.listed().count() == 4
    hold.release(by="root")
    housekeeping.tidy(now + timedelta(minutes=61))

    assert {node.name for node in Node.objects.listed()} == {"permanent", "silent", "recent"}
    assert name_of(enrol("gone", token)) == "gone"
