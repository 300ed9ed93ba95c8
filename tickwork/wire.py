"""The gateway's calls over HTTP, as an agent and a web node both know them.

A call is `POST /gateway/v1/METHOD`, with its arguments as a JSON object and the agent's credential
as a bearer token. The answer is what the method returns, or else a `Failure`. The bytes of a
piece follow its arguments, after a line end.
"""

import json
from dataclasses import MISSING, dataclass, field, fields, is_dataclass
from functools import cache
from typing import Any, Literal, Optional, Union, get_args, get_origin, get_type_hints

from tickwork.common.errors import Invalid, NotFound, Outage, TickworkError
from tickwork.protocol import AccessEnded, Grant, NameInUse, SessionExpired, Wanted

PREFIX = "/gateway/v1/"
# On every answer of a gateway. Whatever lacks it comes from something in between.
# A call sends a random value in it, which its answer repeats.
MARK = "Tickwork-Gateway"
UNMARKED = "1"  # The answer's value, if the call's did not arrive.
MAX_BODY = 4 * 1024 * 1024
MOST_REPORTS = 100  # Results, or status updates, in one `Sync`.
MOST_CHECKSUMS = 1000
PIECE_DEADLINE = 900.0  # Seconds for one to arrive, even over a slow line.
LONGEST_WAIT = 25.0  # Proxies commonly allow 30 s or 60 s of silence.

# What a node tells apart. Any other refusal is a plain `TickworkError`.
ERRORS: dict[str, type[TickworkError]] = {
    "outage": Outage,
    "access_ended": AccessEnded,
    "session_expired": SessionExpired,
    "name_in_use": NameInUse,
    "not_found": NotFound,
}


@dataclass(frozen=True)
class Failure:
    error: str  # One of `ERRORS`, or empty.
    detail: str


@dataclass(frozen=True)
class AgentGrant(Grant):
    upgrade_to: str = ""  # The version that the agent is asked to become.


@dataclass(frozen=True)
class Wait:
    """A long poll, which ends when the node has a reason to sync."""

    session: str
    seconds: float = LONGEST_WAIT
    # Its attempts, each with the state that it last passed on to its runner.
    held: dict[str, Optional[Wanted]] = field(default_factory=dict)
    claims: bool = False  # Whether it is to be told of ready runs,
    opens: bool = False  # and of ready workflows and broadcasts.


@dataclass(frozen=True)
class WaitReply:
    reconcile: bool = False
    claim: bool = False
    open: bool = False


def encode(message: object) -> bytes:
    text = json.dumps(message, default=vars, ensure_ascii=False, separators=(",", ":"))
    return text.encode(errors="backslashreplace")  # As JSON does: a path may hold any bytes.


class Decoder:
    """Makes messages of JSON, by their annotations. It stops at the first fault, as `Invalid`."""

    def decode(self, hint: Any, body: bytes) -> Any:
        try:
            parsed = json.loads(body.decode())
        except (ValueError, RecursionError):
            raise Invalid({"body": "It is not JSON in UTF-8."}) from None
        return self._read(hint, parsed, "body")

    def check(self, name: str, value: Any) -> Any:
        """For a subclass. It gets each text, number, list and mapping, and its field's name."""
        return value

    def _read(self, hint: Any, value: Any, name: str) -> Any:
        kind, parts = _analyse(hint)
        if kind is Any:
            return value
        if kind is Union:
            return None if value is None else self._read(parts[0], value, name)
        if kind is Literal:
            if value not in parts:
                raise Invalid({name: f"Give one of {', '.join(parts)}."})
            return value
        if isinstance(parts, dict):
            return kind(**self._read_fields(parts, _require(dict, value, name)))
        value = self.check(name, _require(kind, value, name))
        if kind is list:
            return [self._read(parts[0], each, name) for each in value]
        if kind is dict:
            return {self.check(name, k): self._read(parts[1], v, name) for k, v in value.items()}
        return value

    def _read_fields(self, known: dict[str, tuple[Any, bool]], given: Any) -> dict[str, Any]:
        values = {}
        for name, (hint, is_required) in known.items():
            if name in given:
                values[name] = self._read(hint, given[name], name)
            elif is_required:
                raise Invalid({name: "It is missing."})
        return values


@cache
def _analyse(hint: Any) -> tuple[Any, Any]:
    """Its kind and its parts. Those of a message are each field's type, and if it is required."""
    if not is_dataclass(hint):
        return get_origin(hint) or hint, get_args(hint)
    hints = get_type_hints(hint)
    return hint, {
        each.name: (hints[each.name], each.default is MISSING and each.default_factory is MISSING)
        for each in fields(hint)
    }


def _require(kind: type, value: Any, name: str) -> Any:
    if kind is float and type(value) is int and abs(value) < 2**64:
        return float(value)
    if type(value) is not kind:
        raise Invalid({name: f"Give a value of the type {kind.__name__}."})
    return value
