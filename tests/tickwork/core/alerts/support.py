from datetime import timedelta

from tests.support.domain import request_run
from tickwork.core.alerts import channels
from tickwork.core.alerts.outbox import UNSENT
from tickwork.core.db.clock import database_now
from tickwork.core.delivery import messages, sending
from tickwork.core.models import Delivery, DeliveryState, Project

NOWHERE = "https://receiver.invalid/hook"  # For tests that look at the outbox, and send nothing.


def add_channel(name="ops", *, project="default", url=NOWHERE, **fields):
    data = {"url": url, **fields}
    return channels.save(Project.named(project), name, data, by="ana", now=database_now()).channel


def outbox(channel):
    """What the channel has been or will be sent."""
    rows = Delivery.objects.filter(channel=channel).exclude(state__in=UNSENT).order_by("pk")
    return [messages.document(delivery) for delivery in rows]


def events(channel):
    return [message["event"] for message in outbox(channel)]


def execute(paper, task, exit_code, **result):
    run = request_run(task)
    (attempt,) = paper.claim()
    paper.finish(attempt, exit_code=exit_code, **result)
    return run


def later(**delta):
    return database_now() + timedelta(**delta)


def serve(channel, **delta):
    sending.serve(channel.pk, lambda: later(**delta))


def undelivered():
    """How many messages wait in the outbox, of every project."""
    # The join leaves out a message that was written just as its channel was deleted.
    return Delivery.objects.filter(state=DeliveryState.PENDING, channel__name__gt="").count()
