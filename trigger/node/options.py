"""What a node offers, and where it keeps its files."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from tickwork.common import data_folder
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
    program: Path | None = None  # The file that an agent was started from.

    def confinement(self, runner: Hello) -> str:
        """How this node confines its tasks; empty if it does not."""
        return "" if self.is_unconfined else runner.confinement

    @property
    def folder(self) -> Path:
        """Holds the node's journal, its scripts and its runner's socket."""
        return data_folder.of_node(self.home, self.name)

    @property
    def lock_file(self) -> Path:
        """The one process of this node holds a lock on it."""
        return self.folder / "trigger.lock"
