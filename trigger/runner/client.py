"""The trigger's connection to its runner."""

from __future__ import annotations

import os
import select
import signal
import socket
import subprocess
import threading
from contextlib import suppress
from pathlib import Path

from tickwork.common import log_lines
from trigger.runner.errors import RunnerError, RunnerGone
from trigger.runner.interpreter import lean_python
from trigger.runner.isolation.accounts import isolates_tasks
from trigger.runner.process_trees import processes
from trigger.runner.process_trees.processes import boot_id
from trigger.runner.protocol import VERSION, Acknowledge, Hello, Order, Pulse, Report
from trigger.runner.wire import Inbox, Outbox, encode, read_one, socket_address

__all__ = ["RunnerClient", "RunnerError", "RunnerGone", "boot_id", "isolates_tasks", "reap_as_init"]

HELLO_SECONDS = 5.0
START_SECONDS = 60.0
EXIT_SECONDS = 10.0
FLUSH_SECONDS = 1.0


class RunnerClient:
    """Any thread may `send`; one thread calls `receive`."""

    hello: Hello

    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self._inbox = Inbox(connection)
        self._outbox = Outbox(connection)
        self._sending = threading.Lock()
        self._backlog_sender: threading.Thread | None = None
        self.messages_received = 0  # The runner answers every `Lease`.
        self._runner: processes.Process | None = None

    @classmethod
    def open(cls, folder: Path, node: str, *, use_cgroups: bool = True) -> RunnerClient:
        """Attach to the folder's runner or, if none answers, start one in its place."""
        folder = folder.absolute()
        if client := cls.attach(folder, HELLO_SECONDS):
            return client
        try:
            _start_runner(folder, node, use_cgroups)
        except OSError as error:
            raise RunnerError(f"The runner cannot start: {error}") from error
        if not (client := cls.attach(folder, START_SECONDS)):
            log = folder / "runner.log"
            raise RunnerError(f"The runner started but does not answer: see {log}")
        if client.mismatch:
            client.close()
            raise RunnerError("Tickwork's files were replaced under this trigger. Start it again.")
        return client

    @classmethod
    def attach(cls, folder: Path, timeout: float) -> RunnerClient | None:
        connection = socket.socket(socket.AF_UNIX)
        connection.settimeout(timeout)
        try:
            with socket_address(folder) as address:
                connection.connect(address)
            hello = read_one(connection)
        except (OSError, ValueError):
            hello = None
        if not isinstance(hello, Hello):
            connection.close()
            return None
        connection.setblocking(False)
        client = cls(connection)
        client.hello = hello
        client._runner = processes.find(hello.pid)
        return client

    @property
    def mismatch(self) -> str:
        """Why the runner is to be given no new runs; empty if it speaks our version."""
        if (theirs := self.hello.version) == VERSION:
            return ""
        return (
            f"Its runner speaks protocol {theirs}, and its trigger {VERSION}. "
            "It gets a new one when its runs have ended."
        )

    def fileno(self) -> int:
        return self._connection.fileno()

    def send(self, *orders: Order) -> None:
        """Send the orders in sequence. This neither waits nor fails, whatever the runner does."""
        data = b"".join(map(encode, orders))
        with self._sending:
            self._outbox.unsent += data
            if all(isinstance(order, Acknowledge) for order in orders):
                return  # Not worth waking the runner: the next start or lease takes it along.
            self._outbox.flush()
            if self._outbox.unsent and self._backlog_sender is None:
                self._backlog_sender = threading.Thread(target=self._send_backlog, daemon=True)
                self._backlog_sender.start()

    def _send_backlog(self) -> None:
        while True:
            with self._sending:
                self._outbox.flush()
                if not self._outbox.unsent:
                    self._backlog_sender = None
                    return
                room = select.poll()
                room.register(self._connection, select.POLLOUT)
            room.poll(100)

    def receive(self) -> list[Report]:
        """The reports that have arrived, without waiting for any."""
        messages = self._inbox.read()
        self.messages_received += len(messages)
        reports = [message for message in messages if not isinstance(message, Pulse)]
        if self._inbox.ended and not reports:
            raise RunnerGone("The runner has exited")
        return reports

    def close(self) -> None:
        """Detach. The runner and its tasks go on until the lease runs out."""
        if sender := self._backlog_sender:
            sender.join(FLUSH_SECONDS)
        with self._sending:
            self._outbox.flush()
            self._connection.close()

    def kill(self) -> None:
        """End the runner. What its tasks leave is killed by the next `open`."""
        if self._runner is not None:
            processes.kill_and_wait(self._runner, EXIT_SECONDS)
        elif not self._inbox.ended:
            processes.send(self.hello.pid, signal.SIGKILL)


def _start_runner(folder: Path, node: str, use_cgroups: bool) -> None:
    """Return once a new runner has cleared up after the last one, and listens."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    tracking = "cgroups" if use_cgroups else "sessions"
    runner_cgroup = os.environ.get("TICKWORK_RUNNER_CGROUP", "").strip()
    with (folder / "runner.log").open("ab") as log:
        runner = subprocess.Popen(
            lean_python("trigger.runner.main", str(folder), node, tracking, runner_cgroup),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=log,
            env={
                name: text
                for name, text in os.environ.items()
                if name in log_lines.SETTINGS or not name.startswith(("TICKWORK_", "AWS_"))
            },
            cwd="/",
            start_new_session=True,
        )
    threading.Thread(target=runner.wait, name="runner-reaper", daemon=True).start()
    assert runner.stdout is not None
    with runner.stdout:
        answered = select.poll()
        answered.register(runner.stdout, select.POLLIN)
        if not answered.poll(START_SECONDS * 1000):
            runner.kill()
            raise RunnerError(f"The runner did not start within {START_SECONDS:.0f} s")
        answer = runner.stdout.readline().decode(errors="replace").strip()
    reap_as_init()
    if answer != "ready":
        raise RunnerError(f"The runner cannot start: {answer or f'see {log.name}'}")


def reap_as_init() -> None:
    """A trigger that is a container's first process inherits a dead runner's children."""
    if os.getpid() == 1:
        with suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
