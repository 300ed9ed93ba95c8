"""The runner's helper process, which starts each task and is its parent.

`posix_spawn` is far cheaper than `fork`, but cannot change user, cgroup or folder. So the caller
takes them on for the moment of the call. For that moment the task's user may signal it, and a
dead file server may hang it. The runner can afford neither, and can replace its spawner.
"""

import errno
import marshal
import os
import resource
import select
import signal
import socket
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from trigger.runner.clock import lease_clock
from trigger.runner.errors import StartError
from trigger.runner.isolation import user_names
from trigger.runner.kernel import kill_group_on_hangup, memory_file, signal_descriptor
from trigger.runner.process_trees.cgroups import Cgroup
from trigger.runner.process_trees.processes import Started
from trigger.runner.starts.execute import Request, spawn

REQUESTS_FD, REPLIES_FD = 0, 1
LENGTH_BYTES = 4
_LIFELINE_FD = 19  # Above those that a shell script can name, and so close by accident.
LONGEST_ERROR = 400
_RESEND_SECONDS = 0.01

_Reply = tuple[str, Any]  # A kind, and its detail.


class Exit(NamedTuple):
    pid: int
    status: int
    cpu_seconds: float
    peak_memory: int


def reap() -> Iterator[Exit]:
    """Collect the children that have exited."""
    with suppress(ChildProcessError):
        while (child := os.wait4(-1, os.WNOHANG))[0]:
            pid, status, usage = child
            yield Exit(pid, status, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024)


class Spawner:
    """Answers requests in order with `started`, `failed` or `late`; later says `exited`."""

    def __init__(self) -> None:
        self._replies = socket.socket(fileno=REPLIES_FD)
        self._original_cgroup = self._cgroup = Cgroup.own()
        self._uid, self._gid, self._groups = os.geteuid(), os.getegid(), os.getgroups()
        self._no_input = os.open(os.devnull, os.O_RDONLY)
        self._names = user_names.UserNames()

    def serve(self) -> None:
        exits = signal_descriptor(signal.SIGCHLD)
        while True:
            timeout = user_names.FRESH_SECONDS if self._names.keeps_any else None
            if not (ready := select.select([REQUESTS_FD, exits], [], [], timeout)[0]):
                self._names.drop_stale()
            if exits in ready:
                os.read(exits, 4096)
                for child in reap():
                    self._replies.send(marshal.dumps(("exited", tuple(child))))
            if REQUESTS_FD in ready:
                length = int.from_bytes(_read_exactly(LENGTH_BYTES), "big")
                self._answer(Request(*marshal.loads(_read_exactly(length))))

    def enter_original_cgroup(self) -> None:
        if self._original_cgroup is not None:
            self._enter(self._original_cgroup.path)

    def _answer(self, request: Request) -> None:
        opened: list[int] = []
        reply, descriptors = self._try_to_start(request, opened)
        self._enter_next_cgroup(
            request
        )  # First, because the runner may freeze or kill on the answer.
        self._send(reply, descriptors)
        for descriptor in opened:
            os.close(descriptor)

    def _send(self, reply: _Reply, descriptors: list[int]) -> None:
        while True:
            try:
                socket.send_fds(self._replies, [marshal.dumps(reply)], descriptors)
                return
            except OSError as error:
                # Descriptors that the runner has yet to take count against our open files.
                if error.errno != errno.ETOOMANYREFS:
                    raise
                time.sleep(_RESEND_SECONDS)

    def _try_to_start(self, request: Request, opened: list[int]) -> tuple[_Reply, list[int]]:
        if lease_clock() >= request.lease_until:
            return ("late", None), []
        try:
            started, descriptors = self._start(request, opened)
        except StartError as error:
            return ("failed", str(error)[:LONGEST_ERROR]), []
        except (OSError, ValueError) as error:
            return ("failed", f"The task cannot be set up: {error}"[:LONGEST_ERROR]), []
        return ("started", tuple(started)), descriptors

    def _start(self, request: Request, opened: list[int]) -> tuple[Started, list[int]]:
        """Return the task, and the runner's ends of stdout, stderr, control and lifeline."""
        # Open for writing too, so that it does not read as ended between the task's messages.
        opened.append(os.open(request.control, os.O_RDWR | os.O_NONBLOCK | os.O_NOFOLLOW))
        for _ in range(3):
            opened += os.pipe()
        control, stdout, task_stdout, stderr, task_stderr, task_lifeline, lifeline = opened
        given = {0: self._no_input, 1: task_stdout, 2: task_stderr, _LIFELINE_FD: task_lifeline}
        owned = [stdout, stderr]  # Or the task could not open /dev/stdout and the like.
        if request.stdin is not None:
            given[0] = memory_file(request.stdin)
            opened.append(given[0])
            owned.append(given[0])
        if request.uid != self._uid:
            for descriptor in owned:
                os.fchown(descriptor, request.uid, request.gid)
        earlier_cpu_seconds = self._enter(request.cgroup).cpu_seconds() if request.cgroup else 0.0
        if request.is_unlisted:
            with self._names.naming(request.uid, request.user):
                pid = self._spawn_as_user(request, given)
        else:
            pid = self._spawn_as_user(request, given)
        kill_group_on_hangup(task_lifeline, pid)
        return Started(pid, earlier_cpu_seconds), [stdout, stderr, control, lifeline]

    def _enter_next_cgroup(self, request: Request) -> None:
        """Each move takes a lock of the whole machine, so make one for a task and not two."""
        if request.next_cgroup is not None:
            try:
                self._enter(request.next_cgroup)
            except OSError:  # The task that needs it will say why.
                self.enter_original_cgroup()

    def _enter(self, path: str) -> Cgroup:
        if self._cgroup is None or self._cgroup.path != path:
            cgroup = Cgroup(path)
            try:
                cgroup.enter()
            except FileNotFoundError:
                cgroup.create()
                cgroup.enter()
            self._cgroup = cgroup
        return self._cgroup

    def _spawn_as_user(self, request: Request, descriptors: dict[int, int]) -> int:
        if request.uid == self._uid or request.is_routine:
            return spawn(request, descriptors)
        # Root stays the saved id, which is the way back. `exec` overwrites it in the task.
        try:
            os.setgroups(request.groups)
            os.setresgid(request.gid, request.gid, self._gid)
            os.setresuid(request.uid, request.uid, self._uid)
            return spawn(request, descriptors)
        finally:
            os.setresuid(self._uid, self._uid, self._uid)
            os.setresgid(self._gid, self._gid, self._gid)
            os.setgroups(self._groups)


def _read_exactly(length: int) -> bytes:
    data = b""
    while len(data) < length:
        if not (more := os.read(REQUESTS_FD, length - len(data))):
            raise EOFError
        data += more
    return data


def main() -> None:
    node_folder, runner_pid, file_limit = sys.argv[1:]
    # Blocked and not ignored, because a task would inherit an ignored signal.
    signal.pthread_sigmask(signal.SIG_SETMASK, signal.valid_signals())
    for number in signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}:
        signal.signal(number, signal.SIG_DFL)
    # Tasks get the limit on open files that the runner had before it raised its own.
    hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (int(file_limit), hard_limit))
    spawner = Spawner()
    with suppress(EOFError, ConnectionError):
        spawner.serve()
    # The runner has died. Its trigger may be dead or hung too, so do not wait for a successor.
    # Imported late, because this process's size is the floor of every task's peak memory.
    from trigger.runner.takeover import clear_up_after

    with suppress(OSError):
        spawner.enter_original_cgroup()  # Or it would kill itself with the tasks.
    clear_up_after(node_folder, int(runner_pid))
