"""What a crontab holds. Lines are counted from 1."""

from collections.abc import Mapping
from dataclasses import dataclass, field

REBOOT = "@reboot"


class BadLine(ValueError):
    """Why a line cannot be imported."""


@dataclass(frozen=True)
class Note:
    line: int | None  # None if it is about no one line.
    message: str
    file: str = ""

    def __str__(self) -> str:
        place = ", ".join(filter(None, [self.file, f"line {self.line}" if self.line else ""]))
        return f"{place}: {self.message}" if place else self.message


@dataclass(frozen=True)
class Variable:
    line: int
    name: str
    value: str


@dataclass(frozen=True)
class Job:
    line: int
    schedule: str  # As written, with one space between fields.
    cron: str | None  # The same with each `~` settled; None for @reboot.
    user: str | None
    command: str
    stdin: str | None
    env: Mapping[str, str]  # What the file has set above it, and no defaults.
    comment: str
    mails_only_failures: bool = False  # cronie's `-n`.

    @property
    def timezone(self) -> str | None:
        return self.env.get("CRON_TZ") or None


@dataclass
class Crontab:
    jobs: list[Job] = field(default_factory=list)
    variables: list[Variable] = field(default_factory=list)
    commented_out: list[int] = field(default_factory=list)  # The lines of disabled jobs.
    errors: list[Note] = field(default_factory=list)
