"""A task's parameters. Their values reach a process as variables, never as part of a command."""

import math
import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Annotated, Literal, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    model_validator,
)

from tickwork.core.errors import Invalid
from tickwork.core.values import VariableName

T = TypeVar("T")

MAX_PARAMS = 100
MAX_TEXT = 4096
MAX_WHOLE = 2**63
PREFIX = "TICKWORK_PARAM_"

Plain = str | bool | int | float


def _plain(value: object) -> Plain:
    if isinstance(value, str):
        if len(value) > MAX_TEXT or "\0" in value:
            raise ValueError(f"Use at most {MAX_TEXT:,} characters, and no NUL.")
        return value
    if isinstance(value, int | float) and abs(value) < MAX_WHOLE:
        return value
    raise ValueError("Give text, true, false or a number of up to 18 digits.")


Value = Annotated[Plain, PlainValidator(_plain, json_schema_input_type=Plain)]


class Param(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    type: Literal["string", "integer", "number", "boolean"] = "string"
    default: Value | None = None
    choices: list[Value] | None = Field(None, min_length=1, max_length=1000)
    required: bool = False
    description: str = Field("", max_length=1000)

    @model_validator(mode="before")
    @classmethod
    def _take_type_from_default(cls, given: object) -> object:
        if not isinstance(given, dict) or "type" in given:
            return given
        example = given.get("default")
        if example is None and isinstance(choices := given.get("choices"), list) and choices:
            example = choices[0]
        kinds: dict[object, str] = {bool: "boolean", int: "integer", float: "number"}
        return {**given, "type": kinds.get(type(example), "string")}

    @model_validator(mode="after")
    def _agree(self) -> Self:
        if self.choices and len(self._typed_choices) < len(self.choices):
            raise ValueError("Two of the choices are the same.")
        if self.default is not None:
            if self.required:
                raise ValueError("A required parameter cannot have a default.")
            self.read(self.default)
        return self

    def read(self, value: Plain) -> Plain:
        """The value as this type. Text is read too, as forms and command lines give only text."""
        typed = self._as_type(value)
        if self.choices and typed not in self._typed_choices:
            raise ValueError(f"Choose from: {', '.join(map(as_text, self.choices))[:300]}.")
        return typed

    @cached_property
    def _typed_choices(self) -> frozenset[Plain]:
        return frozenset(map(self._as_type, self.choices or []))

    def _as_type(self, value: Plain) -> Plain:
        text = as_text(value)
        if self.type == "string":
            return text
        if self.type == "boolean" and text in ("true", "false"):
            return text == "true"
        if self.type != "boolean" and re.fullmatch(r"[-+]?[0-9]{1,18}", text):
            return int(text)
        is_decimal = re.fullmatch(r"[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?", text)
        if self.type == "number" and is_decimal and math.isfinite(float(text)):
            return _plain(float(text))
        wanted = {"integer": "a whole number", "number": "a number", "boolean": "true or false"}
        raise ValueError(f"{text[:40]!r} is not {wanted[self.type]}.")


def _short_form(given: object) -> object:
    return {"default": given} if isinstance(given, Plain) else given


def _distinct_in_capitals(by_name: dict[str, T]) -> dict[str, T]:
    if len({name.upper() for name in by_name}) < len(by_name):
        raise ValueError("Two names differ only in case, and would give one variable.")
    return by_name


Declarations = Annotated[
    dict[VariableName, Annotated[Param, BeforeValidator(_short_form)]],
    Field(max_length=MAX_PARAMS),
    AfterValidator(_distinct_in_capitals),
]
Values = Annotated[
    dict[VariableName, Value], Field(max_length=MAX_PARAMS), AfterValidator(_distinct_in_capitals)
]


def defaults(declared: Mapping[str, Param]) -> dict[str, Plain]:
    return {name: p.read(p.default) for name, p in declared.items() if p.default is not None}


def check(declared: Mapping[str, Param], given: Mapping[str, Plain]) -> dict[str, Plain]:
    """The given values, each as its declared type. Raises `Invalid` unless all are in order."""
    if problems := list(_problems(declared, given)):
        raise Invalid({"params": " ".join(problems[:5])})
    return {name: declared[name].read(value) for name, value in given.items()}


def _problems(declared: Mapping[str, Param], given: Mapping[str, Plain]) -> Iterator[str]:
    for name, value in given.items():
        if name not in declared:
            yield f"The task declares no parameter {name!r}."
            continue
        try:
            declared[name].read(value)
        except ValueError as error:
            yield f"{name}: {error}"
    yield from (
        f"{name} is required." for name, p in declared.items() if p.required and name not in given
    )


def as_text(value: Plain) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def as_variables(values: Mapping[str, Plain]) -> dict[str, str]:
    return {PREFIX + name.upper(): as_text(value) for name, value in values.items()}
