"""The whole installation: nodes, the hold and events."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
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

    def get_hold(self) -> Hold:
        return Hold.of(self.request("GET", "/hold"))

    def hold(self, *, reason: str | None = None) -> Hold:
        return Hold.of(self._set("/hold", given(reason=reason)))

    def release(self) -> Hold:
        return Hold.of(self._set("/release"))

    def events(self, *, limit: int | None = None) -> Iterator[Event]:
        return map(Event.of, self.paged("/events", limit=limit))
