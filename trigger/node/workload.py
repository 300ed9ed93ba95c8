"""The node's attempts, between the gateway that assigns them and the runner that executes them."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from tickwork.common import activity
from tickwork.common.errors import Outage, Unstartable
from tickwork.common.synced_clock import SyncedClock
from tickwork.protocol import (
    MOST_RESULTS,
    Assignment,
    Ending,
    Gateway,
    Label,
    StatusUpdate,
    Sync,
    SyncReply,
    Wanted,
)
from trigger.node.results import result_of
from trigger.node.transfers import Transfers
from trigger.runner.client import RunnerClient
from trigger.runner.clock import lease_clock
from trigger.runner.protocol import Acknowledge, Ended, Kill, Refused, Report, Start, Status, Want


@dataclass
class _Slot:
    """An attempt that the runner has. For an adopted one, both fields start as None."""

    sent: Wanted | None = None
    stored: StatusUpdate | None = None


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
        gateway: Gateway,
        client: RunnerClient,
        clock: SyncedClock,
        transfers: Transfers,
        prepare: Callable[[Assignment], Start | None],
    ) -> None:
        self._gateway = gateway
        self._client = client
        self._clock = clock
        self._transfers = transfers
        self._prepare = prepare
        self._numbers = itertools.count(1)
        self._unstarted: dict[str, Assignment] = {}
        self._executing = {token: _Slot() for token in client.hello.tokens}
        self._status_updates: dict[str, StatusUpdate] = {}
        self._endings: dict[str, Ended] = {}  # Those that are not stored yet.
        self._labels: dict[str, Label] = {}
        self._endings_to_log: list[dict[str, object]] = []
        self._is_stopping = False

    def __len__(self) -> int:
        """How many slots are taken. A node that is told to stop waits for no upload."""
        sending = sum(map(self._transfers.is_sending, self._executing)) if self._is_stopping else 0
        return len(self._unstarted) + len(self._executing) - sending

    @property
    def has_results(self) -> bool:
        return bool(self._endings)

    @property
    def has_unstored(self) -> bool:
        return bool(self._endings or self._status_updates)

    def held(self) -> dict[str, Wanted | None]:
        """Every attempt that the node has, with the state that the runner was last asked for."""
        executing = {token: slot.sent for token, slot in self._executing.items()}
        return {**dict.fromkeys([*self._unstarted, *self._endings]), **executing}

    def inherit(self, earlier: Workload) -> None:
        """Take over the results that a lost runner reported: a full journal does not have them."""
        self._endings |= earlier._endings
        self._labels.update((t, earlier._labels[t]) for t in self._endings if t in earlier._labels)

    def start_prepared(self) -> None:
        starts = []
        for token, assignment in list(self._unstarted.items()):
            try:
                if start := self._prepare(assignment):
                    starts.append(start)
            except Unstartable as error:
                self._end_unstarted(token, "start_error", str(error))
        for token in (start.token for start in starts):
            del self._unstarted[token]
            self._executing[token] = _Slot("running", StatusUpdate(token))
        if starts:
            self._client.send(*starts)
        # Afterwards, so that no run waits for these lines.
        self._log_endings()
        activity.note_each("Attempt started", [vars(self._labels[s.token]) for s in starts])

    def handle_report(self, report: Report) -> None:
        if isinstance(report, Ended) and report.has_artifacts:
            self._transfers.send_artifacts(report)  # It keeps its slot, and comes back from there.
        elif isinstance(report, Ended):
            self._transfers.drop_downloads(report.token)
            self._executing.pop(report.token, None)
            self._status_updates.pop(report.token, None)
            self._endings[report.token] = report
        elif isinstance(report, Refused):
            self._executing.pop(report.token, None)  # Reconciling offers it again.
            self._transfers.drop_downloads(report.token)
            self._note_last("Attempt put off, as the runner has no lease", report.token)
        elif isinstance(report, Status) and (slot := self._executing.get(report.token)):
            is_paused = report.phase == "paused"
            update = StatusUpdate(report.token, is_paused, report.progress, report.progress_note)
            if update != slot.stored:
                self._status_updates[report.token] = slot.stored = update

    def follow_transfers(self) -> None:
        for report in self._transfers.take_reports():
            if isinstance(report, Ended):
                self.handle_report(report)
            else:
                self._status_updates[report.token] = report

    def store_reports(self) -> None:
        while self.has_unstored:
            self.sync(reports=True)
            self._log_endings()

    def sync(
        self,
        *,
        reports: bool = False,
        reconciles: bool = False,
        is_leaving: bool = False,
        room: int = 0,
        opens: bool = False,
    ) -> SyncReply:
        """One call to the gateway. If it fails, nothing here has changed."""
        endings = dict(itertools.islice(self._endings.items(), MOST_RESULTS if reports else 0))
        request = Sync(
            session=self._client.hello.runner_id,
            number=next(self._numbers),
            results=[result_of(ended, self._clock) for ended in endings.values()],
            statuses=list(self._status_updates.values()) if reports else [],
            unlabelled=[token for token in endings if token not in self._labels],
            is_leaving=is_leaving,
            held=[token for token in self.held() if token not in endings] if reconciles else None,
            room=room,
            opens=opens,
        )
        reply = self._gateway.sync(request)
        if reply.number != request.number:
            raise Outage("The gateway's answer belongs to an earlier request.")
        if reports:
            self._status_updates.clear()
            self._acknowledge(endings, reply.labels)
        if reconciles:
            self._drop([*(self._unstarted.keys() - reply.wanted.keys()), *reply.revoked])
        for assignment in reply.assignments:
            self._accept(assignment)
        for token, state in reply.wanted.items():
            self._bring_to(token, state)
        return reply

    def stop_all(self) -> None:
        self._is_stopping = True
        for token in [*self._unstarted, *self._executing]:
            self._bring_to(token, "stopped")

    def _acknowledge(self, endings: dict[str, Ended], adopted: dict[str, Label]) -> None:
        if not endings:
            return
        self._client.send(Acknowledge(tokens=list(endings)))
        for token, ended in endings.items():
            del self._endings[token]
            self._transfers.drop_artifacts(token)
            label = self._labels.pop(token, None) or adopted.get(token)
            self._endings_to_log.append({**(vars(label) if label else {}), **_result_fields(ended)})

    def _log_endings(self) -> None:
        lines, self._endings_to_log = self._endings_to_log, []
        activity.note_each("Attempt ended", lines)

    def _accept(self, assignment: Assignment) -> None:
        token = assignment.token
        if token not in self._executing and token not in self._endings:
            self._unstarted[token] = assignment
            self._labels[token] = assignment.label

    def _bring_to(self, token: str, state: Wanted) -> None:
        state = "stopped" if self._is_stopping else state
        if token in self._unstarted and state == "stopped":
            self._end_unstarted(token, "stopped")
        elif (slot := self._executing.get(token)) and slot.sent != state:
            slot.sent = state
            self._client.send(Want(token=token, state=state))

    def _drop(self, tokens: Iterable[str]) -> None:
        for token in tokens:
            if token in self._endings:
                continue  # Its result is still worth storing.
            self._unstarted.pop(token, None)
            self._transfers.drop_downloads(token)
            self._note_last("Attempt dropped, as it is no longer this node's", token)
            if self._executing.pop(token, None):
                self._client.send(Kill(token=token))

    def _note_last(self, message: str, token: str) -> None:
        if label := self._labels.pop(token, None):
            activity.note(message, **vars(label))

    def _end_unstarted(self, token: str, ending: Ending, error: str = "") -> None:
        del self._unstarted[token]
        now = lease_clock()
        self.handle_report(
            Ended(token=token, ending=ending, started_at=now, ended_at=now, error=error)
        )
