"""A task's parameters. Their values reach a process as variables, never as part of a command."""

import re
from collections.abc import Collection, Iterator, Mapping
from decimal import Decimal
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

from tickwork.common.errors import Invalid
from tickwork.common.json_numbers import spelling
from tickwork.spec.values import VariableName

T = TypeVar("T")

MAX_PARAMS = 100
MAX_TEXT = 4096
MAX_WHOLE = 2**63
PREFIX = "TICKWORK_PARAM_"

_WHOLE = re.compile(r"[-+]?[0-9]{1,18}")
_DECIMAL = re.compile(r"[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]{1,9})?")

Plain = str | bool | int | float


def require_plain(value: object) -> Plain:
    if isinstance(value, str):
        if len(value) > MAX_TEXT or "\0" in value:
            raise ValueError(f"Use at most {MAX_TEXT:,} characters, and no NUL.")
        return value
    if isinstance(value, int | float) and abs(value) < MAX_WHOLE:
        return value
    raise ValueError("Give text, true, false or a number of up to 18 digits.")


def _number_or_text(text: str) -> Plain:
    """A number only if every program would write that number as this same text."""
    number = int(text) if _WHOLE.fullmatch(text) else float(text)
    return number if str(number) == text and "e" not in text else text


def _as_typed(given: object) -> Plain:
    value = require_plain(given)
    return require_plain(_number_or_text(spelling(value))) if isinstance(value, float) else value


Value = Annotated[Plain, PlainValidator(_as_typed, json_schema_input_type=Plain)]


class Param(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    type: Literal["string", "integer", "number", "boolean"] = Field(
        "string", description="Left out, it is that of `default` or of the first choice."
    )
    default: Value | None = Field(
        None, description="The value if none is given. Without one, the variable is not set."
    )
    choices: list[Value] | None = Field(
        None, min_length=1, max_length=1000, description="The values allowed."
    )
    required: bool = Field(
        False, description="A value must be given. Not with a `default` or a schedule."
    )
    description: str = Field("", max_length=1000, description="Shown in the console's form.")

    @model_validator(mode="before")
    @classmethod
    def _take_type_from_default(cls, given: object) -> object:
        if not isinstance(given, dict) or "type" in given:
            return given
        example = given.get("default")
        if example is None and isinstance(choices := given.get("choices"), list) and choices:
            example = choices[0]
        kinds = {bool: "boolean", int: "integer", float: "number"}
        named = (name for kind, name in kinds.items() if isinstance(example, kind))
        return {**given, "type": next(named, "string")}

    @model_validator(mode="after")
    def _agree(self) -> Self:
        if self.choices and len(self._choice_texts) < len(self.choices):
            raise ValueError("Two of the choices are the same.")
        if self.default is not None:
            if self.required:
                raise ValueError("A required parameter cannot have a default.")
            if self.choices and self._amount(self.default) not in map(self._amount, self.choices):
                raise ValueError(self._choose)
            self._as_type(self.default)
        return self

    def read(self, value: Plain) -> Plain:
        """The value as this type, which checks its text and never rewrites it.

        So `100` and `2.5` become numbers, while `007` and `2.10` stay text.
        """
        typed = self._as_type(value)
        is_a_choice = not self.choices or as_text(typed) in self._choice_texts
        if not (is_a_choice or typed == self.default or self._amount(typed) in self._plain_choices):
            raise ValueError(self._choose)
        return typed

    @property
    def has_spelled_numbers(self) -> bool:
        """Whether a number in it would be written another way, were it not kept as text."""
        values = [*(self.choices or []), *([] if self.default is None else [self.default])]
        return self.type != "string" and any(isinstance(self._as_type(v), str) for v in values)

    @property
    def _choose(self) -> str:
        return f"Choose from: {', '.join(map(as_text, self.choices or []))[:300]}."

    @cached_property
    def _choice_texts(self) -> frozenset[str]:
        return frozenset(as_text(self._as_type(choice)) for choice in self.choices or [])

    @cached_property
    def _plain_choices(self) -> frozenset[object]:
        """`2.50` will do for the choice `2.5`. But a script that offers `01` may not know `1`."""
        typed = map(self._as_type, self.choices or [])
        return frozenset(self._amount(choice) for choice in typed if not isinstance(choice, str))

    def _amount(self, value: Plain) -> object:
        typed = self._as_type(value)
        return Decimal(as_text(typed)) if self.type in ("integer", "number") else typed

    def _as_type(self, value: Plain) -> Plain:
        text = as_text(value)
        if self.type == "string":
            return text
        if self.type == "boolean" and text in ("true", "false"):
            return text == "true"
        if self.type == "integer" and _WHOLE.fullmatch(text):
            return _number_or_text(text)
        if self.type == "number" and _DECIMAL.fullmatch(text):
            require_plain(float(text))
            return _number_or_text(text)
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


def why_not_without(declared: Mapping[str, Param], names: Collection[str]) -> str:
    """Why a run can no longer leave these without a value; empty if it can."""
    for name, default in defaults(declared).items():
        if name in names:
            return f"{name} had no value, and would now take the default {as_text(default)!r:.40}."
    return ""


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
