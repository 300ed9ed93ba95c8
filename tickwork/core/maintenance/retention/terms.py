"""How long, and how much, a project keeps."""

from datetime import datetime, timedelta
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from tickwork.core.models import Project
from tickwork.spec.values import Duration, Size, Whole

DAY = 24 * 3600
GIB = 1024**3
# Nothing younger goes. By then no transaction is open that saw it as running, or as the latest.
SETTLED_AFTER = timedelta(minutes=1)


def _long_enough(seconds: float) -> float:
    if seconds < SETTLED_AFTER.total_seconds():
        raise ValueError("Use at least 1m. A bare number is seconds: for days, write 30d.")
    return seconds


def _not_zero(size: int) -> int:
    if not size:
        raise ValueError("Use a size above 0, such as 10GiB.")
    return size


Age = Annotated[Duration, AfterValidator(_long_enough)]
Count = Annotated[Whole, Field(ge=1, le=10**12)]
Bytes = Annotated[Size, AfterValidator(_not_zero)]


class Retention(BaseModel):
    """What is past either its age or its size expires. Null is no limit."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    run_age: Age | None = Field(90 * DAY, description="Counted from a run's end.")
    run_count: Count | None = Field(1_000_000, description="Finished runs; each step is one.")
    log_age: Age | None = Field(30 * DAY, description="A log never outlives its run.")
    log_bytes: Bytes | None = Field(10 * GIB, description="The output of finished runs.")
    artifact_age: Age | None = Field(30 * DAY, description="An artifact never outlives its run.")
    artifact_bytes: Bytes | None = Field(10 * GIB, description="The oldest go first.")
    audit_age: Age | None = 400 * DAY
    audit_count: Count | None = 10_000_000
    script_age: Age | None = Field(
        90 * DAY, description="Of scripts and bundles. Counted from a version's replacement."
    )
    script_bytes: Bytes | None = Field(
        GIB, description="Replaced versions that no run has used. Bundles may keep as much again."
    )
    apply_age: Age | None = Field(90 * DAY, description="Counted from an apply's replacement.")
    apply_count: Count | None = 1000
    latest_runs: Annotated[Whole, Field(ge=1, le=1000)] = Field(
        20, description="So many runs of each task are kept, whatever their age."
    )

    @classmethod
    def of(cls, project: Project) -> "Retention":
        # Unchecked, so that a field of a later release does no harm during an upgrade.
        return cls.model_construct(**project.retention)


def cutoff(age: float | None, now: datetime) -> datetime | None:
    return None if age is None else now - timedelta(seconds=age)
