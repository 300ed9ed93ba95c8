"""One attempt's container: its image, its start in place of the spawner's, and its removal."""

from __future__ import annotations

import json
import os
import signal
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, Protocol

from trigger.runner import spawning
from trigger.runner.clock import lease_clock
from trigger.runner.containers import launcher
from trigger.runner.containers.images import Image
from trigger.runner.containers.requests import Pending, Requests
from trigger.runner.containers.tree import ContainerTree
from trigger.runner.errors import StartError
from trigger.runner.kernel import exit_descriptor
from trigger.runner.loop import Timer
from trigger.runner.process_trees.processes import Started
from trigger.runner.protocol import Start
from trigger.runner.spawner import Exit
from trigger.runner.starts.execute import Request

SLOW_PULL_SECONDS = 3.0  # After so long, the log says what the attempt waits for.
READY_SECONDS = 60.0
REMOVAL_SECONDS = 5.0  # A result waits no longer for the engine. The helper goes on trying.
_LOOK_SECONDS = 0.2
_RESEND_SECONDS = 0.005
_LONGEST_STATUS = 4096
_LONGEST_QUOTE = 280
_SIGNAL_BASE = 128  # A shell adds the signal to this.


class Client(spawning.Client, Protocol):
    def announce(self, notice: str) -> None: ...
    def settle(self) -> None: ...


