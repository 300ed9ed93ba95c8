"""A wake-up tells one trigger of runs that have become ready. A lost one costs a poll interval.

Each address is a Redis list, on which the triggers that could take such runs wait. Redis gives a
wake-up to the one that has waited longest, and that one passes on what it cannot take.

Web nodes on which agents wait get a copy of each, among the notifications. They take nothing from
the lists, where they would keep wake-ups from triggers for agents that have since gone elsewhere.
"""

import re
import secrets
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import filterfalse
from typing import NamedTuple

import redis
from django.db import transaction

from tickwork.core.cluster.notifications import CHANNEL
from tickwork.core.cluster.redis_link import impatient_link

THIS_PROCESS = secrets.token_hex(8)

_COPIES_KEY = "tickwork:copy-calls"
_COPY = re.compile(r"([0-9]+) [0-9]+ \S+ tickwork:calls:([a-z]+:[^:]*):(.*)")

# Wake-ups pile up only while no trigger has room, and a trigger that gains room looks by itself.
_SEND = f"""
local wants_copies = redis.call('GET', KEYS[1])
for i = 2, #KEYS do
  redis.call('LPUSH', KEYS[i], ARGV[i - 1])
  redis.call('LTRIM', KEYS[i], 0, 7)
  redis.call('PEXPIRE', KEYS[i], 500)
  if wants_copies then redis.call('PUBLISH', '{CHANNEL}', ARGV[i - 1] .. ' ' .. KEYS[i]) end
end
return #KEYS
"""


class Wakeup(NamedTuple):
    address: str
    runs: int
    refusals: int = 0  # How many triggers had room for these runs, and did not get them.
    sender: str = THIS_PROCESS


_keep: ContextVar[Callable[[Wakeup], bool]] = ContextVar("keep", default=lambda _: False)
_keep_at_once: ContextVar[Callable[[Wakeup], bool]] = ContextVar("at once", default=lambda _: False)


def address(target: str, user: str) -> str:
    return f"tickwork:calls:{target}:{user}"


def announce(ready: Iterable[tuple[str, str]]) -> None:
    """Send wake-ups for runs, each given as the target and the user of its queue entry."""
    wakeups = [Wakeup(address(*place), runs) for place, runs in Counter(ready).items()]
    if others := list(filterfalse(_keep_at_once.get(), wakeups)):
        # A trigger woken before the commit would find nothing, and sleep until its next poll.
        transaction.on_commit(lambda: send(list(filterfalse(_keep.get(), others))))


@contextmanager
def keeping(is_ours: Callable[[Wakeup], bool]) -> Iterator[list[Wakeup]]:
    """For a transaction that may claim those runs itself. Only the other wake-ups are sent."""
    kept: list[Wakeup] = []

    def keep(wakeup: Wakeup) -> bool:
        if is_kept := is_ours(wakeup):
            kept.append(wakeup)
        return is_kept

    earlier = _keep_at_once.set(keep)
    try:
        yield kept
    finally:
        _keep_at_once.reset(earlier)


@contextmanager
def offered_first_to(keep: Callable[[Wakeup], bool]) -> Iterator[None]:
    """Lets a trigger keep its own wake-ups, which then need not go through Redis."""
    earlier = _keep.set(keep)
    try:
        yield
    finally:
        _keep.reset(earlier)


def send(wakeups: Sequence[Wakeup]) -> None:
    if wakeups:
        keys = [_COPIES_KEY, *(wakeup.address for wakeup in wakeups)]
        texts = [f"{wakeup.runs} {wakeup.refusals} {THIS_PROCESS}" for wakeup in wakeups]
        impatient_link().ask(lambda client: client.eval(_SEND, len(keys), *keys, *texts))


def receive(client: redis.Redis, addresses: Sequence[str], seconds: int) -> Wakeup | None:
    """Wait up to `seconds` for a wake-up. Drop any that is unreadable, as a later release's."""
    match client.brpop(list(addresses), seconds):
        case (str(key), str(text)):
            match text.split():
                case runs, refusals, sender if runs.isdecimal() and refusals.isdecimal():
                    return Wakeup(key, int(runs), int(refusals), sender)
    return None


def ask_for_copies() -> None:
    """For the next few seconds."""
    impatient_link().ask(lambda client: client.set(_COPIES_KEY, 1, ex=5))


def read_copy(message: str) -> tuple[tuple[str, str], int] | None:
    """The target and user, and the number of runs; None for any other message."""
    found = _COPY.fullmatch(message)
    return ((found[2], found[3]), int(found[1])) if found else None
