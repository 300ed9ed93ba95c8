"""What a run executes, and how: the fields that tasks, steps and one-off runs share."""

import re
from collections.abc import Iterator
from datetime import timedelta
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from tickwork.core import names
from tickwork.core.specs.routines import BuiltIn, Celery, HttpOrUrl, Sql
from tickwork.core.values import (
    MIB,
    Argument,
    Cpus,
    Duration,
    Memory,
    Name,
    Pasted,
    Priority,
    SecretName,
    UserName,
    VariableName,
    Whole,
    Words,
    split_arguments,
)

MAX_DEFINITION_BYTES = 256 * 1024
MAX_LOCKS = 16
DEFAULT_MAX_DELAY = 3600
# Of a program that takes its code after -c.
_SHEBANG = re.compile(r"#! ?(?:\S*/env +)?((?:\S*/)?(?:[a-z]{0,2}sh|python[0-9.]*)) *\n")

ExitCode = Annotated[Whole, Field(ge=0, le=255)]
Problems = Iterator[tuple[str, str]]


class Routine(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    command: Pasted | None = None
    shell: Pasted | None = None
    script: Name | None = None
    args: Annotated[list[Argument], BeforeValidator(split_arguments)] = Field([], max_length=1000)
    interpreter: Words | None = None
    http: HttpOrUrl | None = None
    sql: Sql | None = None
    celery: Celery | None = None

    @property
    def built_in(self) -> BuiltIn | None:
        return self.http or self.sql or self.celery

    @property
    def command_shell(self) -> str | None:
        """The program that runs `command`: `shell`, or that of a pasted script's shebang."""
        shebang = _SHEBANG.match(self.command or "")
        return self.shell or (shebang[1] if shebang else None)


ROUTINES = ("command", "script", "http", "sql", "celery")


class RunOptions(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    group: Name = names.DEFAULT
    node: Name | None = None
    broadcast: bool = False
    priority: Priority = 5
    cpus: Cpus | None = None
    memory: Memory | None = None  # In bytes.
    locks: list[Name] = Field([], max_length=MAX_LOCKS)

    pause_mode: Literal["auto", "freeze", "checkpoint", "never"] = "auto"
    success_codes: list[ExitCode] = Field([0], min_length=1, max_length=256)
    timeout: Duration | None = None
    stop_grace: Duration = 10
    background: Literal["auto", "wait"] = "auto"
    # With it, a run gets the node's LANG and /etc/environment, as under Debian's cron.
    system_env: bool = False
    retries: Annotated[Whole, Field(ge=0, le=1000)] = 0
    retry_delay: Duration = 10
    retry_max_delay: Duration = DEFAULT_MAX_DELAY

    env: dict[VariableName, Argument] = Field({}, max_length=1000)
    secrets: list[SecretName] = Field([], max_length=100)
    stdin: str | None = Field(None, max_length=MAX_DEFINITION_BYTES)
    workdir: Pasted | None = None
    user: UserName | None = None
    max_log: Annotated[Whole, Field(ge=1024, le=1024 * MIB)] = 64 * MIB

    @property
    def longest_retry_delay(self) -> float:
        """The default of `retry_max_delay` does not cut a longer `retry_delay` short."""
        if self.retry_max_delay == DEFAULT_MAX_DELAY:
            return max(self.retry_delay, DEFAULT_MAX_DELAY)
        return self.retry_max_delay

    def delay_after(self, attempt_number: int) -> timedelta:
        doubled = self.retry_delay * 2.0 ** min(attempt_number - 1, 64)
        return timedelta(seconds=min(doubled, self.longest_retry_delay))


class Job(RunOptions, Routine):
    """A routine with its options."""

    @property
    def routines(self) -> list[str]:
        """The fields that give a routine. There should be one."""
        return [kind for kind in ROUTINES if getattr(self, kind) is not None]

    @property
    def secret_names(self) -> list[str]:
        """Every secret that a run of this needs."""
        of_routine = self.built_in.secret_names if self.built_in else []
        return list(dict.fromkeys([*self.secrets, *of_routine]))

    def _routine_problems(self) -> Problems:
        kinds = self.routines
        if not kinds or (kinds == ["command"] and not (self.command or "").strip()):
            yield "command", f"Give one of: {', '.join(ROUTINES)}, steps."
        elif len(kinds) > 1:
            yield kinds[0], f"Give {kinds[0]} or {kinds[1]}, not both."
        for field in ("args", "interpreter"):
            if self.script is None and getattr(self, field):
                yield field, "This goes with a script. A command holds all of its own words."
        if self.shell is not None and not (self.command and self.shell.strip()):
            yield "shell", "This goes with a command, and names a program such as /bin/bash."
        elif self.shell and re.search(r"\s-|^\s|\s\Z", self.shell):
            yield "shell", "Give only the program. Set its options in the command, as with set -e."
        if (self.command or "").startswith("#!") and self.command_shell is None:
            yield "command", "This first line would be ignored. Upload it as a script instead."

    def ignored_fields(self) -> Problems:
        """Ask a job's own definition: what a step inherits need not apply to it."""
        if self.built_in is None:
            return
        unused = {
            "stdin": bool(self.stdin),
            "success_codes": self.success_codes != [0],
            "pause_mode": self.pause_mode == "checkpoint",
        }
        for field in (field for field, is_given in unused.items() if is_given):
            advice = " For an HTTP status, use `statuses`." * (field == "success_codes")
            yield field, f"This has no effect on {self.routines[0]}.{advice if self.http else ''}"
        if self.http and len({name.lower() for name in self.http.headers}) < len(self.http.headers):
            yield "http", "Two headers differ only in case, and just one would be sent."
        if self.celery and any(n != n.strip() for n in (self.celery.task, self.celery.queue)):
            yield "celery", "The task or the queue has a space at one end, so no worker knows it."

    def problems(self) -> Problems:
        yield from self._routine_problems()
        if self.workdir is not None and not re.match(r"/|~/|~\Z|\$\{\w", self.workdir):
            yield "workdir", "Give an absolute path, or ~ or ~/PATH for the user's home folder."
        if self.timeout == 0:
            yield "timeout", "A timeout must be above 0. Leave it out for none."
        if len(set(self.locks)) < len(self.locks):
            yield "locks", "Name each lock once. A run takes one place in it."
        if self.broadcast and self.node:
            yield "broadcast", "A broadcast goes to every node of a group, so leave `node` out."
        if len(self.model_dump_json().encode()) > MAX_DEFINITION_BYTES:
            largest = max(self, key=lambda item: len(str(item[1])))[0]
            yield largest, f"A definition may take at most {MAX_DEFINITION_BYTES // 1024} KiB."
