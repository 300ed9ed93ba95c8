"""Redis locks that decide which trigger tries a limit.

They keep contenders off MySQL's row locks. The row lock and its count still decide what starts,
so without Redis every trigger is given every lock that it asks for.
"""

import random
import secrets
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass

import redis

from tickwork.core.cluster.redis_link import RedisLink

EXPIRY_MS = 2000
FIRST_WAIT = 0.01
LONGEST_WAIT = 0.5

_TAKE = """
local won = {}
for i, key in ipairs(KEYS) do
  won[i] = redis.call('SET', key, ARGV[1], 'NX', 'PX', ARGV[2]) and 1 or 0
end
return won
"""
_GIVE_BACK = """
for _, key in ipairs(KEYS) do
  if redis.call('GET', key) == ARGV[1] then redis.call('DEL', key) end
end
"""


def lock_key(limit_id: int) -> str:
    return f"tickwork:limit:{limit_id}"


@dataclass(frozen=True)
class _BackOff:
    losses: int
    until: float


class RedisLocks:
    def __init__(self, link: RedisLink, clock: Callable[[], float] = time.monotonic) -> None:
        self._link = link
        self._clock = clock
        self._owner = secrets.token_hex(16)
        self._held: set[int] = set()
        self._back_offs: dict[int, _BackOff] = {}
        # For `/metrics`.
        self.losses = 0
        self.seconds_lost = 0.0

    def take(self, limit_ids: Collection[int]) -> set[int]:
        """Lock these limits in one round trip; return those that were won."""
        wanted = [limit for limit in limit_ids if limit not in self._held]
        answers = self._run(_TAKE, wanted) or [1] * len(wanted)
        self._held.update(limit for limit, won in zip(wanted, answers, strict=True) if won)
        return self._held.intersection(limit_ids)

    def give_back(self) -> None:
        self._run(_GIVE_BACK, list(self._held))
        self._held.clear()

    def settle(self, *, won: Collection[int], lost: Collection[int]) -> None:
        """Leave each lost limit alone for a random time, which doubles with every loss."""
        for limit in won:
            self._back_offs.pop(limit, None)
        for limit in lost:
            losses = self._back_offs[limit].losses if limit in self._back_offs else 0
            ceiling = min(FIRST_WAIT * 2 ** min(losses, 16), LONGEST_WAIT)
            wait = random.uniform(ceiling / 2, ceiling)
            self._back_offs[limit] = _BackOff(losses + 1, self._clock() + wait)
            self.losses += 1
            self.seconds_lost += wait

    def waits(self) -> dict[int, float]:
        """The limits to leave alone now, and for how many more seconds."""
        now = self._clock()
        self._back_offs = {
            limit: back_off
            for limit, back_off in self._back_offs.items()
            if back_off.until > now - LONGEST_WAIT
        }
        return {limit: b.until - now for limit, b in self._back_offs.items() if b.until > now}

    def _run(self, script: str, limit_ids: list[int]) -> list[int] | None:
        def call(client: redis.Redis) -> list[int] | None:
            keys = [lock_key(limit) for limit in limit_ids]
            answer = client.eval(script, len(keys), *keys, self._owner, EXPIRY_MS)
            return answer if isinstance(answer, list) else None

        return self._link.ask(call) if limit_ids else None
