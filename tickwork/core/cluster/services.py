"""The heartbeats of monitors, web nodes and workers."""

import os
import socket
from datetime import datetime, timedelta

from django.conf import settings
from django.db.models import QuerySet

from tickwork.common.mismatch_log import MismatchLog
from tickwork.core.cluster import uptime
from tickwork.core.db.database import retrying, transactional
from tickwork.core.models import Role, Service
from tickwork.core.sql import compatibility

_mismatch_log = MismatchLog("This node may not work as it should")


def default_name() -> str:
    return f"{socket.gethostname()}:{os.getpid()}"


@transactional
def beat(role: Role, name: str, now: datetime, *, serves_agents: bool = False) -> None:
    alive_until = now + timedelta(seconds=settings.TICKWORK_TIMING.lease)
    fields = {"beat_at": now, "alive_until": alive_until}
    if serves_agents:
        fields["serves_agents_until"] = now + uptime.next_beat_within()
    Service.objects.update_or_create(role=role, name=name, defaults=fields)
    _mismatch_log.note(compatibility.mismatch())


@transactional
def sign_off(role: Role, name: str) -> None:
    Service.objects.filter(role=role, name=name).delete()


def live(role: Role, now: datetime) -> QuerySet[Service]:
    return Service.objects.filter(role=role, alive_until__gt=now)


@retrying
def gateways(now: datetime) -> dict[str, datetime]:
    """The web nodes that serve agents, each with an instant that moves when it says so again."""
    serving = Service.objects.filter(serves_agents_until__gt=now)
    rows = serving.values_list("name", "serves_agents_until")
    return {name: until for name, until in rows if until}
