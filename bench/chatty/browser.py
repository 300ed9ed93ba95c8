"""What a run's page asks of the server while it follows the log, with nothing drawn.

It does as `log_reader.js`, `change_socket.js` and `live.js` do.
"""

import json
import re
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
IDLE_SECONDS, PAUSE_PER_SECOND_TAKEN, MAX_BACKOFF = 30, 20, 3
POLL_SECONDS = re.compile(r'id="poller".* data-seconds="(\d+)"')
RUN_HEADING = re.compile(r"<header [^>]*data-run=.*?</header>", re.DOTALL)
PRINTED_AT = re.compile(r"^@([\d.]+) ", re.MULTILINE)  # Each line begins with it.
TIMEOUT = 30


class Browser:
    def __init__(self, web: Web, session: dict[str, str], run_id: int) -> None:
        self.forget_times()
        self.skips = 0
        self.faults: list[str] = []
        self._web, self._session, self._run_id = web, session, run_id
        self._page = f"/runs/{run_id}"
        self._closed, self._is_loaded, self._is_stale = (threading.Event() for _ in range(3))
        self._threads = [
            threading.Thread(target=self._noting_faults, args=[part], daemon=True)
            for part in (self._keep_the_page_fresh, self._follow_the_log, self._follow_changes)
        ]
        for thread in self._threads:
            thread.start()

    def forget_times(self) -> None:
        self.lags: list[float] = []  # At each answer, the age of its newest line,
        self.waits: list[float] = []  # and that of its oldest.
        self.page_seconds: list[float] = []

    def close(self) -> None:
        for event in (self._closed, self._is_loaded, self._is_stale):
            event.set()

    def join(self) -> None:
        for thread in self._threads:
            thread.join()

    def _noting_faults(self, part: Callable[[], None]) -> None:
        try:
            part()
        except Exception as error:
            self.faults.append(repr(error))

    def _follow_the_log(self) -> None:
        self._is_loaded.wait()
        with self._web.connect(f"{self._page}/attempts/1/log", self._session) as socket:
            question: dict[str, Any] = {"before": "end"}
            next_line = 0
            while not self._closed.is_set():
                answer = self._ask(socket, question)
                is_at_end = "before" in question or answer["is_last"]
                if fragments := answer["fragments"]:
                    first = next_line if "after" in question else 0
                    next_line = self._check_numbers(fragments, first or fragments[0]["line"])
                    self._note_ages(fragments, is_news="after" in question)
                question = {"after": answer["end"]}
                if is_at_end:
                    self._closed.wait(PAUSE_AT_THE_END)
                elif answer["lines"] - next_line >= MAX_ROWS:
                    question = {"before": "end"}
                    self.skips += 1

    def _ask(self, socket: ClientConnection, question: dict[str, Any]) -> Any:
        socket.send(json.dumps(question))
        return json.loads(socket.recv(TIMEOUT))

    def _check_numbers(self, fragments: list[Any], next_line: int) -> int:
        for fragment in fragments:
            if fragment["line"] != next_line:
                self.faults.append(f"Line {fragment['line']} came in the place of {next_line}")
            next_line = fragment["line"] + fragment["text"].count("\n")
        return next_line

    def _note_ages(self, fragments: list[Any], *, is_news: bool) -> None:
        if printed := PRINTED_AT.findall("".join(fragment["text"] for fragment in fragments)):
            self.lags.append(time.time() - float(printed[-1]))
            if is_news:
                self.waits.append(time.time() - float(printed[0]))

    def _follow_changes(self) -> None:
        self._is_loaded.wait()
        last = None
        with self._web.connect(f"/pulse?run={self._run_id}", self._session) as socket:
            while not self._closed.is_set():
                with suppress(TimeoutError):
                    if (token := socket.recv(1)) != last:
                        self._is_stale.set()
                    last = token

    def _keep_the_page_fresh(self) -> None:
        address, as_poll = (
            self._web.url + self._page,
            {"HX-Request": "true", "HX-Trigger": "poller"},
        )
        with httpx.Client(headers=self._session, timeout=TIMEOUT, trust_env=False) as http:
            page = http.get(address).raise_for_status().text
            self._is_loaded.set()
            least = pause = float(POLL_SECONDS.findall(page)[0])
            while not self._closed.wait(pause):
                if not _is_ticking(page):
                    self._is_stale.wait(IDLE_SECONDS - pause)
                if self._closed.is_set():
                    return
                self._is_stale.clear()
                began = time.monotonic()
                page = http.get(address, headers=as_poll).raise_for_status().text
                self.page_seconds.append(taken := time.monotonic() - began)
                pause = max(least, min(MAX_BACKOFF, PAUSE_PER_SECOND_TAKEN * taken))


def _is_ticking(page: str) -> bool:
    main = page.partition("<main")[2]
    return "data-ticking" in main or 'class="badge running"' in RUN_HEADING.sub("", main)
