"""What a run's page asks of the server while it follows the log, with nothing drawn.

It does as `log_reader.js`, `change_socket.js` and `live.js` do.
"""

import json
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import httpx
from websockets.sync.client import ClientConnection

from tests.webui.server.support import Web

MAX_ROWS = 1500
PAUSE_AT_THE_END = 0.1
PAGE_PAUSE, PAUSE_PER_SECOND_TAKEN, LONGEST_COURTESY = 1, 20, 3
TIMEOUT = 30


class Browser:
    def __init__(self, web: Web, session: dict[str, str], run_id: int) -> None:
        self.lags: list[float] = []  # At each answer, the age of the newest line.
        self.page_seconds: list[float] = []
        self.skips = 0
        self.faults: list[str] = []
        self._web, self._session, self._page = web, session, f"/runs/{run_id}"
        self._closed = threading.Event()
        self._threads = [
            threading.Thread(target=self._noting_faults, args=[part], daemon=True)
            for part in (self._follow_the_log, self._follow_changes, self._refresh_the_page)
        ]
        for thread in self._threads:
            thread.start()

    def close(self) -> None:
        self._closed.set()

    def join(self) -> None:
        for thread in self._threads:
            thread.join()

    def _noting_faults(self, part: Callable[[], None]) -> None:
        try:
            part()
        except Exception as error:
            self.faults.append(repr(error))

    def _follow_the_log(self) -> None:
        with self._web.connect(f"{self._page}/attempts/1/log", self._session) as socket:
            question: dict[str, Any] = {"before": "end"}
            last_line = 0
            while not self._closed.is_set():
                answer = self._ask(socket, question)
                is_at_end = "before" in question or answer["is_last"]
                if fragments := answer["fragments"]:
                    if "after" in question and fragments[0]["line"] - last_line not in (0, 1):
                        self.faults.append(f"Line {fragments[0]['line']} came after {last_line}")
                    last_line = fragments[-1]["line"]
                    self._note_lag(fragments)
                question = {"after": answer["end"]}
                if is_at_end:
                    self._closed.wait(PAUSE_AT_THE_END)
                elif answer["lines"] - last_line > MAX_ROWS:
                    question = {"before": "end"}
                    self.skips += 1

    def _ask(self, socket: ClientConnection, question: dict[str, Any]) -> Any:
        socket.send(json.dumps(question))
        return json.loads(socket.recv(TIMEOUT))

    def _note_lag(self, fragments: list[Any]) -> None:
        """Each line begins with the time at which it was printed."""
        for fragment in reversed(fragments):
            first, space, _ = fragment["text"].partition(" ")
            if space and first.startswith("@"):
                self.lags.append(time.time() - float(first[1:]))
                return

    def _follow_changes(self) -> None:
        with self._web.connect("/pulse", self._session) as socket:
            while not self._closed.is_set():
                with suppress(TimeoutError):
                    socket.recv(1)

    def _refresh_the_page(self) -> None:
        headers = self._session | {"HX-Request": "true", "HX-Trigger": "poller"}
        with httpx.Client(headers=headers, timeout=TIMEOUT, trust_env=False) as http:
            courtesy = 0.0
            while not self._closed.wait(max(PAGE_PAUSE, courtesy)):
                began = time.monotonic()
                http.get(self._web.url + self._page).raise_for_status()
                self.page_seconds.append(time.monotonic() - began)
                courtesy = min(LONGEST_COURTESY, PAUSE_PER_SECOND_TAKEN * self.page_seconds[-1])
