"""The TICKWORK_INPUT_ variables. One that could stand for two values is not set."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field

from tickwork.spec.variables import INPUT_PREFIX, input_variable

MAX_INPUT_BYTES = 256 * 1024


@dataclass
class Inputs:
    values: dict[str, str] = field(default_factory=dict)
    # For each variable that is not set: the two outputs that would have shared it.
    clashes: dict[str, str] = field(default_factory=dict)
    # For each that is too long to be set: the file that holds it, if the run gets one.
    too_long: dict[str, str] = field(default_factory=dict)

    def add(self, published: Iterable[tuple[str, Mapping[str, str]]]) -> None:
        """Take the outputs of one run's upstream steps. They hide those that were added before."""
        origins: dict[str, str] = {}
        for step, outputs in published:
            for name, value in outputs.items():
                origin = f"{name} of step {step}" if step else f"{name} of a run before it"
                for variable in map(input_variable, [name, f"{step}__{name}"] if step else [name]):
                    if variable not in origins:
                        origins[variable], self.values[variable] = origin, value
                        self.clashes.pop(variable, None)
                        self.too_long.pop(variable, None)
                    elif self.values.get(variable, value) != value:
                        del self.values[variable]
                        self.clashes[variable] = f"{origins[variable]} and {origin}"

    def leave_out(self, step: str, names: Iterable[str], path: str) -> None:
        for variable in (
            input_variable(each) for name in names for each in (name, f"{step}__{name}")
        ):
            self.values.pop(variable, None)
            self.too_long[variable] = path

    def problem_with(self, used: Collection[str]) -> str:
        """Why a job that uses these variables must not start. Empty if none of them is left out."""
        if named := self.too_long.keys() & used:
            path = self.too_long[min(named)]
            advice = f". Read $TICKWORK_INPUTS/{path}" if path else ""
            return f"{min(named)} is too long for a variable{advice}"
        if not (named := self.clashes.keys() & used):
            return ""
        return (
            f"{min(named)} could be two different outputs: {self.clashes[min(named)]}. "
            f"Rename one, or in a workflow use {INPUT_PREFIX}STEP__NAME"
        )


def named_in(code: str) -> frozenset[str]:
    return frozenset(re.findall(rf"{INPUT_PREFIX}[A-Z0-9_]+", code))


def size_of(published: Iterable[tuple[str, Mapping[str, str]]]) -> int:
    return sum(len(f"{s}{n}{v}".encode()) for s, each in published for n, v in each.items())
