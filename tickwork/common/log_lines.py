"""The lines that the roles log. Standard library only, as the runner uses it too.

What a call passes as `extra` becomes the line's fields: `extra={"run": 12}` gives `run=12`.
With `extra={EACH: [fields, ...]}`, one record gives a line for each, at a third of the cost.
"""

from __future__ import annotations

import json
import logging
import re
import select
import time
from collections.abc import Iterable, Mapping
from typing import TextIO

SETTINGS = ("TICKWORK_LOG_FORMAT", "TICKWORK_LOG_LEVEL")
LONGEST_TEXT = 2000
MASK = "***"
EACH = "fields_of_each_line"

_STANDARD = {*vars(logging.makeLogRecord({})), "message", "asctime"}
_PLAIN_TYPES = (str, int, float)
_PLAIN = re.compile(r"[\w./@+-]+", re.ASCII)
# A URL's password, an API token, and the secret of a one-time link.
_CREDENTIALS = re.compile(r"(://[^\s/:@]*:)[^\s/]*(?=@)|(\btw_|/(?:setup|join|reset)/)[\w-]{32,}")


class Formatter(logging.Formatter):
    """One line of text or JSON for each record, whatever is in its message and fields."""

    def __init__(self, role: str, as_json: bool, secrets: Iterable[str] = ()) -> None:
        super().__init__()
        self._role = role
        self._as_json = as_json
        self._secrets = sorted(secrets, key=len, reverse=True)

    def format(self, record: logging.LogRecord) -> str:
        second = time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(record.created))
        instant = f"{second}.{int(record.msecs):03}Z"
        message = self._clean(record.getMessage())
        trace = self._masked(self.formatException(record.exc_info)) if record.exc_info else ""
        given = vars(record).get(EACH) or [vars(record)]
        return "\n".join(
            self._line(record, instant, message, self._fields(each), trace) for each in given
        )

    def _fields(self, given: Mapping[str, object]) -> dict[str, object]:
        # Plain values only: libraries pass whole requests and the arguments of calls.
        return {
            name: self._clean(value) if isinstance(value, str) else value
            for name, value in given.items()
            if name not in _STANDARD and isinstance(value, _PLAIN_TYPES) and value != ""
        }

    def _line(
        self,
        record: logging.LogRecord,
        instant: str,
        message: str,
        fields: dict[str, object],
        trace: str,
    ) -> str:
        if self._as_json:
            head = {"time": instant, "level": record.levelname.lower(), "role": self._role}
            head |= {"logger": record.name, "message": message}
            return json.dumps(head | fields | head | ({"traceback": trace} if trace else {}))
        # The fields come first and a traceback is indented, so no message can pass for either.
        pairs = "".join([f" {name}={_quoted(str(value))}" for name, value in fields.items()])
        below = "".join([f"\n    {_escaped(line)}" for line in trace.splitlines()])
        return f"{instant} {record.levelname} {self._role}{pairs}: {_escaped(message)}{below}"

    def _clean(self, text: str) -> str:
        text = self._masked(text)
        return text if len(text) <= LONGEST_TEXT else f"{text[:LONGEST_TEXT]}..."

    def _masked(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, MASK)
        return _CREDENTIALS.sub(lambda found: (found[1] or found[2]) + MASK, text)


def _quoted(text: str) -> str:
    return text if _PLAIN.fullmatch(text) else json.dumps(text)


def _escaped(text: str) -> str:
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


class Handler(logging.StreamHandler):  # type: ignore[type-arg]  # Generic from Python 3.11.
    """Drops lines while nobody reads them, or a full pipe would stop the scheduler."""

    def __init__(self, stream: TextIO | None = None, write_timeout: float = 1.0) -> None:
        super().__init__(stream)
        self._write_timeout = write_timeout
        self._dropped = 0

    def emit(self, record: logging.LogRecord) -> None:
        if not self._has_room(0 if self._dropped else self._write_timeout):
            self._dropped += len(vars(record).get(EACH) or [record])
        elif self._dropped:
            notice = "Lines were dropped, as nothing read them"
            fields = {"name": __name__, "levelname": "WARNING", "lines": self._dropped}
            self._dropped = 0
            super().emit(logging.makeLogRecord({"msg": notice, **fields}))
            self.emit(record)
        else:
            super().emit(record)

    def _has_room(self, seconds: float) -> bool:
        room = select.poll()
        try:
            room.register(self.stream, select.POLLOUT)
        except (OSError, TypeError, ValueError):
            return True  # It is no file, so it cannot be full.
        return bool(room.poll(seconds * 1000))
