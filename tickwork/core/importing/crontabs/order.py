"""Which crontabs to import, and where their jobs are to run."""

from collections.abc import Mapping
from itertools import chain
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from tickwork.schedules import ScheduleError, load_zone
from tickwork.schedules.crontab import Note
from tickwork.schedules.crontab.text import UNREADABLE, lines_of
from tickwork.spec.run_options import Problems
from tickwork.spec.task import refuse
from tickwork.spec.values import Name, UserName, validate

MAX_BYTES = 256 * 1024
MAX_LINES = 10_000
MAX_FILES = 1000
TOO_LARGE = f"One import takes at most {MAX_BYTES // 1024} KiB and {MAX_LINES:,} lines."


class CrontabFile(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    text: str
    path: str = Field("", max_length=4096, description="Where cron reads it, if that is known.")
    system: bool = Field(False, description="Whether a user's name follows each schedule.")
    user: UserName | None = Field(None, description="Whose it is. Required unless `system`.")


class CrontabImport(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    files: list[CrontabFile] = Field(min_length=1, max_length=MAX_FILES)
    node: Name | None = None
    group: Name | None = None
    timezone: str = Field("UTC", description="The zone of the machine that cron runs on.")
    dry_run: bool = False
    watch: bool = Field(False, description="Make watched jobs, which cron goes on running.")

    @property
    def place(self) -> str:
        return self.node or self.group or ""


def read_order(data: Mapping[str, Any]) -> CrontabImport:
    order = validate(CrontabImport, data)
    refuse(chain(_file_problems(order.files), _place_problems(order), _watch_problems(order)))
    return order


def _file_problems(files: list[CrontabFile]) -> Problems:
    texts = [file.text for file in files]
    lines = sum(text.count("\n") or text.count("\r") for text in texts)
    if sum(map(len, texts)) > MAX_BYTES or lines > MAX_LINES:
        yield "files", TOO_LARGE
    if any(not (file.system or file.user) for file in files):
        yield "user", "Name the user whose crontab this is."


def _watch_problems(order: CrontabImport) -> Problems:
    """The wrapped crontab takes the place of this one, so no line may be damaged."""
    if order.watch and len({file.path for file in order.files}) < len(order.files):
        yield "files", "Give each crontab a path of its own."
    for file in order.files if order.watch else ():
        for number, line in enumerate(lines_of(file.text), 1):
            if UNREADABLE in line:
                yield (
                    "files",
                    str(Note(number, "This is not UTF-8 text. Save it as that.", file.path)),
                )


def _place_problems(order: CrontabImport) -> Problems:
    if order.node and order.group:
        yield "node", "Give a node or a group, not both."
    if not (order.place or order.dry_run or order.watch):
        yield "node", "Say where the jobs run: on one node, as under cron, or in a group."
    try:
        load_zone(order.timezone)
    except ScheduleError as error:
        yield "timezone", str(error)
