"""Emptying the outbox. Workers and monitors call the same functions, any number at once.

A message is marked as delivered only after it was, so a sender's death repeats it and loses none.
"""

import logging
import random
from collections.abc import Callable
from datetime import datetime, timedelta

from django.db.models import Exists, Min, OuterRef, Q, QuerySet

from tickwork.core import activity
from tickwork.core.alerts import envelopes, messages
from tickwork.core.alerts.courier import errand
from tickwork.core.alerts.courier.mail import PARTLY_SENT
from tickwork.core.db.database import OUTAGES, retrying, transactional
from tickwork.core.models import Channel, Delivery, DeliveryState, RunState
from tickwork.core.models.alerts import TEST_EVENT
from tickwork.core.models.projects import ELSEWHERE

logger = logging.getLogger(__name__)

TURN = timedelta(seconds=errand.LIFE_SECONDS + 2)
LONGEST_DELAY = 300
GIVE_UP_AFTER = timedelta(days=3)
WAIT_FOR_LOG = timedelta(seconds=3)
MOST_COPIES = 3  # Each try of a mail that some recipients put off reaches the others again.
ERRORS_KEPT = 10
MOST_IN_A_ROW = 20  # Then the thread is free for another channel.


def _due(by: datetime) -> QuerySet[Delivery]:
    pending = Delivery.objects.filter(state=DeliveryState.PENDING)
    earlier = pending.filter(
        channel=OuterRef("channel"), subject=OuterRef("subject"), pk__lt=OuterRef("pk")
    )
    due = pending.filter(~Exists(earlier), next_at__lte=by)
    return due.exclude(channel__project__presence__in=ELSEWHERE)


def _is_free(by: datetime, path: str = "") -> Q:
    return Q(**{f"{path}busy_until": None}) | Q(**{f"{path}busy_until__lte": by})


@retrying
def waiting_channels(since: datetime) -> list[int]:
    """Those that have had a message due, and nobody at work on them, since then or longer."""
    due = _due(since).filter(_is_free(since, "channel__"), channel__name__gt="")
    # Receivers that have been failing go last.
    channels = due.values("channel").annotate(failures=Min("tries")).order_by("failures", "channel")
    return [row["channel"] for row in channels]


def serve(channel_id: int, clock: Callable[[], datetime]) -> None:
    """Send the channel's due messages, one after the other, unless someone else is doing so."""
    for _ in range(MOST_IN_A_ROW):
        if (delivery := _take(channel_id, clock())) is None:
            return
        error = _send(delivery, clock())
        _settle(delivery, error, clock())
        if error:
            return


@transactional
def _take(channel_id: int, now: datetime) -> Delivery | None:
    channel = Channel.objects.filter(_is_free(now), pk=channel_id).select_for_update().first()
    if channel is None:
        return None
    due = _due(now).filter(channel=channel).order_by("tries", "pk")[:MOST_IN_A_ROW]
    if delivery := next((each for each in due if not _awaits_its_log(each, now)), None):
        delivery.channel, delivery.tries = channel, delivery.tries + 1
        delivery.save(update_fields=["tries"])
        channel.busy_until = now + TURN
        channel.save(update_fields=["busy_until"])
    return delivery


def _awaits_its_log(delivery: Delivery, now: datetime) -> bool:
    """A node reports a result ahead of the output, whose last lines say what went wrong."""
    if delivery.tries or now - delivery.created_at >= WAIT_FOR_LOG:
        return False
    attempt = messages.telling_attempt(delivery)
    return bool(attempt and attempt.state == RunState.FAILED and not attempt.log_complete)  # type: ignore[attr-defined]


def _send(delivery: Delivery, now: datetime) -> str:
    """Return the error, if any."""
    try:
        errand.run(envelopes.errand_for(delivery, now))
    except errand.Undelivered as error:
        return str(error)
    except OUTAGES:
        raise
    except Exception:
        logger.exception("Could not make up message %s", delivery.message_id)
        return "The message could not be made up. The sender's log says why."
    return ""


@transactional
def _settle(delivery: Delivery, error: str, now: datetime) -> None:
    channel = delivery.channel
    Channel.objects.filter(pk=channel.pk, busy_until=channel.busy_until).update(busy_until=now)
    row = Delivery.objects.filter(pk=delivery.pk, state=DeliveryState.PENDING)
    if not error:
        row.update(state=DeliveryState.DELIVERED, delivered_at=now)
        activity.note_once_committed("Alert delivered", **_label(delivery))
        return
    is_last = delivery.event == TEST_EVENT or now - delivery.created_at > GIVE_UP_AFTER
    is_last |= error == PARTLY_SENT and delivery.tries >= MOST_COPIES
    row.update(
        state=DeliveryState.FAILED if is_last else DeliveryState.PENDING,
        errors=[*delivery.errors, {"at": now.isoformat(), "error": error}][-ERRORS_KEPT:],
        next_at=now + _delay_after(delivery.tries),
    )
    if delivery.tries == 1 or is_last:
        fate = "is given up" if is_last else "will be tried again"
        news = "A message to the channel %s %s. %s"
        logger.warning(news, channel.name, fate, error, extra=_label(delivery))


def _label(delivery: Delivery) -> dict[str, object]:
    """What names it in the log. Of several runs, it has the first."""
    runs = (case.get("run") for case in delivery.message.get("cases", []))
    return {
        "run": next(runs, None),
        "event": delivery.event,
        "channel": delivery.channel.name,
        "message_id": str(delivery.message_id),
    }


def _delay_after(tries: int) -> timedelta:
    ceiling = min(2 ** min(tries, 16), LONGEST_DELAY)
    return timedelta(seconds=random.uniform(ceiling / 2, ceiling))
