"""Redis clients. Redis only speeds things up, so no caller waits long or fails without it."""

import functools
import logging
import threading
import time
from collections.abc import Callable
from typing import TypeVar

import redis
from django.conf import settings
from redis.backoff import NoBackoff
from redis.retry import Retry

T = TypeVar("T")
logger = logging.getLogger(__name__)

DEADLINE = 0.5
REST_AFTER_FAILURE = 2.0
_PROBE_KEY = "tickwork:probe"


def connect(url: str, longest_wait: float = 0) -> redis.Redis:
    """`longest_wait` is for a client whose commands ask the server to wait."""
    return redis.Redis.from_url(
        url,
        decode_responses=True,
        socket_timeout=DEADLINE + longest_wait,
        socket_connect_timeout=DEADLINE,
        # One more try replaces a connection that a restart closed. A hung server gets none.
        retry=Retry(NoBackoff(), 1, supported_errors=(redis.ConnectionError,)),
    )


def probe(client: redis.Redis) -> bool:
    """Raise unless this is a primary. One that a failover has demoted still answers PING."""
    client.delete(_PROBE_KEY)
    return True


class RedisLink:
    def __init__(self, url: str | None, rest: float = REST_AFTER_FAILURE) -> None:
        self._client = connect(url) if url else None
        self._rest = rest
        self._resting_until: float | None = None

    def ask(self, question: Callable[[redis.Redis], T]) -> T | None:
        """The answer; None if there is no Redis, or it fails, or it failed a moment ago."""
        if self._client is None or time.monotonic() < (self._resting_until or 0):
            return None
        try:
            answer = question(self._client)
        except (redis.RedisError, OSError) as error:
            # After a failover the old primary stays up, and answers READONLY. Only a new
            # connection finds the new one.
            self._client.connection_pool.disconnect(inuse_connections=False)
            if self._resting_until is None:
                logger.warning("Going on without Redis: %s", error)
            self._resting_until = time.monotonic() + self._rest
            return None
        if self._resting_until is not None:
            logger.info("Redis answers again")
            self._resting_until = None
        return answer


class ImpatientLink:
    """For callers that must not be slowed: after a failure, only a background thread retries."""

    def __init__(self, url: str | None, rest: float = REST_AFTER_FAILURE) -> None:
        self._link = RedisLink(url, rest=0)
        self._has_redis, self._rest = bool(url), rest
        self._failed_at: float | None = None
        self._is_trying = threading.Lock()

    def ask(self, question: Callable[[redis.Redis], T]) -> T | None:
        """The answer; None if there is no Redis, or it has failed and is not yet back."""
        if (failed_at := self._failed_at) is None:
            answer = self._link.ask(question)
            if answer is None and self._has_redis:
                self._failed_at = time.monotonic()
            return answer
        if time.monotonic() >= failed_at + self._rest and self._is_trying.acquire(blocking=False):
            threading.Thread(target=self._try_again, daemon=True).start()
        return None

    def _try_again(self) -> None:
        self._failed_at = None if self._link.ask(probe) else time.monotonic()
        self._is_trying.release()


def shared_link() -> RedisLink:
    return _link_to(settings.TICKWORK_REDIS_URL)


@functools.cache
def _link_to(url: str | None) -> RedisLink:
    return RedisLink(url)


def impatient_link() -> ImpatientLink:
    return _impatient_link_to(settings.TICKWORK_REDIS_URL)


_impatient_link_to = functools.cache(ImpatientLink)
