"""What becomes of a delivery: an event with its record, or a refusal that its task lists."""

import io
import logging
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from http import HTTPStatus

from django.db import IntegrityError

from tickwork.common.digests import digest
from tickwork.common.errors import BeingMoved, Invalid, OverQuota, TooFast, Unstartable
from tickwork.common.names import is_name
from tickwork.core.db.database import retrying, transactional
from tickwork.core.definitions import secrets
from tickwork.core.models import Blob, Task
from tickwork.core.projects import rates
from tickwork.core.runs.accepting import accept
from tickwork.core.runs.events.intake import NewEvent, Receipt
from tickwork.core.sql import events as event_sql
from tickwork.core.store import blobs
from tickwork.core.submitting.webhooks import refusals
from tickwork.core.submitting.webhooks.payloads import Payload
from tickwork.core.submitting.webhooks.senders import Delivery
from tickwork.spec import on, params

logger = logging.getLogger(__name__)

# For each task. Many senders never try again, so a burst gets much room.
RATE, BURST = 20, 600

UNPROVEN = (
    "Sign the request with the webhook's secret, or send that as 'Authorization: Bearer SECRET'. "
    "Check the address too. If the task exists, its list of events says what was wrong."
)


class Refused(Exception):
    """The delivery starts nothing. With the status 200 that is as it should be."""

    def __init__(self, status: HTTPStatus, reason: str) -> None:
        super().__init__(reason)
        self.status = status


def receive(project: str, name: str, delivery: Delivery, now: datetime) -> Receipt:
    """The record is committed when this returns. May raise `Refused`."""
    task = _find(project, name)
    if not (task and (entries := _proven(task, delivery, now))):
        raise Refused(HTTPStatus.UNAUTHORIZED, UNPROVEN)
    try:
        return _admit(task, entries, delivery, now)
    except Refused as refusal:
        # It may have been accepted before the task was edited, or its sender came too fast.
        if earlier := _earlier(task, delivery):
            return earlier
        refusals.note(task, refusal.status, delivery.summary, str(refusal), now, is_proven=True)
        raise


def note_too_large(project: str, name: str, delivery: Delivery, why: str, now: datetime) -> None:
    """For one whose body was not read."""
    if task := _find(project, name):
        refusals.note(task, 413, delivery.origin, why, now, is_proven=False)


@retrying
def _find(project: str, name: str) -> Task | None:
    task = event_sql.task_by_name(project, name) if is_name(project) and is_name(name) else None
    return task if task and not task.project.is_hidden and on.secret_names(task.spec.on) else None


def _proven(task: Task, delivery: Delivery, now: datetime) -> list[on.On]:
    """The entries whose secret the sender knows."""
    try:
        values = secrets.reveal(task.project_id, on.secret_names(task.spec.on))
        why = delivery.why_unproven(now)
    except Unstartable as error:
        logger.error("Cannot check a delivery to %s: %s", task.name, error)
        values, why = {}, str(error)
    known = {name for name, value in values.items() if delivery.proves(value, now)}
    if not known:
        refusals.note(task, HTTPStatus.UNAUTHORIZED, delivery.origin, why, now, is_proven=False)
    return [entry for entry in task.spec.on if entry.webhook and entry.webhook.secret in known]


def _admit(task: Task, entries: list[on.On], delivery: Delivery, now: datetime) -> Receipt:
    try:
        task.project.require_settled()
        if not rates.allows(f"hook:{task.pk}", RATE, burst=BURST):
            raise TooFast(f"A task takes {RATE} deliveries a second. Try again in a second.")
        rates.count_request(task.project)
        return _accept(task, _event(task, entries, delivery), delivery.body, now)
    except BeingMoved as error:
        raise Refused(HTTPStatus.SERVICE_UNAVAILABLE, str(error)) from None
    except TooFast as error:
        raise Refused(HTTPStatus.TOO_MANY_REQUESTS, str(error)) from None
    except OverQuota as error:
        raise Refused(HTTPStatus.CONFLICT, str(error)) from None
    except Invalid as error:
        raise Refused(HTTPStatus.UNPROCESSABLE_ENTITY, " ".join(error.problems.values())) from None


def _event(task: Task, entries: list[on.On], delivery: Delivery) -> NewEvent:
    """By the first entry whose filter it passes."""
    if delivery.is_ping:
        raise Refused(HTTPStatus.OK, "it is GitHub's ping, which shows that the webhook works")
    payload, reasons = Payload(delivery.body), []
    for entry in entries:
        assert entry.webhook
        if why := payload.why_filtered(entry.webhook):
            reasons.append(why)
            continue
        values = params.check(task.spec.params, payload.values(entry.webhook))
        return NewEvent(task.pk, entry, delivery.summary, delivery.key, delivery.details, values)
    raise Refused(HTTPStatus.OK, "; ".join(dict.fromkeys(reasons)))


def _accept(task: Task, event: NewEvent, body: bytes, now: datetime) -> Receipt:
    large = blobs.put(task.project, io.BytesIO(body), now) if len(body) > blobs.SMALL else None
    with suppress(IntegrityError):  # Another delivery has just stored the same body.
        return _commit(task, event, large or body, now)
    return _commit(task, event, large or body, now)


@transactional
def _commit(task: Task, event: NewEvent, body: Blob | bytes, now: datetime) -> Receipt:
    if isinstance(body, Blob):
        blobs.hold([body], now)
        blob_id = body.pk
    else:
        blob_id = blobs.put_small(task.project, body)
    return accept([replace(event, body_id=blob_id)], now)[0]


@retrying
def _earlier(task: Task, delivery: Delivery) -> Receipt | None:
    keys = [(task.pk, digest(delivery.key))] if delivery.key else []
    return next((Receipt.of(run, False) for run in event_sql.runs_by_key(keys).values()), None)
