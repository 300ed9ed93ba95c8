"""Alerts, their channels, and silences."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import TypedDict, Unpack

from tickwork.client.base import BaseClient, given
from tickwork.client.records import Record

Duration = timedelta | float | str


class ChannelFields(TypedDict, total=False):
    url: str
    secret: str
    events: list[str] | None
    tasks: list[str]
    tags: list[str]
    remind_every: Duration | None


@dataclass(frozen=True)
class Channel(Record):
    name: str
    kind: str
    events: list[str] | None
    tasks: list[str]
    tags: list[str]
    remind_every: float | None
    warnings: list[str]
    updated_by: str
    updated_at: datetime


@dataclass(frozen=True)
class SavedChannel(Channel):
    secret: str | None = field(repr=False)


@dataclass(frozen=True)
class DeliveryError(Record):
    at: datetime
    error: str


@dataclass(frozen=True)
class Delivery(Record):
    id: str
    alert: int
    channel: str
    event: str
    reminder: bool
    state: str
    tries: int
    errors: list[DeliveryError]
    created_at: datetime
    next_at: datetime | None
    delivered_at: datetime | None


@dataclass(frozen=True)
class Alert(Record):
    id: int
    event: str
    state: str
    summary: str
    task: str | None
    run: int | None
    count: int
    opened_at: datetime
    closed_at: datetime | None
    acknowledged_by: str | None
    acknowledged_at: datetime | None
    deliveries: list[Delivery]


@dataclass(frozen=True)
class Silence(Record):
    id: int
    task: str | None
    tag: str | None
    event: str | None
    reason: str
    created_by: str
    created_at: datetime
    until: datetime


class AlertCalls(BaseClient):
    def channels(self) -> Iterator[Channel]:
        return map(Channel.of, self.paged(self.in_project("channels")))

    def get_channel(self, name: str) -> Channel:
        return Channel.of(self.request("GET", self.in_project("channels", name)))

    def put_channel(self, name: str, /, **fields: Unpack[ChannelFields]) -> SavedChannel:
        """Create the channel, or replace its settings. Left out, `url` and `secret` stay."""
        # Only the first answer has a signing secret that was generated, so a repeat would lose it.
        may_generate = "url" in fields and "secret" not in fields
        path = self.in_project("channels", name)
        return SavedChannel.of(self.request("PUT", path, json=fields, repeatable=not may_generate))

    def delete_channel(self, name: str) -> None:
        self.request("DELETE", self.in_project("channels", name))

    def test_channel(self, name: str) -> Delivery:
        """Queue a test message. Its `alert` says later how it went."""
        return Delivery.of(self.request("POST", self.in_project("channels", name, "test")))

    def alerts(self, *, only_open: bool = False, limit: int | None = None) -> Iterator[Alert]:
        found = self.paged(self.in_project("alerts"), {"open": only_open}, limit=limit)
        return map(Alert.of, found)

    def get_alert(self, alert_id: int) -> Alert:
        return Alert.of(self.request("GET", self.in_project("alerts", f"{alert_id:d}")))

    def acknowledge(self, alert_id: int) -> Alert:
        return Alert.of(self._set(self.in_project("alerts", f"{alert_id:d}", "acknowledge")))

    def silences(self) -> Iterator[Silence]:
        """Those that have not ended."""
        return map(Silence.of, self.paged(self.in_project("silences")))

    def silence(
        self,
        duration: Duration,
        *,
        task: str | None = None,
        tag: str | None = None,
        event: str | None = None,
        reason: str | None = None,
    ) -> Silence:
        """Hold back the alerts that fit all that is named; with nothing named, the project's."""
        body = given(duration=duration, task=task, tag=tag, event=event, reason=reason)
        return Silence.of(self.request("POST", self.in_project("silences"), json=body))

    def end_silence(self, silence_id: int) -> None:
        self.request("DELETE", self.in_project("silences", f"{silence_id:d}"))
