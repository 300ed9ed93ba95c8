"""A client of the REST API that tries either web node until one answers."""

import random
import threading
import time
from collections.abc import Sequence
from typing import Any

import httpx

from bench.chaos.evidence import Evidence, Harm, Incident, Spell, Wakeup
from tests.support.servers import HOST

TIMEOUT = 2.0  # Of a first try. Were all as short, repeats would swamp a slow web node.
LONGEST_TIMEOUT = 10.0
GIVE_UP_AFTER = 90.0  # From the last fault. A row of faults may keep the API down for longer.


class Api:
    def __init__(self, ports: dict[str, int], token: str, evidence: Evidence) -> None:
        self._ports = ports
        self._evidence = evidence
        self._client = httpx.Client(headers={"Authorization": f"Bearer {token}"}, trust_env=False)
        self.faults_end_at = 0.0
        # Requests that got no answer, and that a frozen web node may yet carry out.
        self.in_doubt: set[str] = set()
        self._refusals: dict[str, list[float]] = {web: [] for web in ports}
        self._lock = threading.Lock()

    def call(
        self, method: str, path: str, *, also: Sequence[int] = (), **more: Any
    ) -> Wakeup | None:
        """None if it is refused, which is a mishap unless the status is one of `also`."""
        sent_at = time.time()
        while time.time() < max(sent_at, self.faults_end_at) + GIVE_UP_AFTER:
            waited = time.time() - sent_at
            web, timeout = (
                random.choice(list(self._ports)),
                min(TIMEOUT + waited / 2, LONGEST_TIMEOUT),
            )
            if (response := self.send(web, method, path, timeout=timeout, **more)) is None:
                time.sleep(min(0.3 + waited / 3, 1))
            elif response.is_success:
                return Wakeup(sent_at, time.time(), response.json())
            else:
                if response.status_code not in also:
                    answer = f"{response.status_code} {response.text[:200]}"
                    self._evidence.mishaps.append(f"{web} answered {method} {path} with {answer}")
                return None
        self._evidence.mishaps.append(f"No web node answered {method} {path}")
        return None

    def send(
        self,
        web: str,
        method: str,
        path: str,
        *,
        root: str = "/api/v1",
        timeout: float = LONGEST_TIMEOUT,
        **more: Any,
    ) -> httpx.Response | None:
        """One try. None if it gets 503, or no whole answer."""
        url = f"http://{HOST}:{self._ports[web]}{root}{path}"
        response, is_listening = None, True
        try:
            response = self._client.request(method, url, timeout=timeout, **more)
        except httpx.TransportError as error:
            is_listening = not isinstance(error, httpx.ConnectError)
        is_answered = response is not None and response.status_code != 503
        if method != "GET":  # A former primary answers reads too.
            self._note_write(web, is_refused=is_listening and not is_answered)
        if is_answered:
            return response
        self.in_doubt.add(path)
        self._evidence.incidents.append(Incident("API retries", web, time.time()))
        return None

    def _note_write(self, web: str, *, is_refused: bool) -> None:
        """A row of refusals ends with an answer, or with the process that gave them."""
        with self._lock:
            refusals = self._refusals[web]
            if is_refused:
                refusals.append(time.time())
            elif refusals:
                self._evidence.spells.append(Spell(Harm.NO_WRITES, web, refusals[0], refusals[-1]))
                refusals.clear()
