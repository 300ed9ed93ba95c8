"""A step's `approval`: who may let the workflow go on, and what they are shown."""

import re
from collections.abc import Callable
from typing import Annotated, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    SerializerFunctionWrapHandler,
    model_serializer,
)

from tickwork.spec.values import Duration, unix_text

LONGEST_VALUE = 1000
MOST_VALUES = 20
_PLACEHOLDER = re.compile(r"\$\$\{|\$\{([^{}]*)\}")


def _with_few_values(message: str) -> str:
    if sum(map(bool, _PLACEHOLDER.findall(message))) > MOST_VALUES:
        raise ValueError(f"Show at most {MOST_VALUES} values.")
    return unix_text(message)


def _above_zero(seconds: float) -> float:
    if not seconds:
        raise ValueError("A timeout must be above 0. Leave it out for none.")
    return seconds


class ApprovalTerms(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    role: Literal["operator", "editor", "admin"] = Field(
        "operator", description="The least role that may approve or reject."
    )
    message: Annotated[str, Field(max_length=2000), AfterValidator(_with_few_values)] = Field(
        "",
        description="What is asked. `${STEP.OUTPUT}` and `${params.NAME}` are filled in, and "
        "`$${` gives `${`.",
    )
    timeout: Annotated[Duration, AfterValidator(_above_zero)] | None = Field(
        None, description="It fails if nobody has decided by then. Paused time does not count."
    )
    allow_requester: bool = Field(
        True, description="Whether whoever asked for the run may approve."
    )

    @model_serializer(mode="wrap")
    def _as_written(self, dump: SerializerFunctionWrapHandler):  # type: ignore[no-untyped-def]
        return {name: value for name, value in dump(self).items() if name in self.model_fields_set}

    @property
    def references(self) -> list[str]:
        found = (match[1] for match in _PLACEHOLDER.finditer(self.message))
        return [text.strip() for text in found if text is not None]

    def filled_message(self, value_of: Callable[[str], str]) -> str:
        """In one pass, so a value that looks like a placeholder stays as it is."""

        def fill(match: re.Match[str]) -> str:
            value = "${" if match[1] is None else value_of(match[1].strip())
            return value[:LONGEST_VALUE] + "…" * (len(value) > LONGEST_VALUE)

        return _PLACEHOLDER.sub(fill, self.message)
