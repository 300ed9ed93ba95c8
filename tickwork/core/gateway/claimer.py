"""One kind of claim for one node, and when another is worth a try."""

from collections.abc import Callable
from dataclasses import replace
from datetime import datetime

from tickwork.core.claiming import claims
from tickwork.core.claiming.redis_locks import RedisLocks
from tickwork.core.claiming.request import ClaimRequest
from tickwork.core.cluster import wakeups
from tickwork.core.cluster.redis_link import shared_link
from tickwork.core.cluster.session import SessionId
from tickwork.core.cluster.wakeups import Wakeup
from tickwork.core.db.database import transactional
from tickwork.core.gateway.wakeup_listener import WakeupListener, pass_on
from tickwork.core.models import Attempt

Claim = Callable[[ClaimRequest, int, RedisLocks, datetime], list[Attempt]]


class Claimer:
    def __init__(self, claim: Claim, listener: WakeupListener) -> None:
        self.redis_locks = RedisLocks(shared_link())
        self.saw_work = False
        self.is_busy = False  # The last claim filled its room.
        self._claim = claim
        self._wakeups = listener
        self._request = ClaimRequest(SessionId(0, ""), [], [])
        self._stopped_short = False
        self._avoided: set[int] = set()
        self._received: list[Wakeup] = []
        self._claimed = 0

    def aim(self, request: ClaimRequest) -> None:
        """Claim for this from now on. What a session's claims remember is kept."""
        if (request.session_id, request.users) == (self._request.session_id, self._request.users):
            request = replace(request, state=self._request.state)
        self._request = request
        self._wakeups.set_targets(request.targets, request.entry_users)

    def claim(self, room: int, now: datetime) -> list[Attempt]:
        """`finish` must follow, whether or not this fails."""
        received = self._begin()
        attempts = (
            self._claim(self._request, room, self.redis_locks, now) if self._look(received) else []
        )
        return self._end(received, attempts, room)

    def claim_after(self, end: Callable[[], object], room: int, now: datetime) -> list[Attempt]:
        """Claim runs in the transaction that ends others, which saves them a commit."""
        received = self._begin()

        @transactional
        def end_and_claim() -> tuple[list[Wakeup], list[Attempt]]:
            with wakeups.keeping(self._wakeups.listens_for) as kept:
                end()
            if not self._look(ours := [*received, *kept]):
                return ours, []
            return ours, claims.claim(self._request, room, self.redis_locks, now, may_wait=False)

        return self._end(*end_and_claim(), room)

    def _begin(self) -> list[Wakeup]:
        # If this claim fails to get a limit's Redis lock, the next goes on at once with other work.
        self._avoided = set(self.redis_locks.waits())
        self._stopped_short = False
        return self._wakeups.take()

    def _look(self, received: list[Wakeup]) -> bool:
        self.saw_work = bool(received) or self.is_busy or claims.has_work(self._request)
        return self.saw_work

    def _end(self, received: list[Wakeup], attempts: list[Attempt], room: int) -> list[Attempt]:
        if self.saw_work:
            self._stopped_short = self._request.state.stopped_short
            self.is_busy = len(attempts) == room
            self._received, self._claimed = received, len(attempts)
        return attempts

    def finish(self) -> None:
        """Give back the Redis locks, and wake others for what the claim left."""
        self.redis_locks.give_back()
        if received := self._received:
            self._received = []
            had_room = not (self.is_busy or self._stopped_short)
            pass_on(received, claimed=self._claimed, had_room=had_room)

    @property
    def wait(self) -> float | None:
        """Seconds until another claim is worth a try, even if nothing new happens."""
        waits = self.redis_locks.waits()
        if self._stopped_short or self.is_busy or waits.keys() != self._avoided:
            return 0.0
        return min(waits.values(), default=None)

    def await_wakeups(self, can_claim: bool) -> None:
        """Listen while there is nothing to do. Pass on the wake-ups that it cannot act on."""
        if not can_claim and (received := self._wakeups.take()):
            pass_on(received, claimed=0, had_room=False)
        self._wakeups.want_wakeups(can_claim and not (self.is_busy or self._wakeups.is_woken))
