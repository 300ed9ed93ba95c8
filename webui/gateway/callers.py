"""Which agent calls, and what it has used of its allowances.

A web process remembers whom a credential stood for, only to share itself out fairly. Every call
still asks the database whether the credential counts.
"""

import time
from collections.abc import Sequence

from django.conf import settings

from tickwork.common.digests import digest
from tickwork.core.gateway import remote
from tickwork.core.gateway.agents import credentials
from tickwork.core.sql.agents import Identity
from tickwork.protocol import AccessEnded
from webui.http.batches import Batches
from webui.http.rate_limits import Account, Allowance

FORGOTTEN_AFTER = 600.0
_MOST_ADDRESSES = 10_000
_MOST_EXPLAINED = 3  # In a batch. Saying why costs a query, which strangers must not multiply.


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
