"""Whether there are nodes and slots for queued work."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

from tickwork.common import capabilities
from tickwork.core.models import Node
from tickwork.core.sql import attempts as attempt_sql
from tickwork.core.sql import nodes as node_sql
from tickwork.core.sql import targets
from tickwork.core.sql.nodes import NodeInGroup
from tickwork.spec.resources import NOTHING, Resources


class Load(NamedTuple):
    """What a node's open attempts have taken of it."""

    runs: int = 0
    amount: Resources = NOTHING


def loads() -> defaultdict[int, Load]:
    """By node."""
    rows = attempt_sql.open_attempts_by_node()
    return defaultdict(Load, {node: Load(runs, amount) for node, runs, amount in rows})


class Capacity:
    """A snapshot of the live nodes."""

    def __init__(
        self,
        now: datetime,
        *,
        count_silent: bool = False,
        live_nodes: Sequence[NodeInGroup] | None = None,
    ) -> None:
        """It reads the nodes itself, unless the caller has."""
        rows = node_sql.live_nodes().fetch() if live_nodes is None else live_nodes
        self._alive = {node.name: node for node, _ in sorted(rows, key=lambda row: row[0].pk)}
        groups: defaultdict[str, list[str]] = defaultdict(list)
        for node, group in rows:
            groups[node.name] += [group] if group else []
        self._by_target: defaultdict[str, list[Node]] = defaultdict(list)
        for name, node in self._alive.items():
            if count_silent or not node.is_silent(now):
                own = groups[name]
                for target in targets.executed_by(name, own) + targets.opened_by(own):
                    self._by_target[target].append(node)

    @cached_property
    def _loads(self) -> defaultdict[int, Load]:
        return loads()

    def lack_of_nodes(
        self, target: str, user: str, amount: Resources = NOTHING, capability: str = ""
    ) -> str:
        """Why no node would take such a run, even with a slot free; empty if one would."""
        place = targets.place(target)
        if not self._serving(target, ""):
            return f"no live node {place}"
        if not (nodes := self._serving(target, user)):
            return f"no live node {place} allows the user {user} (see --allow-user)"
        if not (nodes := [node for node in nodes if node.has(capability)]):
            return f"no live node {place} has {capabilities.lack_of(capability)}"
        if not (large := [node for node in nodes if amount.fits(node.offer)]):
            most = Resources(max(n.offer.millicpus for n in nodes), max(n.memory for n in nodes))
            return f"no live node {place} offers {amount.beyond(most) or amount}"
        if all(node.status == "draining" for node in large):
            which = "" if large == nodes else f" that offers {amount}"
            return f"every live node {place}{which} is draining"
        if all(node.mismatch for node in large if node.status != "draining"):
            first = next(node for node in large if node.mismatch)
            return f"node {first.name} claims nothing. {first.mismatch.removesuffix('.')}"
        return ""

    def lack_of_slots(
        self, target: str, user: str, amount: Resources = NOTHING, capability: str = ""
    ) -> str:
        if not targets.takes_a_slot(target) or self._with_a_slot(target, user, amount, capability):
            return ""
        return f"waiting for a free slot {targets.where(target)}"

    def lack_of_resources(
        self,
        target: str,
        user: str,
        amount: Resources,
        capability: str,
        others: Sequence[tuple[str, str, Resources, str]],
    ) -> str:
        """`others` are the same four of the runs that may be ahead of this one."""
        if not (amount and (nodes := self._with_a_slot(target, user, amount, capability))):
            return ""
        if not (roomy := {node for node in nodes if amount.fits(self._free(node))}):
            lacking = amount.beyond(self._free(nodes[0])) if len(nodes) == 1 else amount
            return f"waiting for {lacking} to be free {targets.where(target)}"
        for other in others:
            roomy -= {node for node in self.takers(*other) if not other[2].fits(self._free(node))}
        return "" if roomy else f"waiting behind a larger run for room {targets.where(target)}"

    def takers(
        self, target: str, user: str, amount: Resources = NOTHING, capability: str = ""
    ) -> list[Node]:
        serving = [node for node in self._serving(target, user) if node.has(capability)]
        return [node for node in serving if node.status != "draining" and amount.fits(node.offer)]

    def _with_a_slot(
        self, target: str, user: str, amount: Resources, capability: str
    ) -> list[Node]:
        takers = self.takers(target, user, amount, capability)
        return [n for n in takers if self._loads[n.pk].runs < n.slots]

    def _free(self, node: Node) -> Resources:
        return node.offer - self._loads[node.pk].amount

    def absence_of(self, node_name: str) -> str:
        """Why this node will take no run, short of a silence that may yet end; else empty."""
        if (node := self._alive.get(node_name)) is None:
            return f"node {node_name} has gone"
        return f"node {node_name} is draining" if node.status == "draining" else ""

    def _serving(self, target: str, user: str) -> list[Node]:
        return [node for node in self._by_target[target] if not user or user in node.allowed_users]
