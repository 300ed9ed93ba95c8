"""The routes of alerts, with their deliveries, and of silences."""

from datetime import datetime
from typing import Any, Literal, Self
from uuid import UUID

from ninja import Query, Router, Status
from pydantic import BaseModel, Field

from tickwork.core import models
from tickwork.core.alerts import records, silences
from tickwork.core.db.clock import database_now
from webui.api import openapi
from webui.api.bodies import read_object
from webui.api.paging import Page, PageQuery, page
from webui.api.tokens import ApiRequest, caller

router = Router(tags=["alerts"])

ALERTS = "/projects/{project}/alerts"
ALERT = ALERTS + "/{int:alert_id}"
SILENCES = "/projects/{project}/silences"


class DeliveryError(BaseModel):
    at: datetime
    error: str


class Delivery(BaseModel):
    id: UUID = Field(description="The `id` of its message.")
    alert: int
    channel: str
    event: str
    reminder: bool
    state: Literal["pending", "delivered", "failed", "silenced", "shared"]
    tries: int
    errors: list[DeliveryError] = Field(description="The latest ten, oldest first.")
    created_at: datetime
    next_at: datetime | None = Field(description="When it is tried, while it is pending.")
    delivered_at: datetime | None

    @classmethod
    def of(cls, delivery: models.Delivery) -> Self:
        is_pending = delivery.state == models.DeliveryState.PENDING
        renamed = {
            "id": delivery.message_id,
            "alert": delivery.alert_id,
            "channel": delivery.channel.name,
            "reminder": delivery.is_reminder,
            "next_at": delivery.next_at if is_pending else None,
        }
        return cls.model_validate(vars(delivery) | renamed)


class Alert(BaseModel):
    id: int
    event: str
    state: Literal["open", "acknowledged", "closed"]
    summary: str
    task: str | None
    run: int | None
    count: int = Field(description="Its bad runs in a row.")
    opened_at: datetime
    closed_at: datetime | None
    acknowledged_by: str | None
    acknowledged_at: datetime | None
    deliveries: list[Delivery] = Field(
        description=f"The latest {records.DELIVERIES_SHOWN}, newest first."
    )

    @classmethod
    def of(cls, alert: models.Alert) -> Self:
        derived = {
            "state": alert.state,
            "task": alert.task_name,
            "run": alert.run_id,
            "acknowledged_by": alert.acknowledged_by or None,
            "deliveries": list(map(Delivery.of, records.latest_deliveries(alert))),
        }
        return cls.model_validate(vars(alert) | derived)


class AlertQuery(PageQuery):
    open: bool = Field(False, description="Only those that are not closed.")


class Silence(BaseModel):
    id: int
    task: str | None
    tag: str | None
    event: str | None
    reason: str
    created_by: str
    created_at: datetime
    until: datetime

    @classmethod
    def of(cls, silence: models.Silence) -> Self:
        named = {field: getattr(silence, field) or None for field in ("task", "tag", "event")}
        return cls.model_validate(vars(silence) | named)


@router.get(ALERTS, response=Page[Alert])
def list_alerts(request: ApiRequest, project: str, query: Query[AlertQuery]) -> dict[str, Any]:
    """List the alerts."""
    rows = records.alerts(request.project, only_open=query.open)
    return page(query, rows, lambda rows: map(Alert.of, rows))


@router.get(ALERT, response=Alert)
def get_alert(request: ApiRequest, project: str, alert_id: int) -> Alert:
    """Get the alert, with its latest deliveries."""
    return Alert.of(records.find(request.project, alert_id))


@router.post(ALERT + "/acknowledge", response=Alert)
def acknowledge_alert(request: ApiRequest, project: str, alert_id: int) -> Alert:
    """End its reminders. Refused (409) if it closed before anyone acknowledged it."""
    owner = request.project
    return Alert.of(records.acknowledge(owner, alert_id, by=caller(request), now=database_now()))


@router.get(SILENCES, response=Page[Silence])
def list_silences(request: ApiRequest, project: str, query: Query[PageQuery]) -> dict[str, Any]:
    """List the silences that have not ended."""
    rows = silences.active(request.project, database_now())
    return page(query, rows, lambda rows: map(Silence.of, rows))


@router.post(
    SILENCES,
    response={201: Silence},
    openapi_extra=openapi.json_body(silences.SilenceInput, required=True),
)
def create_silence(request: ApiRequest, project: str) -> Status[Silence]:
    """Hold back the messages that match, for a time."""
    owner, data = request.project, read_object(request)
    silence = silences.create(owner, data, by=caller(request), now=database_now())
    return Status(201, Silence.of(silence))


@router.delete(SILENCES + "/{int:silence_id}", response={204: None})
def end_silence(request: ApiRequest, project: str, silence_id: int) -> None:
    """End a silence. What it held back is sent, if that is still open."""
    silences.end(request.project, silence_id, by=caller(request), now=database_now())
