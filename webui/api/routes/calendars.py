"""The routes of calendars."""

import json
from datetime import datetime
from typing import Any

from ninja import Query, Router, Status
from pydantic import BaseModel, Field

from tickwork.common.errors import Invalid
from tickwork.core import models
from tickwork.core.db.clock import database_now
from tickwork.core.definitions import calendars, holiday_coverage
from tickwork.spec.calendar_spec import CalendarSpec
from webui.api import openapi
from webui.api.bodies import read_replacement
from webui.api.paging import Page, PageQuery, page
from webui.api.tokens import ApiRequest, caller

router = Router(tags=["calendars"])

CALENDARS = "/projects/{project}/calendars"
CALENDAR = CALENDARS + "/{name}"


class Calendar(BaseModel):
    """A calendar as it was saved. It is not checked again, so one that has gone bad still opens."""

    name: str
    description: str
    timezone: str | None
    dates: list[dict[str, Any]]
    holidays: list[dict[str, Any]]
    windows: list[dict[str, Any]]
    holiday_years: list[holiday_coverage.Coverage] = Field(
        description="For each of `holidays`, the years in which they are known.",
        json_schema_extra={"readOnly": True},
    )
    updated_by: str = Field(json_schema_extra={"readOnly": True})
    updated_at: datetime = Field(json_schema_extra={"readOnly": True})

    @classmethod
    def of(cls, row: models.Calendar) -> "Calendar":
        return cls(
            **json.loads(row.json),
            holiday_years=holiday_coverage.of(row),
            updated_by=row.updated_by,
            updated_at=row.updated_at,
        )


READ_ONLY = Calendar.model_fields.keys() - CalendarSpec.model_fields.keys()


def _put_body() -> dict[str, Any]:
    body = openapi.json_body(CalendarSpec, required=True)
    schema = body["requestBody"]["content"]["application/json"]["schema"]
    del schema["required"]  # The name may be left out.
    schema["properties"].update({field: {"description": "Ignored."} for field in sorted(READ_ONLY)})
    return body


@router.get(CALENDARS, response=Page[Calendar])
def list_calendars(request: ApiRequest, project: str, query: Query[PageQuery]) -> dict[str, Any]:
    """List the calendars."""
    rows = models.Calendar.objects.filter(project=request.project)
    return page(query, rows, lambda rows: map(Calendar.of, rows))


@router.get(CALENDAR, response=Calendar)
def get_calendar(request: ApiRequest, project: str, name: str) -> Calendar:
    """Get the calendar."""
    return Calendar.of(calendars.find(request.project, name))


@router.put(CALENDAR, response={200: Calendar, 201: Calendar}, openapi_extra=_put_body())
def put_calendar(request: ApiRequest, project: str, name: str) -> Status[Calendar]:
    """Create the calendar (201) or replace it (200). A change applies to due times from now on."""
    owner = request.project
    data = read_replacement(request, READ_ONLY, name=name)
    if not data and models.Calendar.objects.filter(project=owner, name=name).exists():
        raise Invalid({"body": 'Send its fields. To have it exclude nothing: {"dates": []}'})
    data["name"] = name
    calendar, is_new = calendars.save(owner, data, by=caller(request), now=database_now())
    return Status(201 if is_new else 200, Calendar.of(calendar))


@router.delete(CALENDAR, response={204: None})
def delete_calendar(request: ApiRequest, project: str, name: str) -> None:
    """Delete the calendar. Refused (409) while a task names it."""
    calendars.delete(request.project, name)
