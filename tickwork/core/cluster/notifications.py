"""Notifications for all triggers, over Redis pub/sub. Ready runs use `wakeups`, which wake one.

A lost notification costs one poll interval, and nothing else.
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


def wake_triggers(notification: Notification) -> None:
    # A trigger woken before the commit would find nothing, and sleep until its next poll.
    transaction.on_commit(
        lambda: impatient_link().ask(lambda client: _publish(client, notification))
    )


def _publish(client: redis.Redis, notification: Notification) -> object:
    with client.pipeline(transaction=False) as together:
        probe(together)  # A demoted primary would accept it, and no trigger would receive it.
        together.publish(CHANNEL, notification.value)
        return together.execute()
