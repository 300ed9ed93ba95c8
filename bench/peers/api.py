"""A client for Tickwork's and Airflow's REST APIs."""

import json
import math
import time
from http.client import HTTPConnection
from typing import Any

from bench.peers.job import NoFigure

# A server closes an idle connection, and a request must not race with that.
REUSE_SECONDS = 1


class Api:
    """One kept-alive connection. `http.client` adds less to a kick than `httpx` would."""

    def __init__(self, address: str, prefix: str = "", token: str = "") -> None:
        self._connection, self._prefix = HTTPConnection(address, timeout=120), prefix
        self._headers = {"Content-Type": "application/json"}
        if token:
            self._headers["Authorization"] = f"Bearer {token}"
        self._used_at = -math.inf

    def __call__(self, method: str, path: str, body: object = None) -> Any:
        if time.monotonic() - self._used_at > REUSE_SECONDS:
            self.close()
        data = None if body is None else json.dumps(body).encode()
        self._connection.request(method, self._prefix + path, data, self._headers)
        response = self._connection.getresponse()
        answer = response.read()
        self._used_at = time.monotonic()
        if response.status >= 300:
            raise NoFigure(f"{method} {path} was answered {response.status}: {answer.decode()}")
        return json.loads(answer)

    def is_listening(self) -> bool:
        try:
            self._connection.connect()
        except ConnectionRefusedError:
            return False
        self.close()
        return True

    def close(self) -> None:
        self._connection.close()
