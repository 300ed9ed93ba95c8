"""The one implementation of the gateway, for triggers and agents alike."""

import threading
import time
from collections.abc import Callable, Iterator
from datetime import datetime
from functools import partial

from settings.environment import Timing
from tickwork.core.claiming import claims
from tickwork.core.claiming.request import ClaimRequest
from tickwork.core.cluster.session import SessionId
from tickwork.core.db.clock import database_now
from tickwork.core.db.database import OUTAGES, retrying, transactional
from tickwork.core.gateway import (
    artifacts,
    assignments,
    files,
    journals,
    nodes,
    readings,
    results,
    starts,
)
from tickwork.core.gateway.claimed import Claimed
from tickwork.core.gateway.claimer import Claimer
from tickwork.core.gateway.joining import Joining
from tickwork.core.gateway.wakeup_listener import WakeupListener
from tickwork.core.gateway.watching import files as watched_files
from tickwork.core.gateway.watching import watches
from tickwork.core.models import Attempt, Node, NodeKind
from tickwork.core.runs import attempts
from tickwork.core.sql import compatibility, targets
from tickwork.core.sql import file_watches as watch_sql
from tickwork.core.sql import nodes as node_sql
from tickwork.core.sql.nodes import Profile
from tickwork.protocol import (
    Beat,
    FileReceipt,
    FileReport,
    Gateway,
    Grant,
    JournalPosition,
    KnownFiles,
    Label,
    LogBatch,
    Piece,
    Registration,
    SessionExpired,
    Sync,
    SyncReply,
    Watch,
    Welcome,
)

LOCK_WAITS_INTERVAL = 5.0  # Seconds between two writes of that metric.

# Of a node that has never joined. No attempt has its id.
_NEWCOMER = Profile(node_id=0, slots=0, groups=[], allowed_users=[], is_unprotected=True)


@transactional
def _confirmed_profile(name: str) -> Profile:
    """A stale replica may lack the node, and must not disown its attempts. It refuses a lock."""
    list(Node.objects.select_for_update().filter(name=name).values_list("pk"))
    return node_sql.profile_of_node(name) or _NEWCOMER


