"""The shell script that is a container's first process, and the named pipes by which it is run.

The task's command, variables and input reach it through a pipe, so the engine never holds them,
and its output comes back through others, so a slow engine never delays it. It executes nothing
until it is given its order, which the runner does only with the tree in hand.

It writes these lines to `status`: `ready WATCHER`, `began` and `exited CODE`. Any other line is
its shell's: why the order failed, or that a signal has killed the task.

No shell tells SIGINT or SIGPIPE from an exit code. So the task has a subshell as its parent, which
the runner keeps stopped until it has read the task's status from the kernel.
"""

from __future__ import annotations

import os
import re
import shlex

from trigger.runner.errors import StartError
from trigger.runner.starts.execute import Request

PIPES = ("status", "lifeline", "order", "stdout", "stderr")

# A pipe is opened for writing first, so that no `open` waits for a runner that has died. The
# watcher kills all once the runner's end of the lifeline closes, so this must be a PID namespace.
# In its POSIX mode, Bash would not tell of a signal. The task gets a process group of its own, as
# outside a container, unless the image has no means to that.
_SCRIPT = """[ $$ = 1 ] || exit 1
command set +o posix 2>/dev/null
exec 3<>"$1/status" 2>&3
exec 4<>"$1/lifeline" 5<"$1/lifeline" 7<>"$1/order" 6<"$1/order" 4>&- 7>&-
exec 4<>"$1/stdout" 7<>"$1/stderr"
(trap '' HUP INT QUIT TERM USR1 USR2; read -r _ <&5; kill -9 -1) 2>&- 3>&- &
tickwork_task="echo ready $! >&3; $2"
(trap : HUP INT QUIT TERM USR1 USR2
if command -v setsid >/dev/null; then setsid /bin/sh -c "$tickwork_task" tickwork
elif [ "$BASH" ]; then set -m; (eval "$tickwork_task") & set +m; wait $!
else (eval "$tickwork_task"); fi; exit $?)
echo "exited $?" >&3
wait"""
_TASK = """tickwork_newline='\n'; IFS= read -r tickwork_order <&6 && eval "$tickwork_order\""""
_INPUT = "/dev/shm/tickwork-stdin"  # In memory. A grant may share that folder among containers.
_VARIABLE = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


def command(folder: str) -> list[str]:
    return ["/bin/sh", "-c", _SCRIPT, "tickwork", folder, _TASK]


def make_pipes(folder: str, uid: int, gid: int) -> dict[str, int]:
    """Return the runner's end of each. `folder` is where the task cannot replace them."""
    ends: dict[str, int] = {}
    try:
        os.mkdir(folder, 0o711)  # noqa: PTH102
        for name in PIPES:
            os.mkfifo(path := f"{folder}/{name}", 0o600)
            how = os.O_RDWR if name in ("lifeline", "order") else os.O_RDONLY
            ends[name] = os.open(path, how | os.O_NONBLOCK)
            if uid != os.geteuid():
                os.chown(path, uid, gid)
    except OSError:
        for end in ends.values():
            os.close(end)
        raise
    return ends


def order(request: Request) -> bytes:
    """One line, so that a part of it is never executed."""
    variables = [f"{n}={text}" for n, text in request.env.items() if _VARIABLE.fullmatch(n)]
    program, folder = _quoted(request.argv[0]), _quoted(request.workdir)
    no_folder = (
        f"User {request.user} cannot enter the working folder {request.workdir} in the image"
    )
    if "/" in request.argv[0]:
        exists = f"[ -f {program} ] && [ -x {program} ]"
        no_program = f"User {request.user} cannot run {request.argv[0]} in the image"
    else:
        exists = f"command -v {program} >/dev/null"
        no_program = (
            f"The interpreter {request.argv[0]} is not on the image's PATH ({request.env['PATH']})"
        )
    steps = [
        f"cd {folder} 2>/dev/null || {_failure(no_folder)}",
        "unset OLDPWD",
        f"export {' '.join(map(_quoted, variables))} || exit",
        f"{exists} || {_failure(no_program)}",
    ]
    source = "/dev/null"
    if request.stdin is not None:
        source = f"{_INPUT}-{os.urandom(8).hex()}"
        steps.append(f"(umask 077; printf %s {_quoted(request.stdin)} >{source}) || exit")
    words = " ".join(map(_quoted, request.argv))
    steps += ["echo began >&3", f"exec {words} <{source} >&4 2>&7 3>&- 4>&- 5<&- 6<&- 7>&-"]
    if "\0" in (line := "; ".join(steps)):
        raise StartError("In a container, no argument, variable or input can hold a NUL character")
    return f"{line}\n".encode(errors="replace")


def _failure(why: str) -> str:
    return f"{{ printf '%s\\n' {_quoted(why)} >&3; exit 1; }}"


def _quoted(text: str) -> str:
    return '"$tickwork_newline"'.join(map(shlex.quote, text.split("\n")))