class Container:
    def __init__(
        self, start: Start, name: str, requests: Requests, client: Client, image: Image | None
    ) -> None:
        """With `image`, it is for a build of the attempt that has pulled that."""
        assert start.container
        self.tree = ContainerTree(requests.trees)
        self.image = image
        self._start = start
        self._wanted = start.container
        self._engine = [start.container.engine, start.container.command]
        self._number = name
        self._requests = requests
        self._loop = requests.loop
        self._client = client
        self._pending: Pending | None = None
        self._timer: Timer | None = None
        self._pull_error = ""
        self._name = ""  # Once the engine may have heard of it.
        self._ends: dict[str, int] = {}  # Of the pipes, until the attempt takes them.
        self._order = b""
        self._is_starting = False
        self._status = b""
        self._watcher = ""
        self._has_begun = self._has_exited = False
        self._wait_status = 0  # The main process's, by the kernel's word.
        self._remark = ""  # The last that the launcher's shell said.

    # Its image

    def pulled(self) -> Image | None:
        """None until it is on the node. May raise `StartError`."""
        if self._pull_error:
            raise StartError(self._pull_error)
        if self.image is None and self._pending is None:
            wanted = self._wanted
            details = [self._engine, wanted.image, wanted.login, wanted.pull_seconds]
            self._pending = self._requests.ask("pull", details, self._on_pulled)
            notice = f"Pulling the image {wanted.image}."
            self._after(SLOW_PULL_SECONDS, lambda: self._client.announce(notice))
        return self.image

    def _on_pulled(self, fields: Any, error: str) -> None:
        self._stop_waiting()
        if error:
            self._pull_error = self._quoted(
                f"its image {self._wanted.image} cannot be pulled", error
            )
        else:
            self.image = Image(*fields)
        self._client.settle()

    def _quoted(self, problem: str, said: str) -> str:
        """The log gets all that the engine said, and the reason its last line."""
        last = said.rpartition("\n")[2].removeprefix("Error: ")
        if "\n" in said or len(last) > _LONGEST_QUOTE:
            self._client.announce(said)
        return f"{problem}: {'...' * (len(last) > _LONGEST_QUOTE)}{last[-_LONGEST_QUOTE:]}"

    # Its start

    def start(self, request: Request, folder: str) -> None:
        """The client is told as by the spawner. `folder` is for the pipes. May raise."""
        assert self.image
        assert request.confinement
        self._order = launcher.order(request)
        self._ends = launcher.make_pipes(folder, request.uid, request.gid)
        self._loop.watch(self._ends["status"], self._read_status)
        self._ends["control"] = os.open(request.control, os.O_RDWR | os.O_NONBLOCK | os.O_NOFOLLOW)
        self._name = f"{self._requests.prefix}{self._number}-run-{self._start.run}"
        (self._requests.notes / self._name).write_text(json.dumps(self._engine))
        # The control pipe is within a folder of these, and takes writes though that is read-only.
        folders = {
            p: access for p, access in request.confinement[1].items() if p != request.control
        }
        creation = [self._name, self.tree.marker, self.image.reference, launcher.command(folder)]
        user = [request.uid, request.gid, request.groups]
        limits = [self._start.cpus, self._start.memory]
        details = [*creation, folders, *user, *limits, self._wanted.grants]
        self._pending = self._requests.ask("start", details, self._on_created)
        self._is_starting = True

    def _on_created(self, created: Any, error: str) -> None:
        self._stop_waiting()
        if error:
            self._fail_start(self._quoted("its container cannot be started", error))
        elif not self.tree.adopt(*created):
            self._fail_start(
                "its container has ended at once, or is out of this node's sight. The engine must "
                "run on the node's own machine, and the node outside any container"
            )
        else:
            self._after(READY_SECONDS, lambda: self._fail_start("its container's shell hangs"))
            self._begin_if_ready()

    def _fail_start(self, error: str) -> None:
        self._stop_waiting()
        self._is_starting = False
        self._client.on_start_failed(error)

    def _begin_if_ready(self) -> None:
        if not (self._is_starting and self._watcher and self.tree.is_running):
            return
        if (leader := self.tree.find_leader(self._watcher)) is None:
            self._fail_start("its container has ended at once")
            return
        self._stop_waiting()
        if not self._holds_on_to(leader):
            self._after(_RESEND_SECONDS, self._begin_if_ready)
            return
        self._is_starting = False
        pipes = [self._ends.pop(name) for name in ("stdout", "stderr", "control", "lifeline")]
        # First: without a lease, or if it is paused, it is frozen before it has its order.
        self._client.on_started(Started(leader, 0.0), pipes)
        self._send_order()

    def _holds_on_to(self, leader: int) -> bool:
        """Whether all is in place to read its status, or else the shell's word must do."""
        if "exit" not in self._ends:
            try:
                # The kernel may send SIGHUP to a whole group that has a stopped process.
                if os.getpgid(leader) != leader:
                    return True
                self._ends["exit"] = exit_descriptor(leader)
            except OSError:
                return True
            self._loop.watch(self._ends["exit"], partial(self._release, leader))
        return self.tree.stop_parent()

    def _release(self, leader: int) -> None:
        self._close("exit")
        self._wait_status = self.tree.release_leader(leader)

    def _send_order(self) -> None:
        if "order" not in self._ends:
            return
        with suppress(BlockingIOError):
            self._order = self._order[os.write(self._ends["order"], self._order) :]
        if self._order:
            self._after(_RESEND_SECONDS, self._send_order)
        elif self.tree.may_run_out_of_memory:
            self._watch_memory()

    def _watch_memory(self) -> None:
        """An engine has the kernel kill one process, and would let the others go on."""
        if self.tree.use_when_killed_for_memory() is None:
            self._after(_LOOK_SECONDS, self._watch_memory)
        else:
            self.tree.kill()

    # What the launcher says

    def _read_status(self) -> None:
        try:
            data = os.read(self._ends["status"], _LONGEST_STATUS)
        except BlockingIOError:
            return
        *lines, rest = (self._status + data).split(b"\n")
        self._status = rest[:_LONGEST_STATUS]
        for line in lines:
            self._on_status(line.decode(errors="replace"))
        if not data:
            self._close("status")
            self._on_exit(None)

    def _on_status(self, line: str) -> None:
        word, _, number = line.partition(" ")
        has_number = number.isascii() and number.isdigit() and len(number) < 8
        if word == "ready" and has_number and not self._watcher:
            self._watcher = number
            self._begin_if_ready()
        elif line == "began":
            self._has_begun, self._remark = True, ""
        elif word == "exited" and has_number:
            self._on_exit(int(number) & 0xFF)
        else:
            self._remark = line

    def _on_exit(self, code: int | None) -> None:
        """With no code, the launcher itself was killed, and all the others with it."""
        if self._has_exited:
            return
        self._has_exited = True
        if self.tree.leader is None:
            if self._is_starting:
                self._fail_start(f"its container has ended at once. {self._remark}".strip(". "))
        elif self._wait_status and (self._has_begun or os.WIFSIGNALED(self._wait_status)):
            self._client.on_exited(Exit(self.tree.leader, self._wait_status, 0.0, 0))
        elif code is None:
            self._client.on_exited(Exit(self.tree.leader, signal.SIGKILL, 0.0, 0))
        elif code - _SIGNAL_BASE in signal.valid_signals() and self._remark:
            self._client.on_exited(Exit(self.tree.leader, code - _SIGNAL_BASE, 0.0, 0))
        elif self._has_begun:
            self._client.on_exited(Exit(self.tree.leader, code << 8, 0.0, 0))
        else:
            self.tree.leader_exited = True
            self._client.on_start_failed(self._remark or "its container's shell has failed")

    # Its end

    def stop(self) -> bool:
        """Return whether a start was given up, of which the client will hear no more."""
        was_starting, self._is_starting = self._is_starting, False
        if self.tree.leader is None:
            self._stop_waiting()
            self.tree.kill()
        return was_starting

    def remove(self, then: Callable[[], None]) -> None:
        """Once nothing of the task executes. `then` is called when the engine has let go of it."""
        self._stop_waiting()
        self.tree.kill()
        for name in list(self._ends):
            self._close(name)

        def go_on(*_: object) -> None:
            self._stop_waiting()
            then()

        if self._name:
            with suppress(OSError):  # Its note stays, so it goes when the runner does.
                self._pending = self._requests.ask("remove", [self._name], go_on)
        self._after(REMOVAL_SECONDS if self._pending else 0, go_on)

    def _close(self, name: str) -> None:
        if (end := self._ends.pop(name, None)) is not None:
            if name in ("status", "exit"):
                self._loop.forget(end)
            os.close(end)

    def _after(self, seconds: float, callback: Callable[[], None]) -> None:
        self._timer = self._loop.call_at(lease_clock() + seconds, callback)

    def _stop_waiting(self) -> None:
        for awaited in (self._pending, self._timer):
            if awaited:
                awaited.cancel()
        self._pending = self._timer = None
