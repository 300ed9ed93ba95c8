"""Where a project's alerts go."""

import base64
import os
from collections.abc import Mapping
from datetime import datetime
from typing import Annotated, Any, NamedTuple

from django.db.models import Q, QuerySet
from pydantic import BaseModel, ConfigDict, Field

from tickwork.common import names
from tickwork.common.errors import Conflict, Invalid, NotFound
from tickwork.core.alerts import destinations, incidents, outbox, raising
from tickwork.core.alerts.destinations import WEBHOOK, Destination
from tickwork.core.alerts.outbox import SEND_LEASE
from tickwork.core.audit import audit
from tickwork.core.db.database import transactional
from tickwork.core.models import Alert, AlertEvent, Channel, Delivery, DeliveryState, Project
from tickwork.core.models.alerts import TEST_EVENT
from tickwork.spec.task import Tag
from tickwork.spec.values import Duration, Name, validate

MOST_CHANNELS = 100
MOST_ROUTES = 5000
SHORTEST_REMINDER = 60
_SETTINGS = ("events", "tasks", "tags", "remind_every")


class ChannelInput(BaseModel):
    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True)

    url: str | None = Field(
        None,
        max_length=4000,
        repr=False,
        description="http(s), mailto: or an Apprise URL. Never read back; left out, it stays.",
    )
    secret: str | None = Field(
        None,
        pattern=r"^[!-~]{16,200}$",
        repr=False,
        description="Signs a webhook's messages. Left out, it stays, or a new webhook gets one.",
    )
    events: Annotated[list[AlertEvent], Field(min_length=1, max_length=100)] | None = Field(
        None, description="Null for all but `output`."
    )
    tasks: list[Name] = Field([], max_length=MOST_ROUTES, description="Only alerts of these tasks…")
    tags: list[Tag] = Field([], max_length=100, description="…and of tasks with one of these tags.")
    remind_every: Duration | None = Field(
        None, description="Repeat an alert until it ends or is acknowledged."
    )


class Saved(NamedTuple):
    channel: Channel
    is_new: bool
    secret: str | None  # One that was generated just now. It is never shown again.


def listed(project: Project) -> QuerySet[Channel]:
    return Channel.objects.filter(project=project).order_by("name")


def find(project: Project, name: str) -> Channel:
    if names.is_name(name) and (channel := listed(project).filter(name=name).first()):
        return channel
    raise NotFound(f"There is no channel named {name!r}.")


def save(
    project: Project,
    name: str,
    data: Mapping[str, Any],
    *,
    by: str,
    now: datetime,
    may_replace: bool = True,
) -> Saved:
    """Create the channel, or replace its settings."""
    names.require_name(name)
    given = validate(ChannelInput, data)
    if given.remind_every is not None and given.remind_every < SHORTEST_REMINDER:
        raise Invalid({"remind_every": "Use at least one minute."})
    given.url = given.url and given.url.strip()
    kind = None if given.url is None else destinations.kind_of(given.url)
    return _store(project, name, given, kind, by, now, may_replace)


@transactional
def _store(
    project: Project,
    name: str,
    given: ChannelInput,
    kind: str | None,
    by: str,
    now: datetime,
    may_replace: bool,
) -> Saved:
    project.lock()
    old = listed(project).select_for_update().filter(name=name).first()
    if old and not may_replace:
        raise Conflict(f"There is a channel named {name} already.")
    if not old and listed(project).count() >= MOST_CHANNELS:
        raise Conflict(f"A project may have at most {MOST_CHANNELS} channels.")
    before = _described(old) if old else {}
    channel = old or Channel(project=project, name=name)
    kept = (old and destinations.unseal(old)) or Destination("", "")
    if not (url := given.url or kept.url):
        raise Invalid({"url": "This field is required."})
    channel.kind = kind or channel.kind
    secret = given.secret or kept.secret
    generated = _new_secret() if channel.kind == WEBHOOK and not secret else None
    destination = Destination(url, generated or secret)
    destinations.seal(channel, destination)
    for field, value in given.model_dump(mode="json", include=set(_SETTINGS)).items():
        setattr(channel, field, list(dict.fromkeys(value)) if isinstance(value, list) else value)
    channel.updated_by, channel.updated_at = by, now
    channel.save()
    after = _described(channel)
    if old and destination != kept:
        after["destination"] = "changed"
        start_over(channel, now, is_new_url=url != kept.url)
    action = "channel.update" if old else "channel.create"
    audit.record(action, name, project=project, by=by, now=now, before=before, after=after)
    return Saved(channel, not old, generated)


def _new_secret() -> str:
    return f"whsec_{base64.b64encode(os.urandom(24)).decode()}"


def _described(channel: Channel) -> dict[str, Any]:
    return {field: getattr(channel, field) for field in ("kind", *_SETTINGS)}


@transactional
def delete(project: Project, name: str) -> None:
    """Its deliveries go with it, sent or not."""
    project.lock()
    channel = find(project, name)
    audit.record("channel.delete", name, project=project, before=_described(channel))
    channel.delete()


@transactional
def send_test(project: Project, name: str, *, by: str, now: datetime) -> Delivery:
    """Put a test in the outbox, unless one is there. It goes the way of an alert, with one try."""
    project.lock()
    channel = find(project, name)
    if waiting := channel.deliveries.filter(state=DeliveryState.PENDING, event=TEST_EVENT).first():
        return waiting
    subject = f"channel:{name}"
    alert = Alert.objects.create(
        project=project,
        event=TEST_EVENT,
        subject=subject,
        incident_key=incidents.new_key(project, subject, TEST_EVENT),
        summary=f"{by} sent a test to the channel {name}",
        opened_at=now,
        seen_at=now,
        closed_at=now,
    )
    delivery = outbox.address(alert, channel, [], now)
    delivery.save()
    audit.record("channel.test", name, project=project, by=by, now=now)
    return delivery


def start_over(channel: Channel, now: datetime, *, is_new_url: bool) -> None:
    """After a change of its destination, try at once what waits, and what an open alert lacks."""
    refused = Q(state=DeliveryState.FAILED, is_reminder=False, alert__in=raising.ongoing())
    unsent = channel.deliveries.filter(refused | Q(state=DeliveryState.PENDING))
    rows = Delivery.objects.filter(pk__in=list(unsent.values_list("pk", flat=True)))
    rows = rows.exclude(state=DeliveryState.DELIVERED)
    rows.update(state=DeliveryState.PENDING, next_at=now, **({"settled": {}} if is_new_url else {}))
    # Only a Retry-After reaches beyond a sender's lease.
    Channel.objects.filter(pk=channel.pk, busy_until__gt=now + SEND_LEASE).update(busy_until=now)
