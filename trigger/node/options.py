"""What a node offers, and where it keeps its files."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from trigger.runner.protocol import Hello


@dataclass(frozen=True)
class Options:
    name: str
    groups: list[str]
    slots: int
    cpus: float
    memory: int
    allowed_users: list[str]
    env: dict[str, str]
    is_unconfined: bool
    home: Path
    journal_days: int
    journal_mib: int

    def confinement(self, runner: Hello) -> str:
        """How this node confines its tasks; empty if it does not."""
        return "" if self.is_unconfined else runner.confinement

    @property
    def folder(self) -> Path:
        """Holds the node's journal, its scripts and its runner's socket."""
        return self.home / "nodes" / self.name
