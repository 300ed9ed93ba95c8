"""The runner's socket, and the one trigger that is attached to it."""

import os
import select
import socket
import struct
from collections.abc import Callable
from pathlib import Path

from trigger.runner.loop import Loop
from trigger.runner.process_trees import processes
from trigger.runner.protocol import Order
from trigger.runner.wire import SOCKET_NAME, Inbox, Message, Outbox, encode, socket_address

_FINAL_FLUSH_SECONDS = 2.0


class _Connection:
    def __init__(self, accepted: socket.socket) -> None:
        accepted.setblocking(False)
        self.socket = accepted
        self.inbox = Inbox(accepted)
        self.outbox = Outbox(accepted)
        self.waits_for_room = False


class ControlServer:
    def __init__(
        self,
        folder: Path,
        loop: Loop,
        on_attached: Callable[[], None],
        on_order: Callable[[Order], None],
    ) -> None:
        self._path = folder / SOCKET_NAME
        self._loop = loop
        self._on_attached = on_attached
        self._on_order = on_order
        self._trigger: _Connection | None = None
        self._listener = socket.socket(socket.AF_UNIX)
        self._path.unlink(missing_ok=True)
        with socket_address(folder) as address:
            self._listener.bind(address)
        self._path.chmod(0o600)
        self._listener.listen()
        self._listener.setblocking(False)
        loop.watch(self._listener.fileno(), self._accept)

    @property
    def is_attached(self) -> bool:
        return self._trigger is not None

    @property
    def is_backed_up(self) -> bool:
        return self._trigger is not None and bool(self._trigger.outbox.unsent)

    def send(self, message: Message) -> None:
        if self._trigger is not None:
            self._trigger.outbox.unsent += encode(message)

    def flush(self) -> None:
        if (trigger := self._trigger) is not None:
            trigger.outbox.flush()
            if trigger.waits_for_room != self.is_backed_up:
                trigger.waits_for_room = self.is_backed_up
                self._loop.wake_when_writable(trigger.socket.fileno(), trigger.waits_for_room)

    def wait_for_order(self, seconds: float) -> None:
        if self._trigger is not None:
            orders = select.poll()
            orders.register(self._trigger.socket, select.POLLIN)
            orders.poll(1000 * seconds)

    def stop_listening(self) -> None:
        self._loop.forget(self._listener.fileno())
        self._listener.close()
        self._path.unlink(missing_ok=True)

    def flush_before_exit(self) -> None:
        """Send what is left. The connection closes only as the runner exits."""
        if self._trigger is not None:
            self._trigger.socket.settimeout(_FINAL_FLUSH_SECONDS)
            while self.is_backed_up:
                self._trigger.outbox.flush()

    def _accept(self) -> None:
        try:
            accepted, _ = self._listener.accept()
        except OSError:
            return
        if _is_a_task(accepted):
            accepted.close()
            return
        self._read()  # The last trigger's last orders.
        self._detach()
        self._trigger = _Connection(accepted)
        self._loop.watch(accepted.fileno(), self._read)
        self._on_attached()

    def _read(self) -> None:
        if (trigger := self._trigger) is not None:
            for order in trigger.inbox.read():
                self._on_order(order)
            if trigger.inbox.ended:
                self._detach()

    def _detach(self) -> None:
        if self._trigger is not None:
            self._loop.forget(self._trigger.socket.fileno())
            self._trigger.socket.close()
            self._trigger = None


def _is_a_task(connection: socket.socket) -> bool:
    """Landlock does not block sockets. A peer that has exited may have passed its end to a task."""
    credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
    pid: int = struct.unpack("iII", credentials)[0]
    peer = processes.find(pid)
    if peer is None:
        return pid != 0  # It is 0 for a process of another container.
    return processes.descends_from(peer, os.getpid())
