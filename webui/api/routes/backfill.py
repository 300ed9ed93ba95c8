"""The routes of backfills."""

from datetime import datetime
from typing import Any

from ninja import Router, Status
from pydantic import BaseModel, Field

from tickwork.core.db.clock import database_now
from tickwork.core.models import Cause
from tickwork.core.submitting import backfill
from tickwork.spec.values import validate
from webui.api import openapi
from webui.api.bodies import read_object
from webui.api.idempotency_key import KEY
from webui.api.routes.tasks import TASK
from webui.api.tokens import ApiRequest, caller

router = Router(tags=["backfill"])

BACKFILL = TASK + "/backfill"


class _Warned(BaseModel):
    warning: str = Field(
        "", description="For people. Only there if the range has years of unknown holidays."
    )


class BackfillPreview(_Warned):
    count: int = Field(description="The due times in the range, excluded ones too.")
    first: datetime | None
    last: datetime | None
    excluded: int | None = Field(
        description="How many of them calendars exclude; null if `count` is over `limit`."
    )
    limit: int = Field(description="The highest `count` that one backfill takes.")


class Backfill(_Warned):
    count: int = Field(description="The due times in the range, excluded ones too.")
    excluded: int = Field(description="How many of them calendars exclude.")
    runs: list[int] = Field(description="The ids of the queued runs, in order of due time.")


def _range_in_query() -> dict[str, Any]:
    fields = backfill.Range.model_json_schema()["properties"]
    return {
        "parameters": [
            {"in": "query", "name": name, "required": True, "schema": schema}
            for name, schema in fields.items()
        ]
    }


@router.get(
    BACKFILL, response=BackfillPreview, exclude_defaults=True, openapi_extra=_range_in_query()
)
def preview_backfill(request: ApiRequest, project: str, name: str) -> BackfillPreview:
    """What a backfill of this range would run. It changes nothing."""
    owner = request.project
    asked = validate(backfill.Range, request.GET.dict())
    found = backfill.preview(owner, name, asked, now=database_now())
    return BackfillPreview(
        count=found.due.count,
        first=found.due.first,
        last=found.due.last,
        excluded=found.excluded,
        limit=backfill.MAX_DUE_TIMES,
        warning=found.warning,
    )


@router.post(
    BACKFILL,
    response={200: Backfill, 201: Backfill},
    exclude_defaults=True,
    openapi_extra=openapi.json_body(backfill.BackfillRequest, required=True),
)
def start_backfill(
    request: ApiRequest, project: str, name: str, key: str | None = KEY
) -> Status[Backfill]:
    """Queue a run for each due time (201), unless this `Idempotency-Key` has done so (200)."""
    owner = request.project
    asked = validate(backfill.BackfillRequest, read_object(request))
    by, now = caller(request), database_now()
    records, is_new = backfill.start(owner, name, asked, by=by, now=now, key=key)
    runs = [run.pk for run in records if run.cause != Cause.CALENDAR]
    count = sum(run.count for run in records)
    warning = backfill.warning_of(records)
    answer = Backfill(count=count, excluded=count - len(runs), runs=runs, warning=warning)
    return Status(201 if is_new else 200, answer)
