"""Creating projects, and changing what they are granted."""

from collections.abc import Mapping
from typing import Annotated, Any

from django.db.models import ProtectedError
from pydantic import BaseModel, ConfigDict, Field, field_validator

from tickwork.common import names
from tickwork.common.errors import Conflict
from tickwork.core.audit import audit
from tickwork.core.cluster import forwarding
from tickwork.core.db.database import transactional
from tickwork.core.maintenance.retention import sweeping
from tickwork.core.maintenance.retention.terms import Retention
from tickwork.core.models import Project, Rollup
from tickwork.core.projects import quotas
from tickwork.core.sql import compatibility
from tickwork.spec.values import Name, Priority, Size, UserName, Whole, validate

MOST_GRANTS = 200

Amount = Annotated[Whole, Field(ge=0, le=10**9)]


class Quotas(BaseModel):
    """Null is no quota."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    running: Amount | None = Field(None, description="Runs that hold a slot at once.")
    cpus: Annotated[float, Field(ge=0, le=10**6, strict=True)] | None = None
    memory: Size | None = None
    queued: Amount | None = Field(None, description="Runs that wait to start.")
    tasks: Amount | None = None
    stored: Size | None = Field(None, description="The bytes of its files and logs.")
    priority: Priority | None = Field(None, description="The highest that it may ask for.")
    rate: Annotated[Amount, Field(ge=1)] | None = Field(None, description="API requests a second.")


class Terms(BaseModel):
    """What a superuser gives a project. A field that is left out keeps its value."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    groups: Annotated[list[Name], Field(max_length=MOST_GRANTS)] | None = Field(
        [names.DEFAULT], description="The node groups that it may use; null for any."
    )
    users: Annotated[list[UserName], Field(max_length=MOST_GRANTS)] | None = Field(
        [], description="The OS users that its tasks may name; null for any."
    )
    os_user: UserName | None = Field(None, description="Who executes a run that names no user.")
    weight: Annotated[Whole, Field(ge=1, le=1000)] = 1
    quotas: Quotas = Quotas()
    retention: Retention = Retention()

    @field_validator("os_user")
    @classmethod
    def _not_root(cls, user: str | None) -> str | None:
        if user == "root":
            raise ValueError("Every trigger allows a project's own user, so it cannot be root.")
        return user

    @classmethod
    def of(cls, project: Project) -> "Terms":
        limits = {name: getattr(project, f"max_{name}") for name in Quotas.model_fields}
        return cls.model_construct(
            groups=project.groups,
            users=project.users,
            os_user=project.os_user or None,
            weight=project.weight,
            quotas=Quotas.model_construct(**limits),
            retention=Retention.of(project),
        )


def save(name: str, data: Mapping[str, Any]) -> tuple[Project, bool]:
    """Create the project, or change the fields that `data` gives; return it, and if it is new."""
    return _save(names.require_name(name, "project"), validate(Terms, data))


@transactional
def _save(name: str, terms: Terms) -> tuple[Project, bool]:
    project, is_new = Project.objects.select_for_update().get_or_create(name=name)
    project.require_settled()
    if is_new:
        forwarding.require_name_free(name)
    old = {} if is_new else Terms.of(project).model_dump()
    given = terms.model_dump(exclude_unset=not is_new)
    for quota, amount in given.pop("quotas", {}).items():
        setattr(project, f"max_{quota}", amount)
    retention = Retention.of(project).model_copy(update=given.pop("retention", {}))
    project.retention = retention.model_dump(exclude_defaults=True)
    for field, value in given.items():
        setattr(project, field, (value or "") if field == "os_user" else value)
    project.save()
    sweeping.interrupt(project)
    quotas.changed(project)
    if (new := Terms.of(project).model_dump()) != old:
        action = "project.create" if is_new else "project.update"
        audit.record(action, name, project=project, before=old, after=new)
    return project, is_new


@transactional
def delete(name: str) -> None:
    """Only a project that was never used can go: history is for billing, and names its project."""
    project = Project.named(name)
    if name == names.DEFAULT:
        raise Conflict("The project default cannot be deleted.")
    project.require_settled()
    project.lock()
    audit.record("project.delete", name, project=project, before=Terms.of(project).model_dump())
    in_use = Conflict(
        f"The project {name} has tasks, history or files, so it stays. To close it, delete "
        "its tasks, remove its members and revoke its tokens."
    )
    if Rollup.objects.filter(project=project).exists():  # Its runs may all have expired.
        raise in_use
    try:
        project.delete()
    except ProtectedError:
        raise in_use from None
    compatibility.record()  # It may have had the last variables.
