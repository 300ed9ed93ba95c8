"""The runner: carries out orders, enforces the lease, and keeps results until they are stored."""

from __future__ import annotations

import itertools
import logging
import math
import os
import signal
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

from trigger.runner import protocol
from trigger.runner.attempt import Attempt
from trigger.runner.bundles.builds import Builds
from trigger.runner.bundles.copies import Copies
from trigger.runner.clock import lease_clock
from trigger.runner.isolation import confinement
from trigger.runner.isolation.accounts import Accounts, isolates_tasks
from trigger.runner.journal import RETRY_SECONDS, JournalWriter
from trigger.runner.lease import LeaseTerm
from trigger.runner.loop import Loop, Timer
from trigger.runner.process_trees.cgroups import Cgroup
from trigger.runner.process_trees.trees import ProcessTrees
from trigger.runner.protocol import Ended, Ending, Order, Start, Status
from trigger.runner.server import ControlServer
from trigger.runner.services import Services
from trigger.runner.spawning import Spawning
from trigger.runner.spent_tokens import SpentTokens
from trigger.runner.starts.scripts import ScriptCache
from trigger.runner.starts.workspace import Workspace, remove_folder
from trigger.runner.takeover import Record, RunnerLock

if TYPE_CHECKING:
    from trigger.runner.containers.requests import Requests

logger = logging.getLogger(__name__)

FIRST_ATTACH_SECONDS = 10.0
EXIT_SECONDS = 20.0  # How long an exit waits for processes that SIGKILL does not end.
# The kernel's timeouts stand still while the machine is suspended. The lease clock does not.
LEASE_CHECK_SECONDS = 0.5
BURST_ATTEMPTS = 6  # So many attempts, all younger than BURST_SECONDS, are a burst.
BURST_SECONDS = 0.03
BURST_WAIT_SECONDS = 0.003


