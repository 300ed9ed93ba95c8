"""The whole installation: nodes, join tokens, the hold and events."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime

from tickwork.client.base import BaseClient, given, listed, route
from tickwork.client.records import Node, Record


@dataclass(frozen=True)
class Hold(Record):
    held: bool
    reason: str | None
    placed_by: str | None
    placed_at: datetime | None


@dataclass(frozen=True)
class Event(Record):
    id: int
    kind: str
    subject: str
    message: str
    created_at: datetime
    ongoing: bool


@dataclass(frozen=True)
class JoinToken(Record):
    id: int
    groups: list[str]
    name: str | None
    uses: int | None
    used: int
    ephemeral: bool
    created_by: str
    expires_at: datetime


@dataclass(frozen=True)
class NewJoinToken(JoinToken):
    token: str = field(repr=False)
    commands: list[str] = field(repr=False)
    advice: str


class ClusterCalls(BaseClient):
    def nodes(self) -> Iterator[Node]:
        return map(Node.of, self.paged("/nodes"))

    def drain(self, node: str) -> Node:
        return Node.of(self._set(route("nodes", node, "drain")))

    def undrain(self, node: str) -> Node:
        return Node.of(self._set(route("nodes", node, "undrain")))

    def dismiss_crash(self, node: str) -> Node:
        return Node.of(self.request("POST", route("nodes", node, "dismiss")))

    def move_node(self, node: str, groups: Iterable[str]) -> Node:
        """The node takes the runs of these groups, whatever its `--group` flags say."""
        body = {"groups": listed(groups)}
        return Node.of(self.request("PUT", route("nodes", node, "groups"), json=body))

    def reset_groups(self, node: str) -> Node:
        return Node.of(self.request("DELETE", route("nodes", node, "groups"), repeatable=True))

    def revoke_node(self, node: str) -> Node:
        return Node.of(self._set(route("nodes", node, "revoke")))

    def upgrade_node(self, node: str) -> Node:
        return Node.of(self._set(route("nodes", node, "upgrade")))

    def remove_node(self, node: str) -> None:
        self.request("DELETE", route("nodes", node))

    def create_join_token(
        self,
        groups: Iterable[str],
        *,
        uses: int | None = 1,
        expires_in: float | str | None = None,
        ephemeral: bool = False,
        name: str | None = None,
    ) -> NewJoinToken:
        """With `uses=None`, any number of machines may join."""
        terms = given(expires_in=expires_in, ephemeral=ephemeral, name=name)
        body = {"groups": listed(groups), "uses": uses, **terms}
        return NewJoinToken.of(self.request("POST", "/join-tokens", json=body))

    def join_tokens(self) -> Iterator[JoinToken]:
        return map(JoinToken.of, self.paged("/join-tokens"))

    def withdraw_join_token(self, token_id: int) -> None:
        self.request("DELETE", route("join-tokens", str(token_id)))

    def get_hold(self) -> Hold:
        return Hold.of(self.request("GET", "/hold"))

    def hold(self, *, reason: str | None = None) -> Hold:
        return Hold.of(self._set("/hold", given(reason=reason)))

    def release(self) -> Hold:
        return Hold.of(self._set("/release"))

    def events(self, *, limit: int | None = None) -> Iterator[Event]:
        return map(Event.of, self.paged("/events", limit=limit))
