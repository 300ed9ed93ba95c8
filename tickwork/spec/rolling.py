"""A broadcast that goes through its group a few nodes at a time."""

import re
from typing import Annotated, Any

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PlainValidator,
    ValidatorFunctionWrapHandler,
    WithJsonSchema,
    WrapValidator,
)

from tickwork.common.errors import Invalid
from tickwork.spec.values import validate

_AMOUNT = re.compile(r"([0-9]{1,6}) ?(%?)")
_SCHEMA = WithJsonSchema({"type": ["integer", "string"], "examples": [2, "25%"]})


def _amount(given: object, least: int) -> int | str:
    found = _AMOUNT.fullmatch(str(given).strip()) if isinstance(given, int | str) else None
    if not found or int(found[1]) < least or (found[2] and int(found[1]) > 100):
        raise ValueError(f"Give a whole number from {least}, or a percentage such as 25%.")
    return f"{int(found[1])}%" if found[2] else int(found[1])


class Rolling(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    at_once: Annotated[int | str, PlainValidator(lambda given: _amount(given, 1)), _SCHEMA] = Field(
        1, description="How many nodes at once. A percentage is rounded down, but not to 0."
    )
    max_failures: Annotated[int | str, PlainValidator(lambda given: _amount(given, 0)), _SCHEMA] = (
        Field(0, description="Once more nodes than this have failed, no further one starts.")
    )

    def nodes_at_once(self, nodes: int) -> int:
        return max(1, _share(self.at_once, nodes))

    def failures_allowed(self, nodes: int) -> int:
        return _share(self.max_failures, nodes)


def _share(amount: int | str, nodes: int) -> int:
    return amount if isinstance(amount, int) else nodes * int(amount.removesuffix("%")) // 100


def _one_or_the_other(given: Any, as_declared: ValidatorFunctionWrapHandler) -> Any:
    """Pydantic would report a mistake once for each member of the union."""
    try:
        return validate(Rolling, given) if isinstance(given, dict) else as_declared(given)
    except Invalid as refusal:
        raise ValueError(str(refusal)) from None
    except ValueError:
        raise ValueError("Give true, false, or {at_once: 2, max_failures: 0}.") from None


Broadcast = Annotated[bool | Rolling, WrapValidator(_one_or_the_other)]
