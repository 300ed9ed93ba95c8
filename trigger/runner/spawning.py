"""The runner's side of the spawner: its requests, its answers, and replacing it."""

import array
import marshal
import os
import resource
import signal
import socket
from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from trigger.runner.clock import lease_clock
from trigger.runner.interpreter import lean_python
from trigger.runner.loop import Loop
from trigger.runner.process_trees import processes
from trigger.runner.process_trees.processes import Started
from trigger.runner.process_trees.trees import ProcessTrees
from trigger.runner.spawner import LENGTH_BYTES, REPLIES_FD, REQUESTS_FD, Exit, reap
from trigger.runner.starts.execute import Request
from trigger.runner.wire import Outbox

STUCK_SECONDS = 30.0
_RESEND_SECONDS = 0.005
_DESCRIPTORS = 4
_DESCRIPTORS_ROOM = socket.CMSG_LEN(_DESCRIPTORS * array.array("i").itemsize)


class Client(Protocol):
    def on_started(self, started: Started, descriptors: list[int]) -> None: ...
    def on_start_failed(self, error: str) -> None: ...
    def on_start_late(self) -> None: ...
    def on_exited(self, child: Exit) -> None: ...


class _SpawnerProcess:
    def __init__(self, *arguments: str) -> None:
        command = lean_python("trigger.runner.spawner", *arguments)
        self.requests, its_requests = socket.socketpair()
        self.replies, its_replies = socket.socketpair(type=socket.SOCK_DGRAM)
        with its_requests, its_replies:
            self.pid = os.posix_spawn(
                command[0],
                command,
                os.environ,
                file_actions=[
                    (os.POSIX_SPAWN_DUP2, its_requests.fileno(), REQUESTS_FD),
                    (os.POSIX_SPAWN_DUP2, its_replies.fileno(), REPLIES_FD),
                ],
            )
        self.requests.setblocking(False)
        self.replies.setblocking(False)
        self.outbox = Outbox(self.requests)

    def send(self, request: Request) -> None:
        data = marshal.dumps(tuple(request))
        self.outbox.unsent += len(data).to_bytes(LENGTH_BYTES, "big") + data

    def receive(self) -> tuple[bytes, list[int]]:
        """`socket.recv_fds` drops its flags, and would leave the descriptors inheritable."""
        data, extras, _, _ = self.replies.recvmsg(4096, _DESCRIPTORS_ROOM, socket.MSG_CMSG_CLOEXEC)
        return data, array.array("i", extras[0][2]).tolist() if extras else []


class Spawning:
    def __init__(self, node_folder: Path, loop: Loop, trees: ProcessTrees) -> None:
        self._arguments = [str(node_folder), str(os.getpid()), str(_raise_file_limit())]
        self._loop = loop
        self._trees = trees
        self._unanswered: deque[tuple[Client, Request]] = deque()
        self._waiting_since = 0.0
        self._running: dict[int, Client] = {}
        self._spawner: _SpawnerProcess | None = None
        self._start_spawner()
        loop.on_signal(signal.SIGCHLD, self._reap)

    def spawn(self, client: Client, request: Request) -> None:
        if not self._unanswered:
            self._waiting_since = lease_clock()
        self._unanswered.append((client, request))
        if self._spawner is not None:
            self._spawner.send(request)
            if len(self._unanswered) == 1:  # It is idle, and need not wait for the whole batch.
                self._spawner.outbox.flush()

    def flush(self) -> None:
        # Replaced only when needed, so that one which dies at once is not started for ever.
        while self._spawner is None and self._unanswered:
            try:
                self._start_spawner()
            except OSError as error:
                self._fail_first(f"The runner cannot start its spawner: {error}")
        if (spawner := self._spawner) is None:
            return
        spawner.outbox.flush()
        if spawner.outbox.unsent:
            self._loop.wake_within(_RESEND_SECONDS)
        if self._is_stuck():
            self._read_replies()  # It may be the runner that stood still.
            if self._is_stuck():
                half_started = set(processes.children(spawner.pid)) - self._running.keys()
                for pid in (spawner.pid, *half_started):
                    processes.send(pid, signal.SIGKILL)

    def close(self) -> None:
        if self._spawner is not None:
            processes.send(self._spawner.pid, signal.SIGKILL)
            os.waitpid(self._spawner.pid, 0)

    def _is_stuck(self) -> bool:
        return bool(self._unanswered) and lease_clock() - self._waiting_since > STUCK_SECONDS

    def _start_spawner(self) -> None:
        self._spawner = _SpawnerProcess(*self._arguments)
        self._trees.spawner_pid = self._spawner.pid
        self._waiting_since = lease_clock()
        self._loop.watch(self._spawner.replies.fileno(), self._read_replies)
        for _, request in self._unanswered:
            self._spawner.send(request)

    def _reap(self) -> None:
        """Collect the runner's own children: adopted orphans, and the spawner if it has died."""
        exits = {child.pid: child for child in reap()}
        if self._spawner is not None:
            if self._spawner.pid in exits:
                self._on_spawner_exit(self._spawner, reaped=set(exits))
            else:
                processes.send(self._spawner.pid, signal.SIGCONT)  # A task may stop its parent.
        for child in exits.values():
            self._on_exit(child)

    def _on_spawner_exit(self, spawner: _SpawnerProcess, reaped: set[int]) -> None:
        """Its tasks go on, as the runner's own children."""
        self._read_replies()
        self._loop.forget(spawner.replies.fileno())
        spawner.requests.close()
        spawner.replies.close()
        self._spawner = self._trees.spawner_pid = None
        # It answers in order, so only the first can have started. That one must not start again.
        if self._unanswered:
            self._fail_first("The process that was starting the task hung or was killed")
        for pid in self._running.keys() - reaped:
            try:
                os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)
            except ChildProcessError:  # The spawner reaped it, so its status is lost.
                self._on_exit(Exit(pid, signal.SIGKILL, 0.0, 0))

    def _fail_first(self, error: str) -> None:
        client, _ = self._unanswered.popleft()
        client.on_start_failed(error)

    def _read_replies(self) -> None:
        while self._spawner is not None:
            try:
                data, descriptors = self._spawner.receive()
            except (BlockingIOError, ConnectionError):
                return
            kind, detail = marshal.loads(data)
            if kind == "exited":
                self._on_exit(Exit(*detail))
                continue
            client, _ = self._unanswered.popleft()
            self._waiting_since = lease_clock()
            if kind == "failed":
                client.on_start_failed(detail)
            elif kind == "late":
                client.on_start_late()
            elif len(descriptors) < _DESCRIPTORS:
                for descriptor in descriptors:
                    os.close(descriptor)
                client.on_start_failed("The runner has too many open files: raise its limit")
            else:
                started = Started(*detail)
                self._running[started.pid] = client
                client.on_started(started, descriptors)

    def _on_exit(self, child: Exit) -> None:
        if client := self._running.pop(child.pid, None):
            client.on_exited(child)
        else:
            self._trees.note_reaped_orphan(child.pid, child.cpu_seconds, child.peak_memory)


def _raise_file_limit() -> int:
    """Each attempt takes four descriptors. Return the limit as it was."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    return soft
