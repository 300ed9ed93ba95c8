"""A project's variables: plain values that each of its runs gets, below its own `env`.

They are kept in the project's row, which a node reads for every start anyway. If someone else
deletes one that a superuser had set, an entry without a value stays there, for `projects.trust`.
"""

from collections.abc import Mapping
from datetime import datetime
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from tickwork.common.errors import Conflict, Invalid, NotFound
from tickwork.core.audit import audit
from tickwork.core.cluster.notifications import Notification, wake_triggers
from tickwork.core.db.database import transactional
from tickwork.core.models import Project
from tickwork.core.sql import compatibility
from tickwork.spec.values import SecretName, validate

MAX_BYTES = 16 * 1024
MAX_TOTAL_BYTES = 64 * 1024
MAX_COUNT = 200


def _fitting(value: str) -> str:
    if "\0" in value:
        raise ValueError("A variable cannot hold a NUL character. Encode the value as Base64.")
    if len(value.encode()) > MAX_BYTES:
        raise ValueError(f"Use at most {MAX_BYTES // 1024} KiB.")
    return value


class VariableValue(BaseModel):
    model_config = ConfigDict(extra="forbid")

    value: Annotated[str, AfterValidator(_fitting)] = Field(
        description=f"Up to {MAX_BYTES // 1024} KiB as UTF-8. Tasks get it as it is."
    )


class _Named(BaseModel):
    name: SecretName


class Variable(BaseModel):
    name: str
    value: str
    updated_by: str
    updated_at: datetime
    by_superuser: bool = Field(
        description="Unless a superuser set them all, unconfined nodes run none of the project."
    )


def listed(project: Project) -> list[Variable]:
    """By name."""
    return [
        Variable(name=name, **project.variables[name]) for name in sorted(project.variable_values)
    ]


def find(project: Project, name: str) -> Variable:
    if name not in project.variable_values:
        raise NotFound(f"There is no variable named {name!r}.")
    return Variable(name=name, **project.variables[name])


def save(
    project: Project,
    name: str,
    data: Mapping[str, Any],
    *,
    by: str,
    now: datetime,
    may_replace: bool = True,
) -> tuple[Variable, bool]:
    """Create the variable or replace its value; return it, and whether it is new."""
    validate(_Named, {"name": name})
    variable = Variable(
        name=name,
        value=validate(VariableValue, data).value,
        updated_by=by,
        updated_at=now,
        by_superuser=audit.origin().is_superuser(),
    )
    return _store(project, variable, may_replace)


@transactional
def _store(project: Project, new: Variable, may_replace: bool) -> tuple[Variable, bool]:
    lock(project)
    old = find(project, new.name) if new.name in project.variable_values else None
    if old and not may_replace:
        raise Invalid({"name": f"There is a variable named {new.name} already."})
    action = "variable.update" if old else "variable.create"
    if old and old.value == new.value:
        if old.by_superuser or not new.by_superuser:
            return old, False
        action = "variable.approve"
    if warning := compatibility.old_node_warning("would run tasks without their variables"):
        raise Conflict(warning)
    _require_room(project.variable_values | {new.name: new.value})
    entry = new.model_dump(mode="json", exclude={"name"})
    entry["was_superusers"] = new.by_superuser or _was_superusers(project, new.name)
    _write(project, project.variables | {new.name: entry})
    # Without its value, as with `env`: people do put passwords there.
    audit.record(action, new.name, project=project, by=new.updated_by, now=new.updated_at)
    return new, old is None


def _was_superusers(project: Project, name: str) -> bool:
    return bool(project.variables.get(name, {}).get("was_superusers"))


def _require_room(values: Mapping[str, str]) -> None:
    if len(values) > MAX_COUNT:
        raise Invalid({"name": f"A project may have at most {MAX_COUNT} variables."})
    if sum(len(f"{name}{value}".encode()) for name, value in values.items()) > MAX_TOTAL_BYTES:
        most = f"{MAX_TOTAL_BYTES // 1024} KiB"
        raise Invalid({"value": f"A project's variables may take at most {most} together."})


@transactional
def delete(project: Project, name: str, *, by: str) -> None:
    lock(project)
    find(project, name)
    left = {each: fields for each, fields in project.variables.items() if each != name}
    if _was_superusers(project, name) and not audit.origin().is_superuser():
        left[name] = {"updated_by": by, "by_superuser": False, "was_superusers": True}
    _write(project, left)
    audit.record("variable.delete", name, project=project)


def lock(project: Project) -> None:
    """Take the project's lock, and bring its variables in memory up to date."""
    project.variables = Project.objects.select_for_update().get(pk=project.pk).variables


def _write(project: Project, variables: dict[str, Any]) -> None:
    had_some = bool(project.variable_values)
    project.variables = variables
    project.has_editors_variable = not all(each["by_superuser"] for each in variables.values())
    project.save(update_fields=["variables", "has_editors_variable"])
    if had_some != bool(project.variable_values):
        compatibility.record()
    wake_triggers(Notification.CHANGE)
