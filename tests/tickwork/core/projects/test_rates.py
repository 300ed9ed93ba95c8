"""The bucket of API requests, in one process and in Redis."""

import threading

import redis

from tests.support.proxy import Proxy
from tests.support.waiting import wait_until
from tickwork.core.cluster.redis_link import ImpatientLink
from tickwork.core.projects import rates


def test_a_bucket_holds_one_second_and_refills_evenly():
    now = [0.0]
    limiter = rates.Limiter(ImpatientLink(None), lambda: now[0])

    def taken(at, project_id=1):
        now[0] = at
        return sum(limiter.take(project_id, 4) for _ in range(10))

    assert [taken(0), taken(0.125), taken(0.5), taken(60)] == [4, 0, 2, 4]
    assert taken(60, project_id=2) == 4


class PatientLink:
    """With no deadline, so that a slow machine cannot pass for an outage."""

    def __init__(self, url):
        self.client = redis.Redis.from_url(url)

    def ask(self, question):
        return question(self.client)


def test_two_limiters_share_the_bucket_in_redis(redis_server):
    link, rate = PatientLink(redis_server.url), 5
    limiters = [rates.Limiter(link), rates.Limiter(link)]

    def clock():
        seconds, microseconds = link.client.time()
        return seconds + microseconds / 1e6

    began = clock()
    taken = sum(limiter.take(1, rate) for limiter in limiters * 20)

    assert rate <= taken <= rate * (1 + clock() - began)
    assert link.client.pttl(rates.KEY.format(1)) != -1  # Which is "never expires".
    wait_until(lambda: limiters[0].take(1, rate), "the bucket to refill")


def test_after_redis_hangs_no_caller_waits_for_it_until_it_is_back(redis_server, monkeypatch):
    callers, execute = [], redis.Redis.execute_command

    def noting(*arguments, **options):
        callers.append(threading.current_thread())
        return execute(*arguments, **options)

    with Proxy(redis_server.url) as proxy:
        limiter = rates.Limiter(ImpatientLink(proxy.url, rest=0.05), steady=lambda: 0)
        monkeypatch.setattr(redis.Redis, "execute_command", noting)
        proxy.black_hole()

        assert [limiter.take(1, 2) for _ in range(4)] == [True, True, False, False]
        wait_until(lambda: limiter.take(1, 2) or len(callers) > 2, "two more tries")
        assert callers.count(threading.current_thread()) == 1

        proxy.heal()
        wait_until(lambda: limiter.take(1, 2), "Redis to be used again")
