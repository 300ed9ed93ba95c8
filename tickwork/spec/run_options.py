"""What a run executes, and how: the fields that tasks, steps and one-off runs share."""

import re
from collections.abc import Iterator
from datetime import timedelta
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from tickwork.common import names
from tickwork.spec.rolling import Broadcast
from tickwork.spec.routines import BuiltIn, Celery, HttpOrUrl, Sql
from tickwork.spec.values import (
    MIB,
    Argument,
    Cpus,
    Duration,
    Image,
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

    command: Pasted | None = Field(None, description="A line for the shell.")
    shell: Pasted | None = Field(
        None,
        description="The program that is given `-c` and `command`. By default its "
        "shebang's, or `/bin/sh`.",
    )
    script: Name | None = Field(None, description="The name of an uploaded script.")
    args: Annotated[list[Argument], BeforeValidator(split_arguments)] = Field(
        [], max_length=1000, description="The script's arguments. Text is split as a shell would."
    )
    interpreter: Words | None = Field(
        None,
        description="The words before the script, such as `java -jar`. By default, the "
        "file decides.",
    )
    http: HttpOrUrl | None = Field(None, description="A request to send. A URL alone is a GET.")
    sql: Sql | None = Field(None, description="Statements to execute.")
    celery: Celery | None = Field(None, description="A task for your own Celery workers.")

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

    group: Name = Field(names.DEFAULT, description="The group of nodes that may run it.")
    node: Name | None = Field(
        None, description="The one node that may run it. `group` is then ignored."
    )
    broadcast: Broadcast = Field(
        False,
        description="Each run goes to every live node of the group: all at once, or a few at a "
        "time with `{at_once: 2, max_failures: 0}`.",
    )
    priority: Priority = Field(5, description="Higher starts first.")
    cpus: Cpus | None = Field(None, description="The CPUs that it reserves on its node.")
    memory: Memory | None = Field(
        None, description="The memory that it reserves, and past which it is stopped."
    )
    locks: list[Name] = Field(
        [], max_length=MAX_LOCKS, description="The locks that it holds while it executes."
    )

    pause_mode: Literal["auto", "freeze", "checkpoint", "never"] = Field(
        "auto", description="How a running attempt is paused."
    )
    success_codes: list[ExitCode] = Field(
        [0], min_length=1, max_length=256, description="The exit codes that count as success."
    )
    timeout: Duration | None = Field(
        None, description="The longest that an attempt may take, not counting paused time."
    )
    stop_grace: Duration = Field(10, description="The time from SIGTERM to SIGKILL.")
    background: Literal["auto", "wait"] = Field(
        "auto", description="`wait` also waits for idle processes that the main one leaves."
    )
    system_env: bool = Field(
        False, description="Give it the node's `LANG` and `/etc/environment`, as cron does."
    )
    retries: Annotated[Whole, Field(ge=0, le=1000)] = Field(
        0, description="Further attempts after one has failed or crashed."
    )
    retry_delay: Duration = Field(
        10, description="The wait before the first retry. It doubles with each."
    )
    retry_max_delay: Duration = Field(
        DEFAULT_MAX_DELAY,
        description="The longest wait. The default gives way to a longer `retry_delay`.",
    )

    env: dict[VariableName, Argument] = Field(
        {},
        max_length=1000,
        description="Variables. A value may use others, as in `$PATH:/opt/bin`.",
    )
    secrets: list[SecretName] = Field(
        [], max_length=100, description="Secrets, each given as a variable of its name."
    )
    stdin: str | None = Field(
        None, max_length=MAX_DEFINITION_BYTES, description="Text for standard input."
    )
    bundle: Name | None = Field(
        None,
        description="The bundle, in a private copy of which it starts. In a file, also the path "
        "of a folder or an archive.",
    )
    setup: Pasted | None = Field(
        None,
        description="A command that prepares the bundle, such as `npm ci`. Each node runs it once "
        "for a version, and keeps the result.",
    )
    image: Image | None = Field(
        None, description="The container image that it runs in, such as `python:3.13-slim`."
    )
    registry_login: SecretName | None = Field(
        None, description="The secret that holds `USER:PASSWORD` for the registry of `image`."
    )
    workdir: Pasted | None = Field(
        None,
        description="An absolute path, `~`, `~/PATH` or a folder of the bundle. By default an "
        "empty folder or the bundle's copy, cleared afterwards.",
    )
    user: UserName | None = Field(
        None, description="The OS user. By default the project's, or else the trigger's default."
    )
    max_log: Annotated[Whole, Field(ge=1024, le=1024 * MIB)] = Field(
        64 * MIB,
        description="Bytes of output kept for an attempt. Past that, the head and the tail "
        "are kept.",
    )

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
    def bundle_name(self) -> str | None:
        """A built-in routine reads no files, so it does without a bundle that it inherits."""
        return None if self.built_in else self.bundle

    @property
    def image_name(self) -> str | None:
        """Likewise, it runs on the node, whatever image it inherits."""
        return None if self.built_in else self.image

    @property
    def login_secret(self) -> str | None:
        return self.registry_login if self.image_name else None

    @property
    def secret_names(self) -> list[str]:
        """Every secret that a run of this needs."""
        of_routine = self.built_in.secret_names if self.built_in else []
        of_image = [self.login_secret] if self.login_secret else []
        return list(dict.fromkeys([*self.secrets, *of_routine, *of_image]))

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

    def _folder_problems(self) -> Problems:
        if self.setup is not None and not self.built_in:
            if not self.setup.strip():
                yield "setup", "Give a command, or leave this out."
            elif not self.bundle:
                yield "setup", "This prepares a bundle. Give `bundle` too, or put it in `command`."
        if self.workdir is None or re.match(r"/|~/|~\Z|\$\{\w", self.workdir):
            return
        if not (self.bundle_name and re.match(r"[^~$]", self.workdir)):
            yield "workdir", "Give an absolute path, or ~ or ~/PATH for the user's home folder."
        elif ".." in self.workdir.split("/"):
            yield "workdir", "Give a folder within the bundle, or an absolute path."

    def ignored_fields(self) -> Problems:
        """Ask a job's own definition: what a step inherits need not apply to it."""
        if self.built_in is None:
            return
        unused = {
            "stdin": bool(self.stdin),
            "bundle": bool(self.bundle),
            "setup": bool(self.setup),
            "image": bool(self.image),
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
        yield from self._folder_problems()
        if self.timeout == 0:
            yield "timeout", "A timeout must be above 0. Leave it out for none."
        if len(set(self.locks)) < len(self.locks):
            yield "locks", "Name each lock once. A run takes one place in it."
        if self.broadcast and self.node:
            yield "broadcast", "A broadcast goes to every node of a group, so leave `node` out."
        if len(self.model_dump_json().encode()) > MAX_DEFINITION_BYTES:
            largest = max(self, key=lambda item: len(str(item[1])))[0]
            yield largest, f"A definition may take at most {MAX_DEFINITION_BYTES // 1024} KiB."
