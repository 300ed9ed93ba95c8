"""What a file of definitions holds, and what an apply sends and answers. It needs no Django."""

import json
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self, get_type_hints

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from tickwork.schedules import format_duration, parse_duration
from tickwork.spec.calendar_spec import CalendarSpec
from tickwork.spec.on import On
from tickwork.spec.steps import Step
from tickwork.spec.task import TaskInput, TaskSpec
from tickwork.spec.values import Duration, Name

MAX_SOURCE = 255
MAX_ITEMS = 5000
COMMIT = "[0-9a-f]{7,64}"

Kind = Literal["script", "bundle", "calendar", "task"]
Action = Literal["create", "update", "unchanged", "delete", "release", "keep"]


def check_source(name: str) -> str:
    if len(name) > MAX_SOURCE or not name.isprintable() or name != name.strip():
        raise ValueError(
            f"Use at most {MAX_SOURCE} printable characters, with no space at either end."
        )
    return name


Source = Annotated[str, AfterValidator(check_source)]
Checksum = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class ScriptEntry(_Strict):
    """A script, with its content in one of four forms."""

    name: Name
    file: str | None = Field(None, description="A path, from the folder of this file.")
    text: str | None = None
    base64: str | None = None
    sha256: Checksum | None = Field(None, description="Content that the server has already.")

    @model_validator(mode="after")
    def _has_one_content(self) -> Self:
        if sum(value is not None for field, value in self if field != "name") != 1:
            raise ValueError("Give one of file, text, base64 and sha256.")
        return self


class BundleEntry(_Strict):
    """A bundle, with its files in one of three forms."""

    name: Name
    path: Annotated[str, Field(pattern=r"^[^\x00]+$")] | None = Field(
        None, description="A folder, a zip or a tar.gz, from the folder of this file."
    )
    base64: str | None = Field(None, description="A zip or a tar.gz.")
    digest: Checksum | None = Field(None, description="Files that the server has already.")

    @model_validator(mode="after")
    def _has_one_content(self) -> Self:
        if sum(value is not None for field, value in self if field != "name") != 1:
            raise ValueError("Give one of path, base64 and digest.")
        return self


class DefinitionFile(_Strict):
    """Tasks, with the calendars, scripts and bundles that they need."""

    source: Source = Field("", description="The name under which this file manages and prunes.")
    tasks: list[TaskInput] = Field([], max_length=MAX_ITEMS)
    calendars: list[CalendarSpec] = Field([], max_length=MAX_ITEMS)
    scripts: list[ScriptEntry] = Field([], max_length=MAX_ITEMS)
    bundles: list[BundleEntry] = Field([], max_length=MAX_ITEMS)


class StoredScript(_Strict):
    name: Name
    sha256: Checksum


class StoredBundle(_Strict):
    name: Name
    digest: Checksum


class Definitions(_Strict):
    """A file as it travels: content is a checksum, and the rest is checked item by item."""

    source: Source = Field("", description="Left out, nothing is marked as managed.")
    tasks: list[dict[str, Any]] = []
    calendars: list[dict[str, Any]] = []
    scripts: list[StoredScript] = []
    bundles: list[StoredBundle] = []


class Application(_Strict):
    files: list[Definitions] = Field(min_length=1, max_length=1000)
    dry_run: bool = False
    prune: bool = Field(False, description="Delete what these sources own and no longer define.")
    adopt: bool = Field(False, description="Take over what was defined elsewhere.")
    commit: Annotated[str, Field(pattern=f"^{COMMIT}$")] | None = Field(
        None, description="The git commit that the files are from."
    )
    dirty: bool = Field(False, description="They have changes that the commit lacks.")


class Change(BaseModel):
    kind: Kind
    name: str
    action: Action
    note: str = ""
    before: dict[str, Any] | None = None
    after: dict[str, Any] | None = None


class Outcome(BaseModel):
    dry_run: bool
    number: int | None = Field(None, description="That of its record. Null in a dry run.")
    changes: list[Change]
    missing: list[str] = Field(description="In a dry run, the checksums and digests to upload.")


_DURATIONS = {
    field
    for field, hint in get_type_hints(TaskSpec, include_extras=True).items()
    if hint in (Duration, Duration | None)
}
_FIRST = ("name", "description", "tags", "cron", "dialect", "every", "at", "timezone", "on")
_LAST = ("defaults", "steps", "after", "when", "if")


def task_fields(spec: TaskSpec) -> dict[str, Any]:
    """The definition as a person would write it, without the fields at their defaults."""
    fields = spec.model_dump(mode="json", exclude_defaults=True, exclude={"steps", "defaults"})
    for name, param in spec.params.items():
        # Left out, the type would be guessed from the default.
        fields["params"][name] = {"type": param.type} | fields["params"][name]
    if spec.on:
        fields["on"] = on_fields(spec.on)
    if spec.ping:
        fields["ping"] = {"grace": _with_units(spec.ping.grace)} | {
            name: text for name, text in spec.ping if isinstance(text, str)
        }
    # A step's field at its default still overrides what the step inherits, so these stay as given.
    if spec.defaults is not None:
        fields["defaults"] = _for_reading(spec.defaults.model_dump(mode="json"))
    if spec.steps:
        fields["steps"] = [_step_fields(step) for step in spec.steps]
    return _for_reading(fields)


def on_fields(entries: list[On]) -> list[Any]:
    written = [entry.model_dump(mode="json") for entry in entries]
    for fields in (each for each in written if isinstance(each, dict)):
        fields.update({f: _with_units(fields[f]) for f in ("settle", "debounce") if f in fields})
    return written


def _step_fields(step: Step) -> dict[str, Any]:
    brief = step.model_dump(mode="json", exclude_defaults=True)
    return _for_reading(step.model_dump(mode="json") | brief)


def _for_reading(fields: dict[str, Any]) -> dict[str, Any]:
    if (terms := fields.get("approval")) and "timeout" in terms:
        fields = fields | {"approval": terms | {"timeout": _with_units(terms["timeout"])}}
    order = [*_FIRST, *(field for field in fields if field not in _FIRST + _LAST), *_LAST]
    return {
        field: _with_units(fields[field]) if field in _DURATIONS else fields[field]
        for field in order
        if field in fields
    }


def _with_units(seconds: float | None) -> str | float | None:
    is_exact = seconds and parse_duration(format_duration(seconds)) == seconds
    return format_duration(seconds) if seconds and is_exact else seconds


def calendar_fields(spec: CalendarSpec) -> dict[str, Any]:
    fields = spec.model_dump(mode="json", exclude_defaults=True)
    for index, dates in enumerate(spec.dates):
        if dates.start == dates.end and not dates.note:
            fields["dates"][index] = dates.start.isoformat()
    return fields


def differing(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    """The fields that differ. They are compared as JSON, because Python takes true for 1."""
    return [
        field
        for field in {**old, **new}
        if (field in old) != (field in new)
        or json.dumps(old[field], sort_keys=True) != json.dumps(new[field], sort_keys=True)
    ]


def changed_fields(old: TaskSpec, new: TaskSpec) -> list[str]:
    return differing(task_fields(old), task_fields(new))
