"""The routes of alert channels. None of them answers with a URL."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any

from ninja import Query, Router, Status
from pydantic import BaseModel, Field

from tickwork.common.errors import Invalid
from tickwork.core import models
from tickwork.core.alerts import channel_warnings, channels
from tickwork.core.db.clock import database_now
from tickwork.spec.values import Duration
from webui.api import openapi
from webui.api.bodies import read_replacement
from webui.api.paging import Page, PageQuery, page
from webui.api.routes.alerts import Delivery
from webui.api.tokens import ApiRequest, caller

router = Router(tags=["alerts"])

CHANNELS = "/projects/{project}/channels"
CHANNEL = CHANNELS + "/{name}"


class Channel(BaseModel):
    name: str
    kind: str = Field(description="`webhook`, `email`, or the name of an Apprise service.")
    events: list[str] | None = Field(description="Null for all.")
    tasks: list[str]
    tags: list[str]
    remind_every: Duration | None
    updated_by: str
    updated_at: datetime
    warnings: list[str] = Field(description="Why it would deliver nothing, or less than it says.")


class SavedChannel(Channel):
    secret: str | None = Field(
        description="The signing secret, if one was generated just now. It is never shown again."
    )


READ_ONLY = Channel.model_fields.keys() - channels.ChannelInput.model_fields.keys()


def _described(project: models.Project, rows: Iterable[models.Channel]) -> list[Channel]:
    found = list(rows)
    warnings = channel_warnings.of_each(project, found)
    return [Channel.model_validate(vars(row) | {"warnings": warnings[row.pk]}) for row in found]


@router.get(CHANNELS, response=Page[Channel])
def list_channels(request: ApiRequest, project: str, query: Query[PageQuery]) -> dict[str, Any]:
    """List the channels."""
    rows = channels.listed(request.project)
    return page(query, rows, lambda rows: _described(request.project, rows))


@router.get(CHANNEL, response=Channel)
def get_channel(request: ApiRequest, project: str, name: str) -> Channel:
    """Get the channel, without its URL and its secret."""
    return _described(request.project, [channels.find(request.project, name)])[0]


@router.put(
    CHANNEL,
    response={200: SavedChannel, 201: SavedChannel},
    openapi_extra=openapi.json_body(channels.ChannelInput, required=True),
)
def put_channel(request: ApiRequest, project: str, name: str) -> Status[SavedChannel]:
    """Create the channel (201) or replace its settings (200). Read the answer's `warnings`."""
    if not (data := read_replacement(request, READ_ONLY, name=name)):
        raise Invalid({"body": 'Send its fields. To have it get every alert: {"events": null}'})
    saved = channels.save(request.project, name, data, by=caller(request), now=database_now())
    [channel] = _described(request.project, [saved.channel])
    answer = SavedChannel(**dict(channel), secret=saved.secret)
    return Status(201 if saved.is_new else 200, answer)


@router.delete(CHANNEL, response={204: None})
def delete_channel(request: ApiRequest, project: str, name: str) -> None:
    """Delete the channel with its deliveries, sent or not."""
    channels.delete(request.project, name)


@router.post(CHANNEL + "/test", response={202: Delivery})
def send_test(request: ApiRequest, project: str, name: str) -> Status[Delivery]:
    """Put a test in the outbox. Read its `alert` to see how it went."""
    test = channels.send_test(request.project, name, by=caller(request), now=database_now())
    return Status(202, Delivery.of(test))
