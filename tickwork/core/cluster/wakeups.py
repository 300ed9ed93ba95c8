"""A call wakes one trigger for runs that have become ready. A lost call costs one poll interval.

Each address is a Redis list, on which the triggers that could take such runs wait. Redis gives a
call to the one that has waited longest, and that one passes on what it cannot take.
"""

import secrets
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

import redis
from django.db import transaction

from tickwork.core.cluster.redis_link import impatient_link

THIS_PROCESS = secrets.token_hex(8)

# Calls pile up only while no trigger has room, and a trigger that gains room looks by itself.
_SEND = """
for i, key in ipairs(KEYS) do
  redis.call('LPUSH', key, ARGV[i])
  redis.call('LTRIM', key, 0, 7)
  redis.call('PEXPIRE', key, 500)
end
return #KEYS
"""


class Wakeup(NamedTuple):
    address: str
    runs: int
    refusals: int = 0  # How many triggers had room for these runs, and did not get them.
    sender: str = THIS_PROCESS


_keep: ContextVar[Callable[[Wakeup], bool]] = ContextVar("keep", default=lambda _: False)


def address(target: str, user: str) -> str:
    return f"tickwork:calls:{target}:{user}"


def announce(ready: Iterable[tuple[str, str]]) -> None:
    """Call for runs, each given as the target and the user of its queue entry."""
    calls = [Wakeup(address(*place), runs) for place, runs in Counter(ready).items()]
    if calls:
        # A trigger woken before the commit would find nothing, and sleep until its next poll.
        transaction.on_commit(lambda: send([call for call in calls if not _keep.get()(call)]))


@contextmanager
def offered_first_to(keep: Callable[[Wakeup], bool]) -> Iterator[None]:
    """Lets a trigger keep its own calls, which then need not go through Redis."""
    earlier = _keep.set(keep)
    try:
        yield
    finally:
        _keep.reset(earlier)


def send(calls: Sequence[Wakeup]) -> None:
    if calls:
        keys = [call.address for call in calls]
        texts = [f"{call.runs} {call.refusals} {THIS_PROCESS}" for call in calls]
        impatient_link().ask(lambda client: client.eval(_SEND, len(keys), *keys, *texts))


def receive(client: redis.Redis, addresses: Sequence[str], seconds: int) -> Wakeup | None:
    """Wait so long for a call. What is not one, such as a later release's, is dropped."""
    match client.brpop(list(addresses), seconds):
        case (str(key), str(text)):
            match text.split():
                case runs, refusals, sender if runs.isdecimal() and refusals.isdecimal():
                    return Wakeup(key, int(runs), int(refusals), sender)
    return None
