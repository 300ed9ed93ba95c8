"""The runner's helper process for containers, which alone talks to the engine.

It forks a worker for each request, so a hung engine holds up only those that wait for it. It
adopts what the engine leaves running, which the runner would take for a task's orphans. It outlives
the runner, to remove its containers.

A note in the node's folder stands for each container that may exist, until it is surely gone.
"""

from __future__ import annotations

import fcntl
import json
import os
import signal
import socket
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from trigger.runner.containers import pulling
from trigger.runner.containers.engine import Creation, Engine, EngineError
from trigger.runner.kernel import adopt_orphans

_FIRST_RETRY_SECONDS, _LAST_RETRY_SECONDS = 0.1, 30.0


class Helper:
    def __init__(self, notes: Path) -> None:
        self._notes = notes

    def serve(self, requests: socket.socket, prefix: str) -> None:
        """A request is two descriptors: a file with the question, and a pipe for the answer."""
        for note in self._notes.iterdir():
            if not note.name.startswith(prefix):  # An earlier runner's.
                _in_worker(partial(self.remove, note.name), requests)
        while descriptors := socket.recv_fds(requests, 1, 2)[1]:
            _in_worker(partial(self._answer, *descriptors), requests)
            for descriptor in descriptors:
                os.close(descriptor)
        for note in self._notes.glob(f"{prefix}*"):
            _in_worker(partial(self.remove, note.name), requests)

    def _answer(self, question: int, asker: int) -> None:
        with os.fdopen(question, encoding="utf-8") as file:
            kind, details = json.load(file)
        actions: dict[str, Callable[..., Any]] = {
            "pull": partial(self.pull, asker),
            "start": self.start,
            "remove": self.remove,
        }
        try:
            answer = [actions[kind](*details), ""]
        except (EngineError, OSError) as error:
            answer = [None, str(error)]
        except (ValueError, LookupError, TypeError) as error:
            answer = [None, f"the engine's answer cannot be read: {error!r}"]
        with suppress(BrokenPipeError), os.fdopen(asker, "w") as pipe:
            json.dump(answer, pipe)

    def pull(
        self, asker: int, engine: list[Any], image: str, login: str | None, seconds: float
    ) -> Any:
        kind, command = engine
        return pulling.provide(Engine(kind, command, asker), image, login, seconds)

    def start(self, *fields: Any) -> Any:
        """It is not cut short with its attempt, which could leave half a container."""
        creation = Creation(*fields)
        with self._engine_of(creation.name) as engine:
            if engine is None:
                raise EngineError("it was stopped")
            return engine.start(creation)

    def remove(self, name: str) -> None:
        pause = _FIRST_RETRY_SECONDS
        while True:
            with suppress(EngineError, OSError), self._engine_of(name) as engine:
                if engine:
                    engine.remove(name)
                (self._notes / name).unlink(missing_ok=True)
                return
            time.sleep(pause)
            pause = min(2 * pause, _LAST_RETRY_SECONDS)

    @contextmanager
    def _engine_of(self, name: str) -> Iterator[Engine | None]:
        """None if the container has gone. The lock keeps a removal from overtaking the start."""
        try:
            note = (self._notes / name).open()
        except FileNotFoundError:
            yield None
            return
        with note:
            fcntl.flock(note, fcntl.LOCK_EX)
            os.fsync(note)  # The engine's own record will outlast a power cut.
            text = note.read() if os.fstat(note.fileno()).st_nlink else ""
            yield Engine(*json.loads(text)) if text else None


def _in_worker(work: Callable[[], None], requests: socket.socket) -> None:
    """If there is no process to be had, the asker finds its pipe closed."""
    with suppress(OSError):
        if os.fork() == 0:
            try:
                requests.close()
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                work()
            except Exception:
                sys.excepthook(*sys.exc_info())
            finally:
                os._exit(0)


def main() -> None:
    notes, prefix = sys.argv[1:]
    for number in (signal.SIGINT, signal.SIGHUP):  # Or a task might inherit that they are ignored.
        signal.signal(number, signal.SIG_DFL)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # The kernel then reaps its children.
    adopt_orphans()
    with suppress(FileNotFoundError):  # The node's folder has been deleted.
        Helper(Path(notes)).serve(socket.socket(fileno=0), prefix)
