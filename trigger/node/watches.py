"""Keeping a watcher for each task whose files this node looks for, and passing on what it finds.

Each is a process with a thread of its own here, so one that hangs holds up nothing else.
"""

from __future__ import annotations

import json
import logging
import os
import select
import subprocess
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from tickwork.common.errors import NotFound
from tickwork.protocol import FileReport, FoundFile, Watch
from trigger.node.link import Link
from trigger.node.options import Options
from trigger.runner.interpreter import lean_python
from trigger.runner.protocol import Hello

logger = logging.getLogger(__name__)

REFRESH_SECONDS = 30.0  # For a change that no heartbeat tells of, such as one of grants.
REPORT_SECONDS = 30.0  # Even with no news, so that the task shows who watches.
HUNG_SECONDS = 20.0
RESTART_SECONDS = 2.0
EXIT_SECONDS = 1.0
_CALLS = threading.BoundedSemaphore(4)  # Or a node with many watches would flood its gateway.
_HUNG = f"a folder has not answered for {HUNG_SECONDS:.0f} s. Its file server may be down"


class Watches:
    def __init__(self, link: Link, node: Options, runner: Hello) -> None:
        self._link = link
        self._session = runner.runner_id
        way = node.confinement(runner)
        self._rights = {
            "node_folder": str(node.folder.absolute()),
            "confinement": way,
            "protected": node.protected_paths() if way else {},
        }
        self._relays: dict[int, Relay] = {}
        self._lock = threading.Lock()
        self._is_stopped = self._has_any = False
        self._loop = link.loop("Asking which files to watch", self._refresh, REFRESH_SECONDS)
        self._loop.start()

    def follow(self, *, has_any: bool) -> None:
        """The watches have changed."""
        self._has_any = has_any
        self._loop.wake()

    def stop(self) -> None:
        self._loop.stop()
        with self._lock:
            self._is_stopped = True
            self._keep([])

    def _refresh(self) -> None:
        watches = self._link.gateway.watches(self._session) if self._has_any else []
        self._link.release()
        with self._lock:
            if not self._is_stopped:
                self._keep(watches)

    def _keep(self, watches: list[Watch]) -> None:
        wanted = {watch.task: watch for watch in watches}
        ended = [relay for task, relay in self._relays.items() if relay.watch != wanted.get(task)]
        for relay in ended:
            self._relays.pop(relay.watch.task).stop()
        deadline = time.monotonic() + EXIT_SECONDS
        for relay in ended:
            relay.join(max(0.0, deadline - time.monotonic()))
        for task in wanted.keys() - self._relays.keys():
            relay = Relay(self._link, self._session, wanted[task], self._rights, self._loop.wake)
            relay.start()
            self._relays[task] = relay


class _Stopped(Exception):
    pass


class Relay(threading.Thread):
    """Runs one task's watcher, and makes its calls for it."""

    def __init__(
        self,
        link: Link,
        session: str,
        watch: Watch,
        rights: dict[str, Any],
        on_refusal: Callable[[], None],
    ) -> None:
        super().__init__(name=f"Watching {watch.patterns[0].pattern}", daemon=True)
        self.watch = watch
        self._link = link
        self._session = session
        self._order = vars(watch) | rights
        self._on_refusal = on_refusal
        self._backoff = link.backoff(self.name)
        self._is_over = threading.Event()
        self._process: subprocess.Popen[bytes] | None = None
        self._serial = 0
        self._problem: str | None = None  # The watcher's, once it has said.
        self._reported: str | None = None
        self._reported_at = 0.0

    def stop(self) -> None:
        self._is_over.set()
        if process := self._process:
            process.kill()

    def run(self) -> None:
        while not self._is_over.is_set():
            with suppress(_Stopped):
                try:
                    self._run_watcher()
                except (OSError, ValueError) as error:
                    self._report(f"its watcher failed, and is started again: {error}")
            self._link.release()
            self._is_over.wait(RESTART_SECONDS)

    def _run_watcher(self) -> None:
        with subprocess.Popen(
            lean_python("trigger.watcher.main", self.watch.patterns[0].pattern),  # For `ps`.
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={name: text for name, text in os.environ.items() if name == "LD_LIBRARY_PATH"},
            cwd="/",
            start_new_session=True,
        ) as process:
            self._process, self._problem = process, None
            try:
                self._serve(process)
                if code := process.wait():
                    raise ChildProcessError(
                        f"signal {-code}" if code < 0 else f"it exited with {code}"
                    )
            finally:
                process.kill()

    def _serve(self, process: subprocess.Popen[bytes]) -> None:
        assert process.stdin
        assert process.stdout
        output, unread = select.poll(), b""
        output.register(process.stdout, select.POLLIN)
        answer: object = self._order
        while not self._is_over.is_set():
            if answer:
                process.stdin.write(json.dumps(answer, default=vars).encode() + b"\n")
                process.stdin.flush()
                answer = None
            if not output.poll(HUNG_SECONDS * 1000):
                self._show(_HUNG)
            elif data := os.read(process.stdout.fileno(), 2**20):
                *lines, unread = (unread + data).split(b"\n")
                for line in lines:  # A question is the last, as the watcher awaits its answer.
                    answer = self._answer(json.loads(line))
            else:
                return
        raise _Stopped

    def _answer(self, question: dict[str, Any]) -> object:
        if "after" in question:
            gateway, after = self._link.gateway, question["after"]
            return self._persist(lambda: gateway.known_files(self._session, self.watch.task, after))
        if "files" in question:
            self._problem = question["problem"]
            question["files"] = [FoundFile(**fields) for fields in question["files"]]
            return {"taken": self._report(**question)}
        self._show(self._problem)
        return None

    def _show(self, problem: str | None) -> None:
        is_due = time.monotonic() >= self._reported_at + REPORT_SECONDS
        if problem is not None and (is_due or problem != self._reported):
            self._report(problem)
        self._link.release()  # Or each idle watch would keep a connection to the database.

    def _report(self, problem: str, **news: Any) -> int:
        def send() -> Any:
            report = FileReport(
                self._session, self.watch.task, self._serial, problem=problem, **news
            )
            return self._link.gateway.report_files(report)

        taken = None
        while taken is None:
            receipt = self._persist(send)
            self._serial, taken = receipt.serial, receipt.taken
        if problem and problem != self._reported:
            logger.warning("%s: %s", self.name, problem)
        self._reported, self._reported_at = problem, time.monotonic()
        return int(taken)

    def _persist(self, call: Callable[[], Any]) -> Any:
        while not self._is_over.wait(self._backoff.wait):
            try:
                with _CALLS:
                    answer = call()
            except NotFound:  # The watch has changed, or is no longer this node's.
                self._on_refusal()
                break
            except Exception as error:
                self._backoff.fail(error)
            else:
                self._backoff.succeed()
                return answer
        raise _Stopped
