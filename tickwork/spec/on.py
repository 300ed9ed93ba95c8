"""The events that start a task: the entries of its field `on`."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SerializerFunctionWrapHandler,
    model_serializer,
    model_validator,
)

from tickwork.common import file_patterns, names
from tickwork.schedules import format_duration
from tickwork.spec.params import MAX_PARAMS, Declarations, Value, as_text
from tickwork.spec.values import Argument, Duration, SecretName, VariableName

MAX_ENTRIES = 50
MAX_AWAITED = 20

Kind = Literal["task", "webhook", "file", "boot"]
KINDS: tuple[Kind, ...] = ("task", "webhook", "file", "boot")
_FORMS = "{task: NAME}, {webhook: {secret: NAME}}, {file: PATTERN} or boot"


class TaskRef(NamedTuple):
    project: str
    name: str

    @classmethod
    def read(cls, text: str, own_project: str) -> Self:
        project, _, name = text.rpartition("/")
        return cls(project or own_project, name)

    def seen_from(self, project: str) -> str:
        return self.name if self.project == project else str(self)

    def as_input(self, project: str) -> str:
        """What its outputs and artifacts go by."""
        return self.seen_from(project).replace("/", ".")

    def __str__(self) -> str:
        return f"{self.project}/{self.name}"


def _task_name(text: str) -> str:
    if not all(map(names.is_name, text.split("/", 1))):
        raise ValueError(f"Name a task, or another project's as PROJECT/TASK. {names.RULE}")
    return text


def _field_path(text: str) -> str:
    if len(text) > 255 or not all(text.split(".")) or text.startswith("$.") or "[" in text:
        raise ValueError("Name a field by its path, such as repository.name or commits.0.id.")
    return text


def _one_or_more(given: object) -> object:
    return [given] if isinstance(given, str | dict) else given


def _as_choices(given: object) -> object:
    return given if isinstance(given, list) else [given]


FieldPath = Annotated[str, AfterValidator(_field_path)]
TaskNames = Annotated[
    list[Annotated[str, AfterValidator(_task_name)]],
    Field(min_length=1, max_length=MAX_AWAITED),
    BeforeValidator(_one_or_more),
]
Choices = Annotated[list[Value], Field(min_length=1, max_length=100), BeforeValidator(_as_choices)]


class Webhook(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    secret: SecretName = Field(description="The name of the secret that senders must prove.")
    params: dict[VariableName, FieldPath] = Field(
        {}, max_length=MAX_PARAMS, description="For a parameter, the body's field that fills it."
    )
    filter: dict[FieldPath, Choices] = Field(
        {},
        max_length=20,
        description="For a field of the body, the value or the values that it must have. "
        "A `*` stands for any text.",
    )

    @model_serializer(mode="wrap")
    def _as_written(self, dump: SerializerFunctionWrapHandler):  # type: ignore[no-untyped-def]
        fields = {name: value for name, value in dump(self).items() if value}
        for path, choices in fields.get("filter", {}).items():
            fields["filter"][path] = choices if choices[1:] else choices[0]
        return fields


class On(BaseModel):
    """One kind of event."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    task: TaskNames | None = Field(
        None,
        description="A run of this task has ended. With a list, all have succeeded for one due "
        "date. Another project's is `PROJECT/TASK`.",
    )
    when: Literal["success", "failure", "always"] = Field(
        "success", description="With `task`: how its run must have ended."
    )
    webhook: Webhook | None = Field(None, description="A request to `/hooks/PROJECT/TASK`.")
    file: Argument | None = Field(
        None, description="A file that matches this pattern has come, on the task's node or group."
    )
    settle: Duration = Field(10, description="With `file`: how long it must not have changed.")
    boot: bool = Field(False, description="A node's machine has booted. Short form: `boot`.")
    debounce: Duration = Field(
        0, description="Wait until no further event has come for this long, and make one run."
    )

    @model_validator(mode="before")
    @classmethod
    def _short_form(cls, given: object) -> object:
        if not isinstance(given, dict | cls) and given != "boot":
            raise ValueError(f"Write {_FORMS}.")
        return {"boot": True} if given == "boot" else given

    @model_serializer(mode="wrap")
    def _as_written(self, dump: SerializerFunctionWrapHandler):  # type: ignore[no-untyped-def]
        fields: dict[str, Any] = {
            name: value
            for name, value in dump(self).items()
            if getattr(self, name) != On.model_fields[name].default
            or (name == "when" and self.task)
        }
        if self.task and not self.task[1:]:
            fields["task"] = self.task[0]
        return "boot" if fields == {"boot": True} else fields

    @property
    def kinds(self) -> list[Kind]:
        return [kind for kind in KINDS if getattr(self, kind) not in (None, False)]

    @property
    def kind(self) -> Kind:
        return self.kinds[0]

    def sources(self, own_project: str) -> list[TaskRef]:
        return [TaskRef.read(text, own_project) for text in self.task or []]

    def describe(self) -> str:
        """It follows the word "when"."""
        later = f", after {format_duration(self.debounce)} of quiet" if self.debounce else ""
        if self.task and self.task[1:]:
            listed = f"{', '.join(self.task[:-1])} and {self.task[-1]}"
            return f"{listed} have succeeded for one due date{later}"
        if self.task:
            verb = {"success": "succeeds", "failure": "fails", "always": "ends"}[self.when]
            return f"{self.task[0]} {verb}{later}"
        if self.webhook:
            tests = " and ".join(
                f"{path} is {' or '.join(map(as_text, choices))}"
                for path, choices in self.webhook.filter.items()
            )
            return f"its webhook is called{tests and f' and {tests}'}{later}"
        return f"a file {self.file} comes{later}" if self.file else f"a node boots{later}"


Entries = Annotated[list[On], Field(max_length=MAX_ENTRIES), BeforeValidator(_one_or_more)]


def secret_names(entries: Sequence[On]) -> set[str]:
    """These only check who calls. No run is given them."""
    return {entry.webhook.secret for entry in entries if entry.webhook}


def problems(entries: Sequence[On], declared: Declarations) -> Iterator[str]:
    for number, entry in enumerate(entries, 1):
        if entry in entries[: number - 1]:
            yield f"Item {number} is given twice."
        yield from (f"Item {number}: {problem}" for problem in _problems_of(entry, declared))


def _problems_of(entry: On, declared: Declarations) -> Iterator[str]:
    if len(entry.kinds) != 1:
        yield f"Give one of {_FORMS}."
        return
    if entry.file is not None and (problem := file_patterns.problem(entry.file)):
        yield problem
    for field, kind in (("when", "task"), ("settle", "file")):
        if entry.kind != kind and getattr(entry, field) != On.model_fields[field].default:
            yield f"`{field}` goes with `{kind}`."
    if entry.task and entry.task[1:] and entry.when != "success":
        yield "Several tasks can only be awaited to succeed. Give each an item of its own."
    if entry.task and len(set(entry.task)) < len(entry.task):
        yield "Name each task once."
    yield from _unfit_params(entry, declared)


def _unfit_params(entry: On, declared: Declarations) -> Iterator[str]:
    filled = entry.webhook.params if entry.webhook else {}
    for name in filled:
        if name not in declared:
            yield f"The task declares no parameter {name!r}. Add it to `params`."
    for name, param in declared.items():
        if param.required and name not in filled:
            yield f"This event gives no value for {name}, so that needs a default."