class NodeGateway(Gateway):
    """Serves the node of this name, which the caller has proved.

    All that it remembers is a cache, so each of a node's calls may reach another process.
    """

    kind = NodeKind.TRIGGER

    def __init__(
        self,
        name: str,
        timing: Timing,
        clock: Callable[[], datetime] = database_now,
        wakeups: tuple[WakeupListener, WakeupListener] | None = None,  # For runs, and for parents.
    ) -> None:
        for_runs, for_parents = wakeups or (WakeupListener(), WakeupListener())
        self.clock = clock
        self.claimer = Claimer(claims.claim, for_runs)
        self.opener = Claimer(claims.open_parents, for_parents)
        self._name = name
        self._claimed = Claimed()
        self._timing = timing
        self._joining = Joining(name, timing, self.kind)
        self._cached_profile = _NEWCOMER
        self._aimed_at: tuple[SessionId, Profile] | None = None
        self._lock = threading.Lock()  # A request and its duplicate may come at once.
        self._lock_waits_saved_at = float("-inf")

    def now(self) -> float:
        return self.clock().timestamp()

    def register(self, registration: Registration) -> Welcome:
        with self._lock:
            welcome = self._joining.step(registration, self.clock())
            self._cached_profile = _NEWCOMER
            return welcome

    def heartbeat(self, beat: Beat) -> Grant:
        self._write_beat(beat, mismatch := self._mismatch(beat))
        return self._grant(mismatch)

    def sync(self, request: Sync) -> SyncReply:
        with self._lock:
            try:
                return self._sync(request, is_profile_stale=True)
            finally:
                self.finish_claims()

    def append_logs(self, batch: LogBatch) -> None:
        journals.append(self._profile().node_id, batch, self.clock())

    def journal_position(self, journal: str) -> JournalPosition:
        return journals.position(self._profile().node_id, journal)

    def get_blob(self, session: str, token: str, checksum: str, offset: int = 0) -> Iterator[bytes]:
        return files.read(self._session_id(session), token, checksum, offset)

    def put_blob(self, piece: Piece, data: bytes) -> int | None:
        return artifacts.put(self._profile().node_id, piece, data, self.clock())

    def deleted_blobs(self, checksums: list[str]) -> list[str]:
        profile = self._profile(is_stale=True)
        return files.deleted(profile.node_id, profile.groups, checksums)

    def watches(self, session: str) -> list[Watch]:
        return watches.of_node(self._session_id(session))

    def known_files(self, session: str, task: int, after: int = 0) -> KnownFiles:
        return watched_files.known(self._session_id(session), task, after)

    def report_files(self, report: FileReport) -> FileReceipt:
        return watched_files.store(self._session_id(report.session), report, self.clock())

    def leave(self, session: str) -> None:
        nodes.leave(self._session_id(session), self.clock())

    def finish_claims(self) -> None:
        self.claimer.finish()
        self.opener.finish()

    def _profile(self, *, is_stale: bool = False) -> Profile:
        profile = self._cached_profile
        if is_stale or profile is _NEWCOMER:
            found = retrying(node_sql.profile_of_node)(self._name)
            self._cached_profile = profile = found or _confirmed_profile(self._name)
        return profile

    def _session_id(self, session: str) -> SessionId:
        return SessionId(self._profile().node_id, session)

    def _mismatch(self, beat: Beat) -> str:
        return beat.mismatch or compatibility.mismatch()

    def _write_beat(self, beat: Beat, mismatch: str, redis_id: str = "") -> None:
        is_alive = nodes.beat(
            self._session_id(beat.session),
            redis_id=redis_id,
            now=self.clock(),
            lease=self._timing.lease,
            mismatch=mismatch,
            load_average=beat.load_average,
            disk=(beat.disk_free, beat.disk_size),
        )
        if not is_alive:
            self._cached_profile = _NEWCOMER  # After a restore, the name may have another id.
            raise SessionExpired(f"Node {self._name} was declared crashed.")

    def _grant(self, mismatch: str) -> Grant:
        timing, token = self._timing, retrying(watch_sql.tokens)([self._name]).get(self._name, "")
        return Grant(timing.lease, timing.heartbeat, self.clock().timestamp(), mismatch, token)

    def _sync(self, request: Sync, *, is_profile_stale: bool) -> SyncReply:
        if (profile := self._profile(is_stale=is_profile_stale)) is _NEWCOMER:
            return SyncReply(request.number, revoked=request.held or [])
        session_id = SessionId(profile.node_id, request.session)
        self._aim(session_id, profile)
        claimed = self._report_and_claim(profile.node_id, request)
        if claimed is None and request.results:
            results.store(profile.node_id, request.results, self.clock())
        labels = self._store_other_reports(profile.node_id, request)
        if request.is_leaving:
            nodes.begin_leaving(session_id)
        wanted, revoked, lacking = assignments.Difference({}, [], [])
        if request.held is not None:
            held = [*request.held, *(attempt.token for attempt in claimed or ())]
            wanted, revoked, lacking = assignments.reconcile(session_id, held)
        room = request.room - len(lacking)
        if claimed is None:
            claimed = self.claimer.claim(room, self.clock()) if room > 0 else []
        self._claimed.add(claimed)
        # One at a time, as each may have thousands of steps to create.
        opened = self.opener.claim(1, self.clock()) if request.opens else []
        assigned, refused = starts.assign(
            [*lacking, *claimed], self._name, is_unprotected=profile.is_unprotected
        )
        if refused:
            results.end_refused(profile.node_id, refused, self.clock())

        claim_in = self.claimer.wait if room > 0 else None
        open_in = self.opener.wait if request.opens else None
        return SyncReply(
            number=request.number,
            labels=labels,
            wanted={token: state for token, state in wanted.items() if token not in refused},
            revoked=revoked,
            assignments=assigned,
            is_busy=self.claimer.is_busy,
            claim_in=0.0 if opened or refused else claim_in,
            # An ending may have freed a lock or a quota that a parent waits for.
            open_in=0.0 if request.results and self.opener.saw_work else open_in,
        )

    def _aim(self, session_id: SessionId, profile: Profile) -> None:
        if self._aimed_at != (session_id, profile):
            self._claimed = Claimed()  # After a restore, an id may mean another row.
            self._aimed_at, users = (session_id, profile), profile.allowed_users
            executed = targets.executed_by(self._name, profile.groups)
            self.claimer.aim(ClaimRequest(session_id, executed, users, slots=profile.slots))
            self.opener.aim(ClaimRequest(session_id, targets.opened_by(profile.groups), users))

    def _report_and_claim(self, node_id: int, request: Sync) -> list[Attempt] | None:
        """Both in one transaction, if both are asked for. None if neither was done."""
        owners = self._claimed.take([result.token for result in request.results])
        if not (request.results and request.room) or request.is_leaving:
            return None
        now = self.clock()
        report = partial(results.store_whole, node_id, request.results, now, owners)
        try:
            return self.claimer.claim_after(report, request.room, now)
        except OUTAGES:
            raise
        except Exception:
            return None  # Apart, each deals with its own trouble, and cannot hold up the other.

    def _store_other_reports(self, node_id: int, request: Sync) -> dict[str, Label]:
        if request.statuses:
            attempts.record_status_updates(request.statuses, node_id)
        if reading := request.reading:
            since = reading.stalled_since
            stalled_since = None if since is None else results.past_instant(since, self.clock())
            readings.save(node_id, reading.unshipped_bytes, stalled_since)
        self._save_lock_waits(node_id)
        adopted = assignments.load(node_id, request.unlabelled) if request.unlabelled else []
        return {attempt.token: starts.label_of(attempt) for attempt in adopted}

    def _save_lock_waits(self, node_id: int) -> None:
        both = self.claimer.redis_locks, self.opener.redis_locks
        count = sum(locks.losses for locks in both)
        if count and time.monotonic() - self._lock_waits_saved_at >= LOCK_WAITS_INTERVAL:
            readings.add_lock_waits(node_id, count, sum(locks.seconds_lost for locks in both))
            self._lock_waits_saved_at = time.monotonic()
            for locks in both:
                locks.losses, locks.seconds_lost = 0, 0.0
