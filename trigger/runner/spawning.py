"""The runner's side of the spawner: its requests, its answers, and replacing it."""

import marshal
import os
import resource
import signal
import socket
from collections import deque
from contextlib import suppress
from typing import Protocol

from trigger.runner import processes
from trigger.runner.clock import lease_clock
from trigger.runner.interpreter import lean_python
from trigger.runner.loop import Loop
from trigger.runner.spawner import LENGTH_BYTES, REPLIES_FD, REQUESTS_FD, Exit, Request, reap
from trigger.runner.trees import Forest
from trigger.runner.wire import Outbox

STUCK_SECONDS = 30.0
_DESCRIPTORS = 4


class Client(Protocol):
    def on_started(self, pid: int, descriptors: list[int]) -> None: ...
    def on_start_failed(self, error: str) -> None: ...
    def on_exited(self, child: Exit) -> None: ...


class Spawning:
    def __init__(self, loop: Loop, forest: Forest) -> None:
        self._loop = loop
        self._forest = forest
        self._unanswered: deque[tuple[Client, Request]] = deque()
        self._waiting_since = 0.0
        self._running: dict[int, Client] = {}
        self._task_file_limit = _raise_file_limit()
        self._start_spawner()
        loop.on_signal(signal.SIGCHLD, self.reap)

    def spawn(self, client: Client, request: Request) -> None:
        if not self._unanswered:
            self._waiting_since = lease_clock()
        self._unanswered.append((client, request))
        data = marshal.dumps(tuple(request))
        self._outbox.unsent += len(data).to_bytes(LENGTH_BYTES) + data

    def flush(self) -> None:
        self._outbox.flush()
        if self._connected:
            self._loop.wake_when_writable(self._requests.fileno(), bool(self._outbox.unsent))
        if self._unanswered and lease_clock() - self._waiting_since > STUCK_SECONDS:
            self._read_replies()  # It may be the runner that stood still.
            if self._unanswered and lease_clock() - self._waiting_since > STUCK_SECONDS:
                processes.send(self._pid, signal.SIGKILL)

    def reap(self) -> None:
        """Collect the runner's own children: adopted orphans, and the spawner if it has died."""
        exits = list(reap())
        if any(child.pid == self._pid for child in exits):
            self._replace_spawner(reaped={child.pid for child in exits})
        for child in exits:
            self._on_exit(child)
        processes.send(self._pid, signal.SIGCONT)  # In case a task stopped its parent.

    def close(self) -> None:
        processes.send(self._pid, signal.SIGKILL)
        os.waitpid(self._pid, 0)

    def _start_spawner(self) -> None:
        self._requests, its_requests = socket.socketpair()
        self._replies, its_replies = socket.socketpair(type=socket.SOCK_DGRAM)
        command = lean_python("trigger.runner.spawner", str(self._task_file_limit))
        with its_requests, its_replies:
            self._pid = self._forest.spawner_pid = os.posix_spawn(
                command[0],
                command,
                os.environ,
                file_actions=[
                    (os.POSIX_SPAWN_DUP2, its_requests.fileno(), REQUESTS_FD),
                    (os.POSIX_SPAWN_DUP2, its_replies.fileno(), REPLIES_FD),
                ],
            )
        self._requests.setblocking(False)
        self._replies.setblocking(False)
        self._outbox = Outbox(self._requests)
        self._connected = True
        self._loop.watch(self._requests.fileno(), self._disconnect)  # Readable only at its end.
        self._loop.watch(self._replies.fileno(), self._read_replies)

    def _disconnect(self) -> None:
        if self._connected:
            self._connected = False
            self._loop.forget(self._requests.fileno())

    def _replace_spawner(self, reaped: set[int]) -> None:
        """Its tasks go on, as the runner's own children."""
        self._read_replies()
        self._disconnect()
        self._loop.forget(self._replies.fileno())
        self._requests.close()
        self._replies.close()
        unanswered, self._unanswered = self._unanswered, deque()
        self._start_spawner()
        # It answers in turn, so only the first can have started. That one must not start again.
        if unanswered:
            client, _ = unanswered.popleft()
            client.on_start_failed("The process that was starting the task hung or was killed")
        for client, request in unanswered:
            self.spawn(client, request)
        for pid in self._running.keys() - reaped:
            if not processes.send(pid, 0):  # The spawner reaped it, and took its status along.
                self._on_exit(Exit(pid, signal.SIGKILL, 0.0, 0))

    def _read_replies(self) -> None:
        while True:
            try:
                data, descriptors, _, _ = socket.recv_fds(self._replies, 4096, _DESCRIPTORS)
            except (BlockingIOError, ConnectionError):
                return
            kind, detail = marshal.loads(data)
            if kind == "exited":
                self._on_exit(Exit(*detail))
                continue
            client, _ = self._unanswered.popleft()
            self._waiting_since = lease_clock()
            for descriptor in descriptors:
                os.set_inheritable(descriptor, False)
            if kind == "failed":
                client.on_start_failed(detail)
            elif len(descriptors) < _DESCRIPTORS:
                for descriptor in descriptors:
                    os.close(descriptor)
                client.on_start_failed("The runner has too many open files: raise its limit")
            else:
                self._running[detail] = client
                client.on_started(detail, descriptors)

    def _on_exit(self, child: Exit) -> None:
        if client := self._running.pop(child.pid, None):
            client.on_exited(child)
            return
        for tree in self._forest.trees:
            if child.pid in tree.seen:
                tree.seen.remove(child.pid)
                tree.add_usage(child.cpu_seconds, child.peak_memory)


def _raise_file_limit() -> int:
    """Each attempt takes four descriptors. Return the limit as it was."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    return soft
