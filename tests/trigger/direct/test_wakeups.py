"""Ready runs wake one trigger, which passes on what it cannot take."""

import threading
from datetime import UTC, datetime

import pytest
from django.db import transaction

from tests.support.domain import define, request_run
from tests.support.waiting import wait_until
from tickwork.core.cluster import redis_link, wakeups
from tickwork.core.cluster.wakeups import Wakeup
from tickwork.core.gateway.wakeup_listener import MAX_REFUSALS, WakeupListener, pass_on
from tickwork.core.planning import planning_lock
from tickwork.core.planning.planning_lock import PlanningLock

ADDRESS = wakeups.address("group:default", "")


@pytest.fixture
def client(redis_server, monkeypatch):
    monkeypatch.setattr(redis_link, "DEADLINE", 30)
    with redis_link.connect(redis_server.url) as client:
        yield client


@pytest.fixture
def sent(monkeypatch):
    found = []
    monkeypatch.setattr(wakeups, "send", found.extend)
    return found


def listener(url=None):
    made = WakeupListener(url, wake=lambda: None)
    made.set_targets(["group:default"], [""])
    return made


def test_a_wakeup_names_its_target_and_waits_for_the_commit(project, sent):
    task = define(group="db", concurrency=None)
    with transaction.atomic():
        request_run(task)
        assert not sent
    assert sent == [Wakeup(wakeups.address("group:db", ""), 1)]


def test_a_run_behind_a_full_limit_wakes_nobody(project, sent):
    task = define(concurrency=1)
    request_run(task)
    request_run(task)
    assert sent == [Wakeup(ADDRESS, 1)]


def test_a_trigger_keeps_its_own_wakeups_and_sends_those_for_others(project, sent):
    own = listener()
    with wakeups.offered_first_to(own.keep):
        request_run(define("here"))
        request_run(define("there", group="db"))
    assert own.take() == [Wakeup(ADDRESS, 1)]
    assert sent == [Wakeup(wakeups.address("group:db", ""), 1)]


def test_a_wakeup_reaches_one_of_the_triggers_that_want_one(client, redis_server):
    full, *idle = listeners = [listener(redis_server.url) for _ in range(4)]
    for each in listeners:
        each.want_wakeups(each is not full)
        threading.Thread(target=each.listen, daemon=True).start()
    wait_until(lambda: client.info("clients")["blocked_clients"] == len(idle), "all to listen")
    client.lpush(ADDRESS, "no wakeup", "1 0 another")
    wait_until(lambda: any(each.is_woken for each in idle), "the wake-up")
    assert [wakeup for each in listeners for wakeup in each.take()] == [
        Wakeup(ADDRESS, 1, 0, "another")
    ]


def test_a_wakeup_crosses_redis_whole(client):
    received = []

    def exchange():
        wakeups.send([Wakeup(ADDRESS, 7, 2)])
        received.append(wakeups.receive(client, [ADDRESS], 1))
        return received[-1]

    wait_until(exchange, "a wake-up to arrive before it expires")
    assert received[-1] == Wakeup(ADDRESS, 7, 2)


@pytest.mark.parametrize(
    ("runs", "refusals", "claimed", "had_room", "onward"),
    [
        (1, 0, 1, False, []),
        (3, 0, 5, True, []),
        (1, 0, 0, False, [(1, 0)]),
        (20, 0, 16, False, [(4, 0)]),
        (101, 0, 16, False, [(43, 0), (42, 0)]),
        (101, 0, 16, True, [(85, 1)]),
        (1, MAX_REFUSALS - 1, 0, True, []),
    ],
)
def test_what_is_left_is_passed_on(sent, runs, refusals, claimed, had_room, onward):
    pass_on([Wakeup(ADDRESS, runs, refusals)], claimed=claimed, had_room=had_room)
    assert [(wakeup.runs, wakeup.refusals) for wakeup in sent] == onward


def test_one_trigger_plans_a_due_time_and_any_may_once_it_is_late(client, monkeypatch):
    monkeypatch.setattr(planning_lock, "HEAD_START", planning_lock.HEAD_START * 1000)
    moment = datetime(2030, 1, 1, tzinfo=UTC)
    first, second = PlanningLock(), PlanningLock()
    assert [lock.take(moment, moment) for lock in (first, second, first)] == [True, False, True]
    assert second.take(moment, moment + planning_lock.HEAD_START)
