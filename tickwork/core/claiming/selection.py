"""Which ready runs a claim takes: projects by fair share, and runs as far as they fit the node."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from datetime import datetime
from functools import cached_property

from tickwork.core.claiming.admission import Admission, Taker
from tickwork.core.claiming.fair_share import SlotUsage
from tickwork.core.claiming.queue_reader import NotReadYet, QueueReader
from tickwork.core.claiming.redis_locks import RedisLocks
from tickwork.core.claiming.request import ClaimRequest, Reservation
from tickwork.core.claiming.snapshot import Snapshot
from tickwork.core.cluster.capacity import Capacity
from tickwork.core.projects import quotas
from tickwork.core.projects.quotas import Quota
from tickwork.core.sql import attempts as attempt_sql
from tickwork.core.sql import lanes, limits
from tickwork.core.sql import nodes as node_sql
from tickwork.core.sql import projects as project_sql
from tickwork.core.sql import queue as queue_sql
from tickwork.core.sql.batch import Batch
from tickwork.core.sql.nodes import NodeInGroup
from tickwork.core.sql.projects import Contender
from tickwork.core.sql.queue import Candidate, Ready
from tickwork.spec.resources import Resources


class Selection:
    """One claim's choice, in at most five round trips. Parents take no slot and no resources."""

    def __init__(
        self,
        request: ClaimRequest,
        snapshot: Snapshot,
        room: int,
        redis_locks: RedisLocks,
        now: datetime,
        *,
        of_parents: bool,
    ) -> None:
        self._request, self._state, self._offer = request, request.state, snapshot.offer
        self._attempts = snapshot.attempts
        self._room, self._redis_locks = room, redis_locks
        self._now, self._of_parents = now, of_parents
        self._avoided = redis_locks.waits()
        self._contenders = {each.project_id: each for each in sorted(snapshot.contenders)}
        self._only_definitions = snapshot.only_definitions
        self._live_nodes: list[NodeInGroup] = []
        self._free = snapshot.offer.amount
        # Held or awaited, by project.
        self._own: defaultdict[int, Resources] = defaultdict(Resources)
        self._lines: dict[int, Iterator[Ready]] = {}
        self._heads: dict[int, Ready | None] = {}
        self._asked: set[int] = set()  # Projects whose line has been looked at.
        self._put_off: set[int] = set()  # Those whose project lock another trigger has.
        self._unread: set[int] = set()  # Those whose next run is not known.
        self._earlier = self._state.reservation  # Until its run has had its turn in this claim.
        self._reservation: Reservation | None = None

    def lock(self) -> list[Candidate]:
        """Choose and lock the runs; return first those of the project whose turn came first."""
        self._count_in_slots()
        if not self._room:
            return []
        contenders = self._contenders.values()
        if new := [c.project_id for c in contenders if _needs_lock(c) and not c.project_lock]:
            project_sql.create_project_locks(new)
            self._state.stopped_short = True
            return []
        in_reach = self._projects_in_reach()
        locked = self._lock_projects(in_reach)
        self._read_lines([p for p in in_reach if p not in self._put_off], locked)
        self._unread = self._contenders.keys() - in_reach
        return self._lock_runs(self._choose())

    def _count_in_slots(self) -> None:
        request, shares, attempts = self._request, self._state.shares, self._attempts
        still_open = [attempt for attempt in attempts if not attempt.finished_at]
        for attempt in still_open:
            self._free -= attempt.amount
            self._own[attempt.project_id] += attempt.amount
        if request.slots is not None:
            self._room = max(0, min(self._room, request.slots - len(still_open)))
        weights = {project: max(1, each.weight) for project, each in self._contenders.items()}
        shares.begin(weights, [SlotUsage(*each[:4]) for each in sorted(attempts)], self._now)
        known = self._state.readers
        self._state.readers = {p: known.get(p) or QueueReader(p) for p in self._contenders}

    def _projects_in_reach(self) -> set[int]:
        """The projects whose turn may come before the slots run out."""
        count = self._room + 1 + 2 * self._state.projects_passed
        projects = set(self._state.shares.in_order(self._contenders)[:count])
        if self._earlier and self._earlier.project_id in self._contenders:
            projects.add(self._earlier.project_id)
        return projects

    def _lock_projects(self, projects: Collection[int]) -> set[int]:
        """Lock those that have named locks or quotas. Put off any that another trigger has."""
        keys = {project: _back_off_key(self._contenders[project]) for project in projects}
        self._put_off = {project for project in projects if keys[project] in self._avoided}
        wanted = {
            keys[project]: project
            for project in projects
            if project not in self._put_off and _needs_lock(self._contenders[project])
        }
        won = limits.lock(self._redis_locks.take(wanted), skip_locked=True)
        self._redis_locks.settle(won=[], lost=(lost := wanted.keys() - won))
        self._put_off |= {wanted[key] for key in lost}
        return {wanted[key] for key in won}

    def _read_lines(self, projects: Collection[int], locked: Collection[int]) -> None:
        """Read after taking the project locks, so as to see what their last holders did."""
        batch, readers, only = Batch(), self._state.readers, self._only_definitions
        for project in projects:
            with_steps = _wants_locks(self._contenders[project])
            readers[project].add_to(batch, self._room, only, with_steps=with_steps)
        held = batch.add(attempt_sql.open_demands(locked)) if locked else []
        declared = batch.add(project_sql.lock_capacities(locked)) if locked else []
        self._live_nodes = batch.add(node_sql.live_nodes()) if locked else []
        batch.send()
        uses, capacities = quotas.add_up(held), dict(declared)
        for project in projects:
            contender = self._contenders[project]
            admission = Admission(
                readers[project],
                Quota.read(*contender.quotas),
                uses[project],
                capacities if _wants_locks(contender) else None,
                self._taker_of,
            )
            self._lines[project] = admission.offers(of_parents=self._of_parents)

    def _choose(self) -> list[Ready]:
        shares, wanting = self._state.shares, set(self._contenders)
        chosen: list[Ready] = []
        short_of_room: set[int] = set()  # Projects that wait for the node's resources.
        while wanting and len(chosen) < self._room:
            project = self._whose_turn(wanting)
            if self._is_unknown(project):
                # This project may be next, so no other gets the slot.
                self._state.stopped_short = True
                break
            if (entry := self._heads.pop(project)) is None:
                wanting.remove(project)
                continue
            amount = entry.demand.amount
            is_behind_own = not amount.fits(self._offer.amount - self._own[project])
            self._own[project] += amount
            if amount.fits(self._free) and not is_behind_own:
                chosen.append(entry)
                shares.give(project)
                if not amount:
                    # They could not have used this slot, so none is owed for it.
                    short_of_room.clear()
            else:
                self._wait_for_room(project, entry)
                short_of_room.add(project)
            # Also if it waits, so that smaller runs go after it; unless their end would not help.
            if not is_behind_own:
                self._free -= amount
        self._remember(passed=len(self._contenders) - len(wanting))
        # One whose last run took the last slot has had all that it asked for.
        wanting -= {p for p in wanting & self._asked if not (self._is_unknown(p) or self._heads[p])}
        shares.end(wanting | short_of_room | self._put_off)
        return chosen

    def _remember(self, *, passed: int) -> None:
        state = self._state
        state.reservation = self._earlier or self._reservation
        if state.stopped_short:  # The next claim must not read less.
            state.projects_passed = max(passed, state.projects_passed)
            return
        state.projects_passed = passed
        for project in self._asked:
            state.readers[project].drop_needless_scan()

    def _whose_turn(self, wanting: set[int]) -> int:
        project = self._state.shares.first_of(wanting)
        if not (earlier := self._earlier):
            return project
        if project != earlier.project_id and project not in earlier.ahead_of:
            if not self._is_unknown(project):
                earlier.ahead_of.add(project)
            return project
        if earlier.project_id in wanting and self._is_unknown(earlier.project_id):
            return earlier.project_id
        self._earlier = None
        head = self._heads.get(earlier.project_id)
        if earlier.project_id in self._put_off:  # It cannot be asked now, so its room is kept.
            self._free -= earlier.amount
            self._reservation = earlier
        return earlier.project_id if head and head.run_id == earlier.run_id else project

    def _wait_for_room(self, project: int, entry: Ready) -> None:
        self._state.readers[project].close(entry.lane)  # It keeps the locks that it was given.
        if self._reservation is None:
            amount, rivals = entry.demand.amount, set(self._contenders)
            self._reservation = Reservation(project, entry.run_id, amount, rivals)
            if (last := self._state.reservation) and last.run_id == entry.run_id:
                self._reservation.ahead_of = last.ahead_of

    def _is_unknown(self, project: int) -> bool:
        """Put the project's next run in `_heads`, or None if it has none; else return True."""
        if project in self._put_off:
            self._heads[project] = None
        elif project not in self._heads and project not in self._unread:
            self._asked.add(project)
            try:
                self._heads[project] = next(self._lines[project], None)
            except NotReadYet:
                self._unread.add(project)
        return project in self._unread

    def _lock_runs(self, chosen: list[Ready]) -> list[Candidate]:
        only, lane_of = self._only_definitions, {entry.run_id: entry.lane for entry in chosen}
        found = [
            each
            for each in queue_sql.lock_ready(lane_of, only)
            if each.lane == lane_of[each.run.pk]
        ]
        taken = {each.run.pk for each in found}
        # The runs of a lane are alike, so later ones can stand in for those of another claim.
        if gone := Counter((e.project_id, e.lane) for e in chosen if e.run_id not in taken):
            others = queue_sql.lock_first_of_lanes(
                gone, but_runs=taken, but_limits=self._avoided, only=only
            )
            found += queue_sql.lock_ready(others, only)
        wanted = Counter(entry.project_id for entry in chosen)
        outrun = wanted - Counter(each.run.project_id for each in found)
        self._redis_locks.settle(
            won=[_back_off_key(self._contenders[p]) for p in self._lines.keys() - outrun],
            lost=[_back_off_key(self._contenders[p]) for p in outrun],
        )
        turn_of = {project: turn for turn, project in enumerate(wanted)}
        return sorted(
            found, key=lambda c: (turn_of[c.run.project_id], c.rank, c.run.due_at, c.run.pk)
        )

    def _taker_of(self, entry: Ready, others_matter: bool) -> Taker:
        request, amount = self._request, entry.demand.amount
        if (
            entry.target in request.targets
            and entry.user in request.entry_users
            and entry.capability in self._offer.capabilities
            and amount.fits(self._offer.amount)
        ):
            return Taker.LATER_CLAIM if entry.limit_id in self._avoided else Taker.THIS_CLAIM
        wish = entry.target, entry.user, amount, entry.capability
        others = self._capacity.takers(*wish) if others_matter else []
        return Taker.OTHER_NODE if any(not node.mismatch for node in others) else Taker.NOBODY

    @cached_property
    def _capacity(self) -> Capacity:
        return Capacity(self._now, live_nodes=self._live_nodes)


def _wants_locks(contender: Contender) -> bool:
    return contender.last_lane >= lanes.WITH_LOCKS


def _needs_lock(contender: Contender) -> bool:
    return _wants_locks(contender) or Quota.read(*contender.quotas).is_set


def _back_off_key(contender: Contender) -> int:
    """The id of its project lock. One that has never needed any gets a number that no limit has."""
    return contender.project_lock or -contender.project_id
