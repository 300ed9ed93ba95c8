"""When to claim: whenever there may be work, and the node has room for it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime

from tickwork.core.claiming import claims
from tickwork.core.claiming.redis_locks import RedisLocks
from tickwork.core.claiming.request import ClaimRequest
from tickwork.core.cluster.redis_link import shared_link
from tickwork.core.models import Attempt
from tickwork.spec.forward_compat import UnsupportedDefinition
from trigger.wakeup_listener import WakeupListener, pass_on

Claim = Callable[[ClaimRequest, int, RedisLocks, datetime], list[Attempt]]


class Claimer:
    def __init__(
        self,
        request: ClaimRequest,
        claim: Claim,
        start: Callable[[list[Attempt]], None],
        wakeups: WakeupListener,
    ) -> None:
        self._request = request
        self._claim = claim
        self._start = start
        self._wakeups = wakeups
        self.redis_locks = RedisLocks(shared_link())
        self._should_look = True
        self._expects_more = self._saw_work = False
        self._avoided: set[int] = set()

    def look_again(self) -> None:
        self._should_look = True

    def look_again_at_what_was_left(self) -> None:
        """For a lock or a quota that has come free. New runs send wake-ups."""
        self._should_look |= self._saw_work

    def set_targets(self, targets: Sequence[str]) -> None:
        if targets != self._request.targets:
            self._request = replace(self._request, targets=targets)
            self._wakeups.set_targets(targets, self._request.entry_users)
            self.look_again()

    def await_wakeups(self, can_claim: bool) -> None:
        """Listen while there is nothing to do. Pass on the wake-ups that it cannot act on."""
        if not can_claim and (received := self._wakeups.take()):
            pass_on(received, claimed=0, had_room=False)
            self.look_again()
        self._wakeups.want_wakeups(can_claim and not (self._expects_more or self._wakeups.is_woken))

    @property
    def is_busy(self) -> bool:
        """Whether the last claim left work behind."""
        return self._expects_more

    @property
    def wait(self) -> float:
        """Seconds until another claim is worth a try."""
        waits = self.redis_locks.waits()
        has_reason = self._should_look or self._expects_more or self._wakeups.is_woken
        if has_reason or waits.keys() != self._avoided:
            return 0.0
        return min(waits.values(), default=float("inf"))

    def step(self, room: int, now: datetime) -> None:
        if self.wait:
            return
        # If this claim fails to get a limit's Redis lock, the next goes on at once with other work.
        self._avoided = set(self.redis_locks.waits())
        received = self._wakeups.take()
        self._saw_work = bool(received) or self._expects_more or claims.has_work(self._request)
        if self._saw_work:
            try:
                attempts = self._claim(self._request, room, self.redis_locks, now)
                self._start(attempts)
            except UnsupportedDefinition:
                self.look_again()
                return
            finally:
                self.redis_locks.give_back()
            self._expects_more = len(attempts) == room
            stopped_short = self._request.state.stopped_short
            had_room = not (self._expects_more or stopped_short)
            pass_on(received, claimed=len(attempts), had_room=had_room)
        self._should_look = self._saw_work and self._request.state.stopped_short
