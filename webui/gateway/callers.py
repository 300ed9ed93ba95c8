"""Who calls, and how much each may ask.

A web process remembers whom a credential stood for, only to share itself out fairly. Every call
still asks the database whether the credential counts.
"""

import asyncio
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from django.conf import settings

from tickwork.common.digests import digest
from tickwork.common.errors import TooFast
from tickwork.core.gateway import remote
from tickwork.core.gateway.agents import credentials
from tickwork.core.sql.agents import Identity
from tickwork.protocol import AccessEnded
from webui.http.batches import Batches

BURST = 2.0  # Seconds' worth of calls.
FORGOTTEN_AFTER = 600.0
_MOST_ADDRESSES = 10_000
_MOST_EXPLAINED = 3  # In a batch. Saying why costs a query, which strangers must not multiply.


@dataclass(frozen=True, eq=False)
class Allowance:
    """What one agent may send of one kind of call, to one web process."""

    rate: float  # Calls a second.
    max_body: int
    bytes_a_call: int = 64 * 1024  # A larger body counts as several calls.
    most_open: int = 16
    burst: float = BURST


class Account:
    """What an agent has used of an allowance."""

    def __init__(self, allowance: Allowance) -> None:
        self.turn = asyncio.Lock()  # So that one agent never has more than one thread of a kind.
        self._allowance = allowance
        self._open = 0
        self._left, self._at = allowance.rate * allowance.burst, time.monotonic()

    @contextmanager
    def call(self) -> Iterator[None]:
        now, rate = time.monotonic(), self._allowance.rate
        most = rate * self._allowance.burst
        self._left, self._at = min(most, self._left + (now - self._at) * rate), now
        if self._left < 1 or self._open == self._allowance.most_open:
            raise TooFast("This agent calls too often, or sends too much.")
        self._left -= 1
        self._open += 1
        try:
            yield
        finally:
            self._open -= 1

    def count_bytes(self, size: int) -> None:
        self._left -= size / self._allowance.bytes_a_call


class Caller:
    def __init__(self, credential: str, identity: Identity) -> None:
        self.credential, self.digest = credential, digest(credential)
        self.node_id = identity.node_id
        self.gateway = remote.AgentGateway(identity, settings.TICKWORK_AGENT_TIMING)
        self.seen_at = time.monotonic()
        self._accounts: dict[Allowance, Account] = {}

    def account(self, allowance: Allowance) -> Account:
        if allowance not in self._accounts:
            self._accounts[allowance] = Account(allowance)
        return self._accounts[allowance]

    def authenticate(self) -> None:
        """In a thread, before the work."""
        [found] = identify([self.credential])
        if isinstance(found, AccessEnded):
            raise found


class Callers:
    def __init__(self) -> None:
        self._known: dict[str, Caller] = {}
        self._lookups = Batches(identify, pause=0.02)
        self._tidied_at = time.monotonic()
        self._newcomers: dict[str, Account] = {}

    @property
    def is_working(self) -> bool:
        return self._lookups.is_working

    async def find(self, credential: str) -> Caller:
        if credential not in self._known:
            identity = await self._lookups.submit(credential)
            self._forget_the_silent()
            self._known.setdefault(credential, Caller(credential, identity))
        caller = self._known[credential]
        caller.seen_at = time.monotonic()
        return caller

    def account_of_address(self, address: str, allowance: Allowance) -> Account:
        """For those who have no credential yet."""
        if len(self._newcomers) > _MOST_ADDRESSES:
            self._newcomers.clear()
        return self._newcomers.setdefault(address, Account(allowance))

    def forget(self, credential: str) -> None:
        self._known.pop(credential, None)

    def _forget_the_silent(self) -> None:
        if self._tidied_at < (long_ago := time.monotonic() - FORGOTTEN_AFTER):
            self._known = {
                key: each for key, each in self._known.items() if each.seen_at > long_ago
            }
            self._tidied_at = time.monotonic()


def identify(given: Sequence[str]) -> list[Identity | AccessEnded]:
    found = credentials.authenticate_all(given)
    refused = [each for each in dict.fromkeys(given) if each not in found]
    if refused:
        found |= remote.confirmed_identities(refused)
        refused = [each for each in refused if each not in found]
    why = {each: str(credentials.refusal(each)) for each in refused[:_MOST_EXPLAINED]}
    vague = "This agent was revoked, or this installation does not know it."
    return [found.get(each) or AccessEnded(why.get(each, vague)) for each in given]
