"""What a run needs besides a slot: CPUs, memory and named locks."""

from dataclasses import dataclass
from typing import Any

from tickwork.spec.kinds import RunKind
from tickwork.spec.task import TaskSpec
from tickwork.spec.values import format_size

UNLIMITED = 2**62


@dataclass(frozen=True)
class Resources:
    """CPUs are counted in thousandths, so that ten runs of 0.1 fill exactly one."""

    millicpus: int = 0
    memory: int = 0

    @classmethod
    def of(cls, cpus: float | None, memory: int | None, *, unset: int = 0) -> "Resources":
        return cls(
            unset if cpus is None else round(cpus * 1000), unset if memory is None else memory
        )

    @property
    def cpus(self) -> float:
        return self.millicpus / 1000

    def __bool__(self) -> bool:
        return bool(self.millicpus or self.memory)

    def __add__(self, other: "Resources") -> "Resources":
        if not (other.millicpus or other.memory):  # As for most runs, and far quicker.
            return self
        return Resources(self.millicpus + other.millicpus, self.memory + other.memory)

    def __sub__(self, other: "Resources") -> "Resources":
        if not (other.millicpus or other.memory):
            return self
        return Resources(self.millicpus - other.millicpus, self.memory - other.memory)

    def beyond(self, room: "Resources") -> "Resources":
        """Those of its two parts for which there is no room. To need none always fits."""
        return Resources(
            self.millicpus if self.millicpus > room.millicpus else 0,
            self.memory if self.memory > room.memory else 0,
        )

    def fits(self, room: "Resources") -> bool:
        return not (self and self.beyond(room))

    def __str__(self) -> str:
        cpus = f"{self.cpus:g} CPU{'' if self.cpus == 1 else 's'}" if self.millicpus else ""
        memory = f"{format_size(self.memory)} of memory" if self.memory else ""
        return " and ".join(filter(None, [cpus, memory]))


NOTHING = Resources()


@dataclass(frozen=True)
class ResourceRequest:
    amount: Resources = NOTHING
    locks: tuple[str, ...] = ()

    @classmethod
    def of(cls, spec: TaskSpec, *, is_node_run: bool = False) -> "ResourceRequest":
        """A workflow holds its own locks. A broadcast leaves everything to its node runs."""
        kind = RunKind.of(spec)
        if kind is RunKind.BROADCAST and not is_node_run:
            return cls()
        amount = NOTHING if kind is RunKind.WORKFLOW else Resources.of(spec.cpus, spec.memory)
        return cls(amount, tuple(sorted(spec.locks)))

    @classmethod
    def read(cls, millicpus: int, memory: int, locks: str) -> "ResourceRequest":
        return cls(Resources(millicpus, memory), tuple(locks.split()))

    @property
    def columns(self) -> dict[str, Any]:
        """As queue entries and attempts store it."""
        return {**vars(self.amount), "locks": " ".join(self.locks)}
