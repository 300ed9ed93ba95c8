"""The node's attempts, between the database that assigns them and the runner that executes them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import cast

from tickwork.common.errors import Unstartable
from tickwork.core.cluster.session import SessionId
from tickwork.core.db import activity
from tickwork.core.db.clock import SyncedClock
from tickwork.core.gateway import assignments
from tickwork.core.models import Attempt
from tickwork.core.projects.grants import GrantCheck
from tickwork.core.runs import attempts
from tickwork.core.runs.attempts import StatusUpdate
from trigger import results
from trigger.runner.client import RunnerClient
from trigger.runner.clock import lease_clock
from trigger.runner.protocol import (
    Acknowledge,
    Ended,
    Ending,
    Kill,
    Refused,
    Report,
    Start,
    Status,
    Want,
    Wanted,
)


@dataclass
class _Slot:
    """An attempt that the runner has. For an adopted one, both fields start as None."""

    sent: Wanted | None = None
    stored: StatusUpdate | None = None


def _label(attempt: Attempt) -> dict[str, object]:
    run = attempt.run
    task = run.definition.task_name
    return {"run": run.pk, "attempt": attempt.number, "task": task, "parent": run.parent_id}


def _result_fields(ended: Ended) -> dict[str, object]:
    return {
        "ending": ended.ending,
        "exit_code": ended.exit_code,
        "signal": ended.signal,
        "seconds": round(ended.ended_at - ended.started_at, 3),
    }


class Workload:
    def __init__(
        self,
        client: RunnerClient,
        clock: SyncedClock,
        prepare: Callable[[Attempt, GrantCheck], Start | None],
    ) -> None:
        self._client = client
        self._clock = clock
        self._prepare = prepare
        self._unstarted: dict[str, Attempt] = {}
        self._executing = {token: _Slot() for token in client.hello.tokens}
        self._status_updates: dict[str, StatusUpdate] = {}
        self._endings: dict[str, Ended] = {}  # Those that are not stored yet.
        self._labels: dict[str, dict[str, object]] = {}  # What names an attempt in the log.
        self._is_stopping = False

    def __len__(self) -> int:
        """How many slots are taken."""
        return len(self._unstarted) + len(self._executing)

    @property
    def has_unstored(self) -> bool:
        return bool(self._endings or self._status_updates)

    def inherit(self, earlier: "Workload") -> None:
        """Take over the results that a lost runner reported: a full journal does not have them."""
        self._endings |= earlier._endings
        self._labels.update((t, earlier._labels[t]) for t in self._endings if t in earlier._labels)

    def add(self, claimed: Sequence[Attempt]) -> None:
        self._accept(claimed)
        self.start_prepared()

    def _accept(self, claimed: Iterable[Attempt]) -> None:
        for attempt in claimed:
            self._unstarted[attempt.token] = attempt
            self._labels[attempt.token] = _label(attempt)

    def start_prepared(self) -> None:
        starts, grant_check = [], GrantCheck(self._unstarted.values())
        for token, attempt in list(self._unstarted.items()):
            try:
                if start := self._prepare(attempt, grant_check):
                    starts.append(start)
            except Unstartable as error:
                self._end_unstarted(token, "start_error", str(error))
        for token in (start.token for start in starts):
            del self._unstarted[token]
            at_start = StatusUpdate(token=token, paused=False, progress=None, progress_note="")
            self._executing[token] = _Slot("running", at_start)
        if starts:
            self._client.send(*starts)
            # Afterwards, so that no run waits for its line.
            activity.note_each("Attempt started", [self._labels[start.token] for start in starts])

    def handle_report(self, report: Report) -> None:
        match report:
            case Ended(token=token):
                self._executing.pop(token, None)
                self._status_updates.pop(token, None)
                self._endings[token] = report
            case Refused(token=token):
                self._executing.pop(token, None)  # Reconciling offers it again.
                if label := self._labels.pop(token, None):
                    activity.note("Attempt put off, as the runner has no lease", **label)
            case Status(token=token) if slot := self._executing.get(token):
                update = StatusUpdate(
                    token=token,
                    paused=report.phase == "paused",
                    progress=report.progress,
                    progress_note=report.progress_note,
                )
                if update != slot.stored:
                    self._status_updates[token] = slot.stored = update

    def store_reports(self) -> None:
        if self._endings:
            self._label_adopted(self._endings)
            results.store(list(self._endings.values()), self._clock)
            self._client.send(Acknowledge(tokens=list(self._endings)))
            lines = [
                self._labels.pop(e.token, {}) | _result_fields(e) for e in self._endings.values()
            ]
            activity.note_each("Attempt ended", lines)
            self._endings.clear()
        if self._status_updates:
            attempts.record_status_updates(list(self._status_updates.values()))
            self._status_updates.clear()

    def _label_adopted(self, tokens: Iterable[str]) -> None:
        """An earlier trigger started these, and the runner knows only their tokens."""
        if unknown := set(tokens) - self._labels.keys():
            self._labels.update((a.token, _label(a)) for a in assignments.load(unknown))

    def reconcile(self, session_id: SessionId) -> None:
        """Start what the runner lacks, kill what is no longer ours, and pass on what is wanted."""
        held = self._unstarted.keys() | self._executing.keys()
        wanted = assignments.wanted_states(session_id)
        if wanted.keys() - self._endings.keys() != held:
            wanted = assignments.confirmed_states(session_id)
            closed = held - wanted.keys()
            # The shipper may have found a result in the journal, and the runner's report follows.
            self._drop(closed - (assignments.with_results(closed) & self._executing.keys()))
            if lacking := wanted.keys() - held - self._endings.keys():
                self._accept(assignments.load(lacking))
        for token, state in wanted.items():
            self._bring_to(token, cast(Wanted, state))

    def stop_all(self) -> None:
        self._is_stopping = True
        for token in [*self._unstarted, *self._executing]:
            self._bring_to(token, "stopped")

    def _bring_to(self, token: str, state: Wanted) -> None:
        state = "stopped" if self._is_stopping else state
        if token in self._unstarted and state == "stopped":
            self._end_unstarted(token, "stopped")
        elif (slot := self._executing.get(token)) and slot.sent != state:
            slot.sent = state
            self._client.send(Want(token=token, state=state))

    def _drop(self, tokens: Iterable[str]) -> None:
        for token in tokens:
            self._unstarted.pop(token, None)
            if label := self._labels.pop(token, None):
                activity.note("Attempt dropped, as it is no longer this node's", **label)
            if self._executing.pop(token, None):
                self._client.send(Kill(token=token))

    def _end_unstarted(self, token: str, ending: Ending, error: str = "") -> None:
        del self._unstarted[token]
        now = lease_clock()
        self.handle_report(
            Ended(token=token, ending=ending, started_at=now, ended_at=now, error=error)
        )
