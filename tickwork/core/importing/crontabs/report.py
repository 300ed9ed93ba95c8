"""What an import tells: the same for a preview, the command, the API and the console."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, Field

from tickwork.schedules.crontab import Note

# Follows the author of each version that an import saves, which tells it from a person's edit.
SIGNATURE = " (crontab import)"

Outcome = Literal["new", "unchanged", "updated", "kept"]


class ImportedJob(BaseModel):
    name: str
    file: str
    line: int
    command: str = Field(description="As the crontab has it.")
    user: str
    schedule: str = Field(description="In words.")
    timezone: str
    next_times: list[datetime]
    outcome: Outcome | None = Field(None, description="`kept`: it was edited, and stays so.")


class Instruction(BaseModel):
    text: str
    commands: list[str] = []


class WrappedCrontab(BaseModel):
    path: str
    text: str = Field(description="The whole crontab, with its secret ping URLs.")


class ImportReport(BaseModel):
    tasks: list[dict[str, Any]] = Field([], description="Each job's task, as the crontab has it.")
    errors: list[Note] = Field([], description="The lines that cannot be imported.")
    warnings: list[Note] = []
    jobs: list[ImportedJob] = Field([], description="One for each of `tasks`, in their order.")
    allow_users: list[str] = Field([], description="Each needs an `--allow-user` on the node.")
    switch_over: list[Instruction] = []
    go_back: list[Instruction] = []
    crontabs: list[WrappedCrontab] = Field([], description="With `watch`, unless it is a dry run.")

    def warn(self, *warnings: Note) -> None:
        self.warnings = in_order([*self.warnings, *warnings])

    def warnings_on(self, job: ImportedJob) -> list[Note]:
        return [note for note in self.warnings if note.line == job.line and note.file == job.file]

    def general_warnings(self) -> list[Note]:
        """Those that are about no job's line."""
        lines = {(job.file, job.line) for job in self.jobs}
        return [note for note in self.warnings if (note.file, note.line) not in lines]

    def count(self, outcome: Outcome) -> int:
        return sum(job.outcome == outcome for job in self.jobs)

    @property
    def summary(self) -> str:
        words: dict[Outcome, str] = {
            "new": "new" if any("ping" in task for task in self.tasks) else "new and paused",
            "updated": "updated",
            "unchanged": "unchanged",
            "kept": "kept",
        }
        counts = [f"{self.count(key):,} {text}" for key, text in words.items() if self.count(key)]
        return ", ".join(counts)


def in_order(notes: list[Note]) -> list[Note]:
    return sorted(dict.fromkeys(notes), key=lambda note: (note.file, note.line or 0))
