import signal

import pytest

from tests.support.waiting import wait_until
from tests.trigger.runner.support import BEATING, pass_time, shorten, temporary_node
from trigger.runner.lease import LeaseTerm
from trigger.runner.protocol import Ended, Kill, Lease, Refused, Shutdown


def start_and_lose_lease(node, command=BEATING, **options):
    """Return the token of a task that ran, and is now frozen for want of a lease."""
    node.attach(lease=1)
    token = node.start(command, **options)

    def renew_until_it_beats():
        node.lease(1)
        return node.beats()

    wait_until(renew_until_it_beats, "the task to execute")
    pass_time(1)
    node.wait_for_stillness()
    return token


def endings(node):
    return [entry.ending for entry in node.journal() if isinstance(entry, Ended)]


def test_a_start_without_a_lease_is_refused_and_may_be_offered_again():
    with temporary_node() as node:
        node.attach(lease=None)
        order = node.order("true")
        node.lease(600, granted=False)
        node.client.send(order)
        wait_until(lambda: node.heard(Refused, order.token), "the refusal")
        node.lease(600)
        node.client.send(order)
        assert node.ended(order.token).exit_code == 0


def test_only_a_granted_lease_thaws(new_node):
    start_and_lose_lease(new_node)
    new_node.lease(600, granted=False)
    assert new_node.stands_still()
    new_node.lease(600)
    new_node.wait_for_beats()


def test_an_attempt_that_is_no_longer_ours_is_killed_without_executing(new_node):
    token = start_and_lose_lease(new_node)
    beats = new_node.beats()
    new_node.client.send(Kill(token=token))
    new_node.lease(600)
    assert new_node.ended(token).ending == "lease_lost"
    assert new_node.beats() == beats


def test_a_stop_does_not_thaw_a_tree_without_a_lease(new_node):
    command = f"trap '' TERM; {BEATING}"
    token = start_and_lose_lease(new_node, command, stop_grace=0.5)
    beats = new_node.beats()
    new_node.want(token, "paused")
    new_node.want(token, "running")
    new_node.want(token, "stopped")
    assert new_node.ended(token).ending == "stopped"
    assert new_node.beats() == beats


def test_a_thaw_leaves_a_paused_task_paused(new_node):
    token = start_and_lose_lease(new_node)
    new_node.want(token, "paused")
    new_node.lease(600)
    new_node.status(token, phase="paused")
    assert new_node.stands_still()


def test_frozen_time_does_not_count_toward_the_timeout():
    with temporary_node() as node:
        node.attach(lease=1)
        token = node.start("sleep 300", timeout=1.5)
        node.status(token)
        pass_time(2)
        assert not node.heard(Ended)
        node.lease(600)
        ended = node.ended(token)
    assert ended.ending == "timeout"
    assert ended.ended_at - ended.started_at > 2.4


def test_when_the_trigger_leaves_frozen_tasks_they_are_killed(new_node):
    start_and_lose_lease(new_node)
    new_node.client.close()
    new_node.wait_for_exit()
    assert endings(new_node) == ["lease_lost"]
    assert not new_node.task_processes()


def test_with_no_trigger_the_end_of_the_lease_kills_all(new_node):
    new_node.attach(lease=1.5)
    new_node.status(new_node.start(BEATING))
    new_node.client.close()
    new_node.wait_for_exit()
    assert endings(new_node) == ["lease_lost"]
    assert not new_node.task_processes()


def test_a_runner_that_never_had_a_lease_exits_with_its_trigger():
    with temporary_node() as node:
        node.attach(lease=None)
        node.client.close()
        node.wait_for_exit()


@pytest.mark.parametrize("by_signal", [False, True])
def test_a_shutdown_kills_reports_and_exits(node, by_signal):
    token = node.start("trap '' TERM; sleep 300")
    node.sleepers(1)
    if by_signal:
        node.runner.send_signal(signal.SIGTERM)
    else:
        node.client.send(Shutdown())
    node.wait_for_exit()
    assert node.ended(token).ending == "stopped"
    assert endings(node) == ["stopped"]


def test_a_shutdown_without_a_lease_says_that_it_was_lost():
    with temporary_node() as node:
        token = start_and_lose_lease(node)
        node.client.send(Shutdown())
        assert node.ended(token).ending == "lease_lost"


def test_tasks_that_stay_frozen_too_long_are_killed(monkeypatch):
    shorten(monkeypatch, "lease", "FROZEN_SECONDS", 2)
    with temporary_node() as node:
        token = start_and_lose_lease(node)
        assert node.ended(token).ending == "lease_lost"
        node.lease(600)
        assert node.run("true").exit_code == 0


@pytest.mark.parametrize(
    ("until", "granted", "now", "expected"),
    [(30, False, 14, 30), (30, False, 15, 15), (30, True, 20, 30), (12, True, 10, 15)],
)
def test_a_renewal_of_a_lease_that_ends_at_15(until, granted, now, expected):
    term = LeaseTerm()
    term.renew(Lease(until=15, granted=True), now=0)
    term.renew(Lease(until=until, granted=granted), now=now)
    assert term.until == expected
