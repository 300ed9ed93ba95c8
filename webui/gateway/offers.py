"""Which waiting agents to wake for ready runs: as many as those would fill, longest waiting first.

A run may be ready and still have to wait, for a lock or a quota. So it is offered once, and after
that at each poll only to one agent of each sort. Agents of one sort would refuse the same runs.
"""

import asyncio
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping
from dataclasses import dataclass

from tickwork.core.sql import targets
from tickwork.core.sql.waiting import PAGE, AgentState, Place
from tickwork.spec.resources import NOTHING, Resources
from tickwork.wire import Wait, WaitReply

MOST_RETRIED_PLACES = 4

Ready = Mapping[Place, Mapping[int, Resources]]
Used = Mapping[int, Resources]  # By node.


@dataclass(eq=False)
class Waiter:
    node_id: int
    digest: str
    wait: Wait
    answer: "asyncio.Future[WaitReply | None]"
    state: AgentState | None = None  # Until `LongPolls` has read it.
    must_reconcile: bool = False

    def serves(self, place: Place) -> bool:
        target, user, capability = place
        state = self.state
        if not (state and state.takes_work and user in state.users) or self.answer.done():
            return False
        if capability not in state.capabilities:
            return False
        if targets.takes_a_slot(target):
            return self.wait.claims and target in targets.executed_by(state.name, state.groups)
        return self.wait.opens and target in targets.opened_by(state.groups)

    def sort(self, amounts: Collection[Resources], used: Resources) -> Hashable:
        """What may make it refuse a run. One that is in use may be saving room for another."""
        assert self.state
        free = self.state.offer - used
        return self.state.is_unprotected, bool(used), *(amount.fits(free) for amount in amounts)

    def take(self, place: Place, runs: dict[int, Resources]) -> list[int]:
        """Wake it if any of these runs fit; return those that would fill it."""
        assert self.state
        takes_a_slot = targets.takes_a_slot(place[0])
        room = max(1, self.state.slots - len(self.wait.held)) if takes_a_slot else 1
        free, taken = self.state.offer, []
        for run_id, amount in runs.items():
            if amount.fits(free):
                taken.append(run_id)
                free -= amount
            if len(taken) == room:
                break
        if taken:
            self.tell(WaitReply(self.must_reconcile, claim=takes_a_slot, open=not takes_a_slot))
        return taken

    def tell(self, reply: WaitReply | None) -> None:
        if not self.answer.done():
            self.answer.set_result(reply)


class Offers:
    def __init__(self, waiters: Iterable[Waiter]) -> None:
        """`waiters` is a live view, in the order of their arrival."""
        self._waiters = waiters
        self._ready: Ready = {}
        # The ready runs that were offered. The first place has waited longest for another try.
        self._offered: dict[Place, set[int]] = {}
        self._taken: dict[Place, int] = {}  # How many of those have gone since that try.

    def announce(self, place: tuple[str, str], count: int) -> None:
        """Act on a wake-up, without the delay of a look. That finds what needs a capability."""
        runs = dict.fromkeys(range(min(count, PAGE)), NOTHING)
        _offer(self._waiters, (*place, ""), runs)

    def make(self, ready: Ready, used: Used, *, should_retry: bool) -> None:
        self._ready = ready
        self._forget_all_but(ready)
        refused = [place for place in self._offered if self._offered[place]]
        for place, runs in ready.items():
            offered = self._offered.setdefault(place, set())
            new = {run_id: runs[run_id] for run_id in runs if run_id not in offered}
            offered.update(_offer(self._waiters, place, new))
        if should_retry:
            self._retry(refused, used)

    def end(self, waiter: Waiter) -> None:
        """Its time is up. It tries for itself, as a look sees only the first runs of a place."""
        served = {targets.takes_a_slot(place[0]) for place in self._ready if waiter.serves(place)}
        waiter.tell(WaitReply(claim=True in served, open=False in served))

    def _forget_all_but(self, ready: Ready) -> None:
        for place, offered in list(self._offered.items()):
            if place in ready:
                self._offered[place] = left = offered & ready[place].keys()
                self._taken[place] = self._taken.get(place, 0) + len(offered) - len(left)
            else:
                del self._offered[place]
                self._taken.pop(place, None)

    def _retry(self, places: list[Place], used: Used) -> None:
        """Offer each place's runs again: twice as many as were taken, and at least one."""
        retried = 0
        for place in places:
            self._offered[place] = self._offered.pop(place)
            most = 1 + 2 * self._taken.pop(place, 0)
            runs = self._ready[place]
            offers = [_offer(sort, place, dict(runs), most) for sort in self._sorts(place, used)]
            retried += any(offers)
            if retried == MOST_RETRIED_PLACES:
                return

    def _sorts(self, place: Place, used: Used) -> Iterable[list[Waiter]]:
        amounts, sorts = set(self._ready[place].values()), defaultdict(list)
        for waiter in self._waiters:
            if waiter.serves(place):
                sorts[waiter.sort(amounts, used.get(waiter.node_id, NOTHING))].append(waiter)
        return sorts.values()


def _offer(
    waiters: Iterable[Waiter], place: Place, runs: dict[int, Resources], most: int = 0
) -> list[int]:
    offered: list[int] = []
    for waiter in waiters:
        if not runs or 0 < most <= len(offered):
            break
        if waiter.serves(place):
            for run_id in waiter.take(place, runs):
                del runs[run_id]
                offered.append(run_id)
    return offered
