"""Who is told of an alert. Call these in the transaction of the event, so that none is lost."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from functools import cached_property

from tickwork.common.words import count_of
from tickwork.core.alerts import incidents
from tickwork.core.alerts.cases import Case, is_routed, is_silenced
from tickwork.core.alerts.sender import send_request
from tickwork.core.models import Alert, AlertEvent, Channel, Delivery, DeliveryState, Silence

MOST_LISTED = 100
# An outage affects many tasks at once. More than this many share one message.
MOST_APART: dict[str, int] = {
    AlertEvent.CRASHED: 1,
    AlertEvent.MISSED: 10,
    AlertEvent.LATE: 10,
    AlertEvent.NO_SUCCESS: 10,
}
UNSENT = (DeliveryState.SILENCED, DeliveryState.SHARED)


def address(
    alert: Alert,
    channel: Channel,
    cases: Sequence[Case],
    now: datetime,
    *,
    event: str = "",
    summary: str = "",
) -> Delivery:
    """An unsaved message, with what the alert says now."""
    return Delivery(
        alert=alert,
        channel=channel,
        subject=alert.subject,
        event=event or alert.event,
        message={
            "summary": summary or alert.summary,
            "count": alert.count,
            "cases": [{**case, "tags": []} for case in cases[:MOST_LISTED]],
            "more": max(0, len(cases) - MOST_LISTED),
        },
        state=DeliveryState.PENDING,
        created_at=now,
        next_at=now,
    )


class Audience:
    """One project's channels and silences, at one moment."""

    def __init__(self, project_id: int, now: datetime) -> None:
        self._project_id = project_id
        self._now = now

    @cached_property
    def channels(self) -> list[Channel]:
        return list(Channel.objects.filter(project=self._project_id).order_by("pk"))

    @cached_property
    def _silences(self) -> list[Silence]:
        return list(Silence.objects.filter(project=self._project_id, until__gt=self._now))

    def message(
        self,
        alert: Alert,
        channel: Channel,
        cases: Sequence[Case] | None = None,
        *,
        event: str = "",
        summary: str = "",
    ) -> Delivery | None:
        """An unsaved message of the cases that are routed to the channel, if any are."""
        about: list[Case | None] = [*(alert.cases if cases is None else cases)] or [None]
        if not (routed := [case for case in about if is_routed(case, channel)]):
            return None
        audible = [case for case in routed if not self._is_silenced(case, alert.event)]
        listed = [case for case in audible or routed if case]
        delivery = address(alert, channel, listed, self._now, event=event, summary=summary)
        if not audible:
            delivery.state = DeliveryState.SILENCED
        return delivery

    def _is_silenced(self, case: Case | None, event: str) -> bool:
        return any(is_silenced(case, event, silence) for silence in self._silences)

    def tell(self, alerts: Sequence[Alert]) -> None:
        """Tell each channel that has not heard of them. The alerts are of one event, and locked."""
        if not (alerts and self.channels):
            return
        told = set(Delivery.objects.filter(alert__in=alerts).values_list("alert", "channel"))
        for channel in self.channels:
            if channel.wants(alerts[0].event):
                news = [self.message(a, channel) for a in alerts if (a.pk, channel.pk) not in told]
                post(self.gathered([each for each in news if each]))

    def gathered(self, messages: list[Delivery]) -> list[Delivery]:
        """Make one message of too many. The others stay as rows, so that they count as told."""
        crowd = [each for each in messages if each.state == DeliveryState.PENDING]
        if not crowd or len(crowd) <= MOST_APART.get(crowd[0].event, len(crowd)):
            return messages
        first = crowd[0]
        cases = [case for each in crowd for case in each.message["cases"]]
        summary = f"{first.alert.summary}; likewise {count_of(len(crowd) - 1, 'other task')}"
        for each in crowd[1:]:
            each.state = DeliveryState.SHARED
        others = [each for each in messages if each is not first]
        return [address(first.alert, first.channel, cases, self._now, summary=summary), *others]

    def tell_recovered(self, alerts: Sequence[Alert], summary: str, cases: Sequence[Case]) -> None:
        """One message for these alerts of one subject, to each channel that heard of any."""
        if not self.channels:
            return
        heard = Delivery.objects.filter(alert__in=alerts).exclude(state__in=UNSENT)
        last_heard = dict(heard.order_by("pk").values_list("channel", "alert"))
        by_id = {alert.pk: alert for alert in alerts}
        event = AlertEvent.RECOVERED
        for channel in self.channels:
            if channel.pk in last_heard and channel.wants(event):
                # Even in a silence: whoever was told of the trouble is told of its end.
                alert = by_id[last_heard[channel.pk]]
                delivery = address(alert, channel, cases, self._now, event=event, summary=summary)
                delivery.message["incident_keys"] = sorted(set(map(incidents.key_of, alerts)))
                delivery.save()
            elif channel.events == [event]:
                post([self.message(alerts[0], channel, cases, event=event, summary=summary)])


def post(messages: Sequence[Delivery | None]) -> None:
    Delivery.objects.bulk_create([each for each in messages if each], batch_size=20)


# How long a channel is reserved for the message that is being sent.
SEND_LEASE = timedelta(seconds=send_request.LIFE_SECONDS + 2)
