"""Wake-up hints for all triggers, over Redis pub/sub. Ready runs make `calls`, which wake one.

A lost hint costs one poll interval, and nothing else.
"""

import enum

import redis
from django.db import transaction

from tickwork.core.cluster.redis_link import impatient_link, probe

CHANNEL = "tickwork:hints"


class Notification(enum.StrEnum):
    WORK = "work"  # A lock or a quota may now let in runs that were ready already.
    DUE = "due"  # A run is delayed, perhaps until before the next due time.
    CHANGE = "change"  # A task, a wanted state, a drain or the hold has changed.


def wake_triggers(hint: Notification) -> None:
    # A trigger woken before the commit would find nothing, and sleep until its next poll.
    transaction.on_commit(lambda: impatient_link().ask(lambda client: _publish(client, hint)))


def _publish(client: redis.Redis, hint: Notification) -> object:
    with client.pipeline(transaction=False) as together:
        probe(together)  # A demoted primary would take the hint, and no trigger would hear it.
        together.publish(CHANNEL, hint.value)
        return together.execute()
