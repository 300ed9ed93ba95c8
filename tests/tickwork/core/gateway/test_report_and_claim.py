"""A node's results and its next runs share one transaction, but not each other's trouble."""

from contextlib import closing

import pytest
from django.db import connection

from tests.support.domain import PaperNode, define, fresh, request_run
from tests.support.plans import round_trips
from tests.tickwork.core.gateway.test_service import success
from tests.trigger.node.support import gateway_of
from tickwork.core.claiming import claims
from tickwork.core.cluster import wakeups
from tickwork.core.models import Run
from tickwork.core.sql import definition_cache
from tickwork.protocol import Result, Sync


@pytest.fixture
def sync(node):
    gateway = gateway_of(node.name)
    return lambda **fields: gateway.sync(Sync(node.session_id.incarnation, **fields))


@pytest.fixture
def sent_wakeups(monkeypatch):
    sent = []
    monkeypatch.setattr(wakeups, "send", sent.extend)
    return sent


def first_of_two(sync):
    """A serial task's first run executes. Return its token, and the run that waits."""
    task = define()
    _, second = request_run(task), request_run(task)
    [assignment] = sync(room=8).assignments
    return assignment.token, second


def first_step(sync, **second):
    steps = [{"name": "a", "command": "true"}, {"name": "b", "command": "true", "after": ["a"]}]
    request_run(define(command=None, steps=[steps[0], steps[1] | second]))
    sync(opens=True)
    return sync(room=8).assignments[0].token


@pytest.mark.mysql
@pytest.mark.parametrize(("is_a_hop", "most"), [(False, 12), (True, 13)])
def test_the_next_run_takes_one_commit_and_few_round_trips(sync, monkeypatch, is_a_hop, most):
    monkeypatch.setattr(definition_cache, "_kept", {})
    token = first_step(sync) if is_a_hop else first_of_two(sync)[0]

    with round_trips() as sent:
        assert len(sync(results=[success(token)], room=8).assignments) == 1

    assert sent.count(b"COMMIT") == 1
    of_the_clock_and_profile = [sql for sql in sent if b"UTC_TIMESTAMP" in sql or b"n.slots" in sql]
    assert len(sent) - len(of_the_clock_and_profile) <= most


def test_nobody_is_woken_for_a_step_that_the_same_call_has_claimed(sync, sent_wakeups):
    token = first_step(sync)
    sent_wakeups.clear()

    [step] = sync(results=[success(token)], room=8).assignments

    assert (step.env["TICKWORK_STEP"], sent_wakeups) == ("b", [])


def test_a_step_for_another_group_wakes_that_group(sync, sent_wakeups):
    PaperNode("other", groups=["other"])
    token = first_step(sync, group="other")
    sent_wakeups.clear()

    assert sync(results=[success(token)], room=8).assignments == []
    assert [each.address for each in sent_wakeups] == [wakeups.address("group:other", "")]


def test_a_node_that_may_take_no_more_passes_on_what_its_result_let_in(sync, sent_wakeups):
    token, _ = first_of_two(sync)
    sync(held=[token], is_leaving=True)
    sent_wakeups.clear()

    assert sync(results=[success(token)], room=8).assignments == []
    assert [each.address for each in sent_wakeups] == [wakeups.address("group:default", "")]


def test_a_result_is_stored_though_the_claim_fails(sync, monkeypatch):
    token, second = first_of_two(sync)
    monkeypatch.setattr(claims.pins, "choose_scripts", lambda _: 1 / 0)

    with pytest.raises(ZeroDivisionError):
        sync(results=[success(token)], room=8)

    assert list(Run.objects.order_by("pk").values_list("state", flat=True)) == [
        "succeeded",
        "queued",
    ]
    assert not fresh(second).attempt_count


def test_a_result_that_cannot_be_stored_whole_holds_up_no_claim(sync):
    token, second = first_of_two(sync)
    odd = Result(token, "exited", 0, 0, exit_code=0, peak_memory=-1)

    [assignment] = sync(results=[odd], room=8).assignments

    assert assignment.label.run == second.pk


def test_a_run_whose_task_got_a_cap_meanwhile_lets_the_next_in(sync):
    task = define(concurrency=None)
    request_run(task)
    [first] = sync(room=8).assignments
    second = request_run(define(concurrency=1))

    [assignment] = sync(results=[success(first.token)], room=8).assignments

    assert assignment.label.run == second.pk


@pytest.mark.mysql
def test_results_do_not_wait_for_the_row_of_their_node(sync, database_server):
    token, second = first_of_two(sync)
    with closing(database_server._connect()) as other:
        other.select_db(connection.settings_dict["NAME"])
        other.query("BEGIN")
        other.query("UPDATE tickwork_node SET beats = beats + 1")

        reply = sync(results=[success(token)], room=8)

    assert (reply.assignments, reply.claim_in) == ([], 0)
    assert sync(room=8).assignments[0].label.run == second.pk


def test_a_run_that_is_claimed_while_the_node_reconciles_is_assigned_once(sync):
    token, second = first_of_two(sync)

    reply = sync(results=[success(token)], held=["gone"], room=7)

    [assignment] = reply.assignments
    assert assignment.label.run == second.pk
    assert (reply.wanted, reply.revoked) == ({assignment.token: "running"}, ["gone"])
