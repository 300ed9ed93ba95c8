"""How a step names an earlier step's output, or a parameter of its workflow."""

from collections.abc import Collection
from typing import NamedTuple

_OF_PARAMETERS = "params"


class Reference(NamedTuple):
    step: str  # Empty for a parameter.
    name: str

    @classmethod
    def read(cls, text: str, param_names: Collection[str]) -> "Reference":
        """`STEP.OUTPUT`, `params.NAME` or `NAME`. Only a step's name can hold a dot."""
        step, _, name = text.rpartition(".")
        return cls("" if step == _OF_PARAMETERS and name in param_names else step, name)

    @property
    def may_mean_a_parameter(self) -> bool:
        return self.step in ("", _OF_PARAMETERS)
