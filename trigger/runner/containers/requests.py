"""The runner's side of the helper: asking it for something, and hearing the answer in the loop."""

from __future__ import annotations

import json
import os
import socket
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from trigger.runner.interpreter import lean_python
from trigger.runner.kernel import memory_file
from trigger.runner.loop import Loop
from trigger.runner.process_trees.trees import ProcessTrees
from trigger.runner.starts.spawn_call import spawn_in_new_session

OnAnswer = Callable[[Any, str], None]  # The result, or else what went wrong.


class Pending:
    """A request whose answer has yet to come."""

    def __init__(self, loop: Loop, pipe: int, on_answer: OnAnswer) -> None:
        self._loop = loop
        self._pipe: int | None = pipe
        self._on_answer = on_answer
        self._received = b""
        loop.watch(pipe, self._read)

    def cancel(self) -> None:
        if self._pipe is not None:
            self._loop.forget(self._pipe)
            os.close(self._pipe)
            self._pipe = None

    def _read(self) -> None:
        assert self._pipe is not None
        if more := os.read(self._pipe, 65536):
            self._received += more
            return
        self.cancel()
        try:
            result, error = json.loads(self._received)
        except ValueError:
            result, error = None, "the process that was asking the engine has died"
        self._on_answer(result, error)


class Requests:
    def __init__(self, notes: Path, runner_id: str, loop: Loop, trees: ProcessTrees) -> None:
        self.notes = notes
        self.prefix = f"tickwork-{runner_id[:12]}-"  # Of the names of this runner's containers.
        self.loop = loop
        self.trees = trees
        self._helper: socket.socket | None = None
        with suppress(OSError):  # The first request tries again, and says why.
            self._helper = self._start_helper()

    def ask(self, kind: str, details: list[Any], on_answer: OnAnswer) -> Pending:
        """May raise OSError."""
        with open(memory_file(json.dumps([kind, details])), "rb") as question:  # noqa: PTH123
            ours, its = os.pipe()
            try:
                self._send([question.fileno(), its])
            except OSError:
                os.close(ours)
                raise
            finally:
                os.close(its)
        return Pending(self.loop, ours, on_answer)

    def _send(self, descriptors: list[int]) -> None:
        if self._helper:
            with suppress(ConnectionError):  # It was killed.
                socket.send_fds(self._helper, [b"?"], descriptors)
                return
            self._helper.close()
            self._helper = None
        self._helper = self._start_helper()
        socket.send_fds(self._helper, [b"?"], descriptors)

    def _start_helper(self) -> socket.socket:
        self.notes.mkdir(0o700, exist_ok=True)
        command = lean_python("trigger.runner.containers.helper", str(self.notes), self.prefix)
        ours, its = socket.socketpair()
        with its:
            descriptors = {0: its.fileno(), 1: 2}
            pid = spawn_in_new_session(command[0], command, os.environ, descriptors)
        self.trees.helper_pid = pid
        ours.setblocking(False)
        return ours
