"""What a claim takes when projects compete, or runs need resources, locks or quota."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property

from tickwork.core.claiming import lanes
from tickwork.core.claiming.admission import Admission, Taker
from tickwork.core.claiming.shares import Shares, Stay
from tickwork.core.claiming.turns import Turns
from tickwork.core.cluster.capacity import Capacity
from tickwork.core.queueing import limits
from tickwork.core.queueing.demands import NOTHING, Amount
from tickwork.core.sql import attempts as attempt_sql
from tickwork.core.sql import projects as project_sql
from tickwork.core.sql import queue as queue_sql
from tickwork.core.sql.projects import Contender
from tickwork.core.sql.queue import Candidate, Ready
from tickwork.core.tenancy.quotas import Quota


@dataclass
class Reservation:
    """A run for which the node lets its resources drain."""

    project_id: int
    run_id: int
    amount: Amount
    ahead_of: set[int]  # Projects. Any other may pass it once, if that one's turn comes first.


@dataclass
class Recollection:
    """What a node carries from one claim to the next. Losing it breaks no limit."""

    shares: Shares = field(default_factory=Shares)
    reservation: Reservation | None = None
    expects_plain: bool = True
    expects_few: bool = True  # Whether there will be room for all that is ready.


@dataclass(frozen=True)
class Seeker:
    """Who selects. One that opens parents has no node, as those take no slot."""

    node_id: int | None
    targets: Sequence[str]
    users: Sequence[str]
    offer: Amount
    is_uncontested: bool


class Selection:
    """One claim's choice. The caller holds the node's row."""

    def __init__(
        self, seeker: Seeker, past: Recollection, room: int, turns: Turns, now: datetime
    ) -> None:
        self._seeker, self._past, self._room = seeker, past, room
        self._turns, self._now = turns, now
        self._avoided = turns.waits()
        self._contenders = {c.project_id: c for c in project_sql.contenders(lanes.WITH_LOCKS)}
        self._free = seeker.offer
        self._own: defaultdict[int, Amount] = defaultdict(Amount)  # Held or awaited, by project.
        self._lines: dict[int, tuple[Admission, Iterator[Ready]]] = {}
        self._heads: dict[int, Ready | None] = {}
        self._put_off: set[int] = set()  # Projects whose gate another trigger has.
        self._earlier = past.reservation  # Until its run has had its turn in this claim.
        self._reservation: Reservation | None = None
        self._saw_demands = False

    def lock(self) -> list[Candidate]:
        """Choose and lock the entries; return first those of the project whose turn came first."""
        self._take_stock()
        chosen = self._choose()
        contenders = self._contenders.values()
        self._past.expects_plain = not self._saw_demands and all(c.is_lone for c in contenders)
        found: dict[int, list[Candidate]] = {project: [] for project, _ in chosen}
        outrun = set()
        # The runs of a lane are alike, so those that another claim has locked can be passed over.
        for (project, lane), count in Counter(chosen).items():
            locked = queue_sql.lock_first_of_lane(project, lane, self._avoided, count)
            found[project] += locked
            if len(locked) < count:
                outrun.add(self._gate(project))
        tried = {self._contenders[project].gate_id for project in self._lines}
        self._turns.settle(won=set(filter(None, tried)) - outrun, lost=outrun)
        return [candidate for of_project in found.values() for candidate in sorted(of_project)]

    def _take_stock(self) -> None:
        shares, node_id = self._past.shares, self._seeker.node_id
        rows = attempt_sql.stays(node_id, shares.watched) if node_id else []
        stays = [Stay(*row[:4]) for row in rows]
        self._free -= sum((row[4] for row in rows if row[3] is None), NOTHING)
        for _, project, _, finished_at, amount in rows:
            self._own[project] += NOTHING if finished_at else amount
        weights = {project: max(1, each.weight) for project, each in self._contenders.items()}
        shares.begin(weights, stays, self._now)

    def _choose(self) -> list[tuple[int, str]]:
        shares, wanting = self._past.shares, set(self._contenders)
        chosen: list[tuple[int, str]] = []
        cramped: set[int] = set()  # Projects that wait for the node's resources.
        while wanting and len(chosen) < self._room:
            project = self._whose_turn(wanting)
            if (entry := self._head_of(project)) is None:
                wanting.remove(project)
                continue
            del self._heads[project]
            amount = entry.demand.amount
            is_behind_own = not amount.fits(self._seeker.offer - self._own[project])
            self._own[project] += amount
            if amount.fits(self._free) and not is_behind_own:
                chosen.append((project, entry.lane))
                shares.give(project)
                if not amount:
                    cramped.clear()  # They could not have used this slot, so none is owed for it.
            else:
                self._wait_for_room(project, entry)
                cramped.add(project)
            # Also if it waits, so that smaller runs go after it; unless their end would not help.
            if not is_behind_own:
                self._free -= amount
        # One whose last run took the last slot has had all that it asked for.
        wanting -= {p for p in wanting & self._lines.keys() if self._head_of(p) is None}
        shares.end(wanting | cramped | self._put_off)
        self._past.reservation = self._earlier or self._reservation
        return chosen

    def _whose_turn(self, wanting: set[int]) -> int:
        project = self._past.shares.first_of(wanting)
        if not (earlier := self._earlier):
            return project
        if project != earlier.project_id and project not in earlier.ahead_of:
            earlier.ahead_of.add(project)
            return project
        self._earlier = None
        head = self._head_of(earlier.project_id) if earlier.project_id in wanting else None
        if earlier.project_id in self._put_off:  # It cannot be asked now, so its room is kept.
            self._free -= earlier.amount
            self._reservation = earlier
        return earlier.project_id if head and head.run_id == earlier.run_id else project

    def _wait_for_room(self, project: int, entry: Ready) -> None:
        self._lines[project][0].close(entry.lane)
        if self._reservation is None:
            amount, rivals = entry.demand.amount, set(self._contenders)
            self._reservation = Reservation(project, entry.run_id, amount, rivals)
            if (last := self._past.reservation) and last.run_id == entry.run_id:
                self._reservation.ahead_of = last.ahead_of

    def _head_of(self, project: int) -> Ready | None:
        if project not in self._heads:
            if project not in self._lines:
                if admission := self._admission(self._contenders[project]):
                    offers = admission.offers(of_parents=self._seeker.node_id is None)
                    self._lines[project] = admission, offers
                else:
                    self._put_off.add(project)
            line = self._lines.get(project)
            self._heads[project] = next(line[1], None) if line else None
        return self._heads[project]

    def _admission(self, contender: Contender) -> Admission | None:
        """None while another trigger has the project's gate."""
        project, quota = contender.project_id, Quota.read(*contender.quotas)
        if contender.gate_id in self._avoided:
            return None
        if needs_gate := contender.wants_locks or quota.is_set:
            self._saw_demands = True
            gate = self._gate(project)
            if not limits.lock(self._turns.take([gate]), skip_locked=True):
                self._turns.settle(won=[], lost=[gate])
                return None
        return Admission(project, quota, self._room, self._taker_of, has_gate=needs_gate)

    def _gate(self, project: int) -> int:
        return self._contenders[project].gate_id or limits.gate_of(project)

    def _taker_of(self, entry: Ready, others_matter: bool) -> Taker:
        seeker, amount = self._seeker, entry.demand.amount
        self._saw_demands |= bool(amount)
        if (
            entry.target in seeker.targets
            and entry.user in seeker.users
            and amount.fits(seeker.offer)
        ):
            return Taker.LATER_CLAIM if entry.limit_id in self._avoided else Taker.THIS_CLAIM
        others = self._capacity.takers(entry.target, entry.user, amount) if others_matter else []
        return Taker.OTHER_NODE if any(not node.mismatch for node in others) else Taker.NOBODY

    @cached_property
    def _capacity(self) -> Capacity:
        return Capacity(self._now)