class Runner:
    def __init__(self, folder: Path, runner_lock: RunnerLock, record: Record) -> None:
        way = "" if isolates_tasks() else confinement.best_way(str(folder.resolve()))
        self._runner_lock = runner_lock
        self._record = record
        self._loop = loop = Loop()
        self._journal = JournalWriter(folder)
        self._cgroup = Cgroup(record.cgroup) if record.cgroup else None
        self._trees = ProcessTrees(record.runner_id, self._cgroup)
        workspace = Workspace(Path(record.workspace), loop)
        self._server = ControlServer(folder, loop, self._send_hello, self._handle_order)
        self._spawning = Spawning(folder, loop, self._trees)
        notes = folder / "containers"
        container_requests = cache(partial(self._start_container_helper, notes))
        if any(notes.glob("*")):  # The helper removes what earlier runners have left.
            container_requests()
        self._services = Services(
            node_folder=folder,
            loop=loop,
            accounts=Accounts(loop),
            confinement=way,
            journal=self._journal,
            workspace=workspace,
            scripts=ScriptCache(workspace.path, loop),
            copies=Copies(workspace.path, loop),
            builds=Builds(folder),
            trees=self._trees,
            spawning=self._spawning,
            container_requests=container_requests,
            has_lease=self._has_lease,
            lease_until=lambda: self._lease.until,
            on_status=self._note_status,
            on_ended=self._note_ending,
        )
        self._lease = LeaseTerm()
        self._had_lease = False
        self._numbers = itertools.count(1)
        self._attempts: dict[str, Attempt] = {}
        self._results: dict[str, Ended] = {}
        self._unjournalled: dict[str, Start] = {}
        self._journal_retry: Timer | None = None
        self._acknowledged = SpentTokens()
        self._unsent_statuses: dict[str, Status] = {}
        self._expects_trigger_until = lease_clock() + FIRST_ATTACH_SECONDS
        self._exit_by = math.inf
        self._lease_timer: Timer | None = None
        loop.on_signal(signal.SIGTERM, self._shut_down)

    def _start_container_helper(self, notes: Path) -> Requests:
        from trigger.runner.containers.requests import Requests

        return Requests(notes, self._record.runner_id, self._loop, self._trees)

    def run(self) -> None:
        while not (self._is_exiting() and (not self._attempts or lease_clock() > self._exit_by)):
            if self._attempts or not self._server.is_attached:
                self._loop.wake_within(LEASE_CHECK_SECONDS)
            self._loop.step()
            self._enforce_lease()
            self._spawning.flush()
            self._update_record()
            self._send_updates()
            self._loop.run_deferred()
            self._batch_events()
        self._exit()

    def _batch_events(self) -> None:
        """In a burst of short tasks, waking for each event costs more than handling it."""
        older = itertools.islice(reversed(self._attempts.values()), BURST_ATTEMPTS - 1, None)
        if (attempt := next(older, None)) and attempt.age < BURST_SECONDS:
            self._server.wait_for_order(BURST_WAIT_SECONDS)

    def _send_hello(self) -> None:
        self._expects_trigger_until = -math.inf
        tokens = [*self._attempts, *self._results]
        self._server.send(
            protocol.Hello(
                version=protocol.VERSION,
                runner_id=self._record.runner_id,
                pid=os.getpid(),
                tokens=tokens,
                enforcement="cgroup" if self._trees.can_limit else "watch",
                confinement=self._services.confinement,
            )
        )
        for attempt in self._attempts.values():
            if attempt.status is not None:
                self._note_status(attempt.status)
        for ended in self._results.values():
            self._server.send(ended)

    def _handle_order(self, order: Order) -> None:
        if isinstance(order, protocol.Start):
            self._start(order)
        elif isinstance(order, protocol.Want) and order.token in self._attempts:
            self._attempts[order.token].want(order.state)
        elif isinstance(order, protocol.Kill) and order.token in self._attempts:
            self._attempts[order.token].kill("lease_lost")
        elif isinstance(order, protocol.Acknowledge):
            self._forget_results(order.tokens)
        elif isinstance(order, protocol.Lease):
            self._renew(order)
        elif isinstance(order, protocol.Shutdown):
            self._shut_down()

    def _start(self, start: Start) -> None:
        token = start.token
        if token in self._attempts or token in self._results or token in self._acknowledged:
            return
        if self._is_exiting() or not self._has_lease():
            self._server.send(protocol.Refused(token=token))
            return
        self._attempts[token] = Attempt(start, str(next(self._numbers)), self._services)
        self._attempts[token].settle()

    def _note_status(self, status: Status) -> None:
        self._unsent_statuses[status.token] = status

    def _note_ending(self, start: Start, ended: Ended) -> None:
        attempt = self._attempts.pop(start.token)
        self._results[start.token] = ended
        if ended.ending == "lease_lost":
            logger.warning("Killed, as its node no longer holds it", extra=attempt.label)
        if status := self._unsent_statuses.pop(start.token, None):
            self._server.send(status)
        self._server.send(ended)
        self._unjournalled[start.token] = start
        self._journal_results()

    def _journal_results(self) -> None:
        if self._journal_retry is not None:
            self._journal_retry.cancel()
            self._journal_retry = None
        for token, start in list(self._unjournalled.items()):
            with suppress(OSError):
                self._journal.write_ended(
                    self._results[token], run=start.run, attempt=start.attempt, task=start.task
                )
                del self._unjournalled[token]
        if self._unjournalled:
            retry_at = lease_clock() + RETRY_SECONDS
            self._journal_retry = self._loop.call_at(retry_at, self._journal_results)

    def _forget_results(self, tokens: list[str]) -> None:
        for token in tokens:
            if self._results.pop(token, None):
                self._unjournalled.pop(token, None)
                self._acknowledged.add(token)

    def _send_updates(self) -> None:
        """Hold updates back while the trigger does not read, as later ones replace them."""
        self._server.flush()
        if self._server.is_backed_up:
            return
        for status in self._unsent_statuses.values():
            self._server.send(status)
        self._unsent_statuses.clear()
        if self._journal.has_new_output and self._server.is_attached:
            self._journal.has_new_output = False
            self._server.send(protocol.JournalGrew())
        self._server.flush()

    def _has_lease(self) -> bool:
        return self._lease.holds(lease_clock())

    def _renew(self, lease: protocol.Lease) -> None:
        self._follow_lease()
        self._lease.renew(lease, lease_clock())
        self._follow_lease()
        if self._lease_timer is not None:
            self._lease_timer.cancel()
        self._lease_timer = self._loop.call_at(max(self._lease.until, 0), self._follow_lease)
        self._server.send(protocol.Pulse())

    def _follow_lease(self) -> None:
        """Freeze or thaw every tree, if the lease has gone or come."""
        if self._had_lease != self._has_lease():
            self._had_lease = not self._had_lease
            attempts = list(self._attempts.values())
            for attempt in attempts:
                attempt.settle()
            message = "The lease is back" if self._had_lease else "Frozen, as the lease has run out"
            for attempt in attempts:
                logger.warning(message, extra=attempt.label)

    def _enforce_lease(self) -> None:
        now = lease_clock()
        if self._lease.holds(now) or self._is_exiting():
            return
        if not self._server.is_attached and now > self._expects_trigger_until:
            self._shut_down()
        elif self._lease.is_long_expired(now):
            self._kill_all("lease_lost")

    def _kill_all(self, ending: Ending) -> None:
        for attempt in list(self._attempts.values()):
            attempt.kill(ending)

    def _update_record(self) -> None:
        record, until, sessions = self._record, max(self._lease.until, 0), self._trees.sessions
        if (until, sessions) != (record.lease_until, record.sessions):
            record.lease_until, record.sessions = until, sessions.copy()
            with suppress(OSError):  # A successor can still find the tasks by their markers.
                self._runner_lock.write(record)

    def _is_exiting(self) -> bool:
        return self._exit_by != math.inf

    def _shut_down(self) -> None:
        if not self._is_exiting():
            self._exit_by = lease_clock() + EXIT_SECONDS
            self._server.stop_listening()
            self._kill_all("stopped" if self._has_lease() else "lease_lost")

    def _exit(self) -> None:
        if self._unjournalled:
            self._journal.release_reserve()
            self._journal_results()
        self._journal.close()
        self._server.flush_before_exit()
        self._spawning.close()
        if not self._attempts:  # Otherwise the next runner has to try again.
            if self._cgroup is not None:
                self._cgroup.remove()
            remove_folder(self._record.workspace)
            self._runner_lock.leave()
