import pytest

from tests.support.domain import PaperNode
from tests.support.waiting import wait_until
from tests.tickwork.core.support import START, at, claimed, define, request_run
from tickwork.core.claiming import redis_locks
from tickwork.core.claiming.redis_locks import RedisLocks, lock_key
from tickwork.core.cluster import redis_link


class Clock:
    now = 0.0

    def __call__(self):
        return self.now


@pytest.fixture
def client(redis_server, patience):
    with redis_link.connect(redis_server.url) as client:
        yield client


@pytest.fixture(autouse=True)
def patience(monkeypatch):
    """On a busy machine a slow answer must not pass for an outage, nor a lock run out."""
    monkeypatch.setattr(redis_link, "DEADLINE", 30)
    monkeypatch.setattr(redis_locks, "EXPIRY_MS", 60_000)


def contender(server):
    return RedisLocks(redis_link.RedisLink(server.url, rest=0))


def test_a_lock_is_one_triggers_until_it_is_given_back(redis_server):
    first, second = contender(redis_server), contender(redis_server)
    assert first.take({1, 2}) == {1, 2}
    assert first.take({1}) == {1}
    assert second.take({2, 3}) == {3}
    first.give_back()
    assert second.take({1, 2}) == {1, 2}


def test_a_lock_expires_and_its_old_owner_cannot_remove_the_new_one(
    redis_server, client, monkeypatch
):
    slow, other = contender(redis_server), contender(redis_server)
    with monkeypatch.context() as brief:
        brief.setattr(redis_locks, "EXPIRY_MS", 50)
        slow.take({1})
    wait_until(lambda: other.take({1}), "the lock to expire")
    slow.give_back()
    assert client.pttl(lock_key(1)) > 0
    other.give_back()
    assert not client.exists(lock_key(1))


def test_each_loss_doubles_the_wait_up_to_a_cap_with_jitter():
    loser = RedisLocks(redis_link.RedisLink(None), Clock())
    for ceiling in (0.01, 0.02, 0.04, 0.08, 0.16, 0.32, 0.5, 0.5):
        loser.settle(won=[], lost=range(20))
        waits = set(loser.waits().values())
        assert len(waits) == 20
        assert ceiling / 2 <= min(waits) < max(waits) <= ceiling
    loser.settle(won=[0], lost=[])
    assert 0 not in loser.waits()
    loser.settle(won=[], lost=[0])
    assert loser.waits()[0] <= 0.01


def test_a_trigger_that_loses_a_lock_does_other_work_and_comes_back(redis_server, project):
    serial = define("serial", priority=9)
    limited, free = request_run(serial), request_run(define("free", concurrency=None))
    node, rival, clock = PaperNode(), contender(redis_server), Clock()
    node.redis_locks = RedisLocks(redis_link.shared_link(), clock)
    rival.take({serial.limit_id})

    assert claimed(node, 1) == []
    rival.give_back()
    assert claimed(node, 1) == [free]
    assert claimed(node, 1) == []
    clock.now += redis_locks.FIRST_WAIT
    assert claimed(node, 1) == [limited]


@pytest.mark.parametrize("mishap", ["flushed", "down", "restarted"])
def test_work_goes_on_and_limits_hold_whatever_happens_to_redis(
    redis_server, client, project, mishap
):
    task = define()
    first, second = request_run(task), request_run(task)
    node, other = PaperNode(), PaperNode("other")
    assert contender(redis_server).take({task.limit_id})
    if mishap == "flushed":
        client.flushall()
    else:
        redis_server.kill()
    if mishap == "restarted":
        redis_server.start()

    [attempt] = node.claim(now=START)
    assert (attempt.run, claimed(other)) == (first, [])
    node.finish(attempt, now=at(1))
    assert claimed(other) == [second]


def test_locks_are_kept_again_once_redis_is_back(redis_server):
    first, second = contender(redis_server), contender(redis_server)
    redis_server.kill()
    assert first.take({1}) == second.take({1}) == {1}
    redis_server.start()
    assert (first.take({2}), second.take({2})) == ({2}, set())
