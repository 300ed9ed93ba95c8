"""Emptying the outbox. Workers and monitors call the same functions, any number at once.

A message is marked as delivered only after it was, so a sender's death repeats it and loses none.
"""

import logging
import random
from collections.abc import Callable
from datetime import datetime, timedelta

from django.db.models import Exists, Min, OuterRef, Q, QuerySet

from tickwork.core.alerts import job_output
from tickwork.core.alerts.outbox import SEND_LEASE
from tickwork.core.alerts.sender import send_request
from tickwork.core.alerts.sender.outcome import Outcome, Undelivered
from tickwork.core.db import activity
from tickwork.core.db.database import OUTAGES, retrying, transactional
from tickwork.core.delivery import envelopes, messages
from tickwork.core.models import Alert, AlertEvent, Channel, Delivery, DeliveryState, RunState
from tickwork.core.models.alerts import TEST_EVENT
from tickwork.core.models.projects import ELSEWHERE

logger = logging.getLogger(__name__)

LONGEST_DELAY = 300
GIVE_UP_AFTER = timedelta(days=3)
WAIT_FOR_LOG = timedelta(seconds=3)
WAIT_FOR_OUTPUT = timedelta(minutes=5)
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
    """Those that have had a message due, and no sender serving them, since then or longer."""
    due = _due(since).filter(_is_free(since, "channel__"), channel__name__gt="")
    # Receivers that have been failing go last.
    channels = due.values("channel").annotate(failures=Min("tries")).order_by("failures", "channel")
    return [row["channel"] for row in channels]


def serve(channel_id: int, clock: Callable[[], datetime]) -> None:
    """Send the channel's due messages, one after the other, unless someone else is doing so."""
    for _ in range(MOST_IN_A_ROW):
        if (delivery := _take(channel_id, clock())) is None:
            return
        if _is_needless(delivery):
            _withdraw(delivery, clock())
            continue
        outcome = _send(delivery, clock())
        _settle(delivery, outcome, clock())
        if outcome.error and not outcome.is_permanent:
            return


@transactional
def _take(channel_id: int, now: datetime) -> Delivery | None:
    channel = Channel.objects.filter(_is_free(now), pk=channel_id).select_for_update().first()
    if channel is None:
        return None
    due = _due(now).filter(channel=channel).order_by("tries", "pk")[:MOST_IN_A_ROW]
    if delivery := next((each for each in due if not _waits(each, now)), None):
        delivery.channel, delivery.tries = channel, delivery.tries + 1
        delivery.save(update_fields=["tries"])
        channel.busy_until = now + SEND_LEASE
        channel.save(update_fields=["busy_until"])
    return delivery


def _waits(delivery: Delivery, now: datetime) -> bool:
    if not delivery.has_output:
        return _awaits_its_log(delivery, now)
    age, attempt = now - delivery.created_at, messages.telling_attempt(delivery)
    if attempt is None or attempt.log_complete or age >= WAIT_FOR_OUTPUT:  # type: ignore[attr-defined]
        return False
    # Out of the line meanwhile, or enough of them would hold up the channel.
    Delivery.objects.filter(pk=delivery.pk).update(next_at=now + age / 4)
    return True


def _awaits_its_log(delivery: Delivery, now: datetime) -> bool:
    """A node reports a result ahead of the output, whose last lines say what went wrong."""
    if delivery.tries or now - delivery.created_at >= WAIT_FOR_LOG:
        return False
    attempt = messages.telling_attempt(delivery)
    return bool(attempt and attempt.state == RunState.FAILED and not attempt.log_complete)  # type: ignore[attr-defined]


@retrying
def _is_needless(delivery: Delivery) -> bool:
    """Only the whole log shows whether a run printed anything."""
    attempt = messages.telling_attempt(delivery) if delivery.event == AlertEvent.OUTPUT else None
    return attempt is not None and job_output.is_empty(attempt)


@transactional
def _withdraw(delivery: Delivery, now: datetime) -> None:
    _release_channel(delivery.channel, now)
    Alert.objects.filter(pk=delivery.alert_id).delete()


def _send(delivery: Delivery, now: datetime) -> Outcome:
    try:
        return send_request.attempt(envelopes.request_for(delivery, now))
    except Undelivered as error:
        return Outcome(error=str(error))
    except OUTAGES:
        raise
    except Exception:
        logger.exception("Could not make up message %s", delivery.message_id)
        return Outcome(error="The message could not be made up. The sender's log says why.")


def _release_channel(channel: Channel, at: datetime) -> None:
    Channel.objects.filter(pk=channel.pk, busy_until=channel.busy_until).update(busy_until=at)


@transactional
def _settle(delivery: Delivery, outcome: Outcome, now: datetime) -> None:
    channel, error = delivery.channel, outcome.error
    # A receiver's Retry-After applies to the whole channel, and not only to this message.
    rested_at = now + timedelta(seconds=outcome.retry_after if error else 0)
    _release_channel(channel, now if outcome.is_permanent else rested_at)
    row = Delivery.objects.filter(pk=delivery.pk, state=DeliveryState.PENDING)
    if not error:
        row.update(state=DeliveryState.DELIVERED, delivered_at=now)
        activity.note_once_committed("Alert delivered", **_label(delivery))
        return
    is_last = delivery.event == TEST_EVENT or now - delivery.created_at > GIVE_UP_AFTER
    is_last |= outcome.is_permanent
    row.update(
        state=DeliveryState.FAILED if is_last else DeliveryState.PENDING,
        errors=[*delivery.errors, {"at": now.isoformat(), "error": error}][-ERRORS_KEPT:],
        settled=delivery.settled | outcome.settled,
        next_at=now if is_last else max(rested_at, now + _delay_after(delivery.tries)),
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
