"""What the routes say of the due times that calendars exclude."""

from datetime import datetime

from pydantic import BaseModel, Field

from tickwork.core.reports.next_runs import NextRun


class SkippedDueTimes(BaseModel):
    first: datetime
    last: datetime
    count: int
    reason: str = Field(description="For people: the calendar, and its note.")


def skipped_before(run: NextRun) -> list[SkippedDueTimes]:
    return [SkippedDueTimes(**vars(each)) for each in run.skipped]
