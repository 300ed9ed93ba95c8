"""Starting a task's main process, once the spawner has its user and cgroup."""

# pathlib would be a large part of what a start costs.
# ruff: noqa: PTH113, PTH118

from __future__ import annotations

import errno
import os
import signal
from collections.abc import Callable
from typing import NamedTuple

from trigger.runner.errors import StartError
from trigger.runner.isolation import confinement
from trigger.runner.starts.spawn_call import spawn_in_new_session

_Execute = Callable[[str, list[str], dict[str, str], dict[int, int]], int]


class Request(NamedTuple):
    argv: list[str]
    env: dict[str, str]
    stdin: str | None
    workdir: str
    control: str  # The task's named pipe.
    cgroup: str | None
    next_cgroup: str | None  # Where to wait afterwards: the next task will probably start there.
    user: str
    uid: int
    gid: int
    groups: list[int]
    lease_until: float  # It may wait behind a start that hangs, and must not begin after this.
    is_unlisted: bool = False  # Whether its user is not in the machine's /etc/passwd.
    confinement: tuple[str, dict[str, str]] | None = None  # The way, and the rules.
    is_routine: bool = False  # It becomes the user by itself.


def spawn(request: Request, descriptors: dict[int, int]) -> int:
    """`descriptors` maps each of the task's to one of ours."""
    if request.confinement is None:
        return _start(request, descriptors, spawn_in_new_session)
    # There is no way back from confinement, so it takes a `fork`. `exec` closes the pipe.
    reading, writing = os.pipe()
    with os.fdopen(reading, errors="replace") as failure:
        with os.fdopen(writing, "w", errors="replace") as report:
            if (pid := os.fork()) == 0:
                try:
                    _confine(*request.confinement)
                    _start(request, descriptors, _become_task)
                except Exception as error:
                    print(error, end="", file=report, flush=True)
                finally:
                    os._exit(1)
        if why := failure.read():
            os.waitpid(pid, 0)
            raise StartError(why)
    return pid


def _confine(way: str, rules: dict[str, str]) -> None:
    try:
        confinement.enter(way, rules)
    except OSError as error:
        raise StartError(f"The task cannot be confined ({way}): {error}") from None


def _become_task(
    program: str, argv: list[str], env: dict[str, str], descriptors: dict[int, int]
) -> int:
    os.setsid()
    for its, ours in descriptors.items():
        os.dup2(ours, its)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    os.execve(program, argv, env)


def _start(request: Request, descriptors: dict[int, int], execute: _Execute) -> int:
    try:
        os.chdir(request.workdir)
    except OSError as error:
        raise StartError(
            f"User {request.user} cannot enter the working folder {request.workdir}: "
            f"{error.strerror}"
        ) from None
    try:
        return execute(_find_program(request), request.argv, request.env, descriptors)
    except OSError as error:
        if error.errno == errno.E2BIG:
            raise StartError("The command or its environment is too long for this system") from None
        raise StartError(
            f"User {request.user} cannot run {request.argv[0]}: {error.strerror}"
        ) from None
    finally:
        os.chdir("/")


def _find_program(request: Request) -> str:
    name = request.argv[0]
    if "/" in name:
        return name
    search_path = request.env["PATH"]
    for folder in search_path.split(":"):
        path = os.path.join(folder, name)
        if os.access(path, os.X_OK) and os.path.isfile(path):
            return path
    raise StartError(f"The interpreter {name} is not on the task's PATH ({search_path})")
