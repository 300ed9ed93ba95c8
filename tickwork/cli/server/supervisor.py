"""Keep the roles of one machine running, and stop them gracefully."""

import os
import signal
import socket
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass

from tickwork.cli.errors import BadInput, Failure
from tickwork.cli.server.processes import Child, Descendants

POLL_SECONDS = 0.1
SETTLED_SECONDS = 10  # A role that has lived this long has started well.
FIRST_START_TRIES = 3
RESTART_DELAYS = (0, 0.5, 1, 2, 4, 8)
DRAIN_SECONDS = 5
STOP_SECONDS = 15  # Longer than a task's default `stop_grace`.
ALERT_SECONDS = 10
KILL_SECONDS = 5


def say(line: str) -> None:
    # A closed terminal or pipe must not keep us from stopping the roles.
    with suppress(OSError):
        os.write(2, f"{line}\n".encode())


@dataclass
class Role:
    name: str
    command: list[str]
    sends_alerts: bool = False  # It stops last, to report the runs that were cut short.
    listener: socket.socket | None = None
    child: Child | None = None
    start_at: float = 0.0
    has_settled: bool = False
    quick_exits: int = 0

    def start_if_due(self, now: float) -> None:
        if self.child is None and now >= self.start_at:
            self.child = Child(self.command, self.listener)
            self.start_at = now

    def plan_restart(self, status: int, now: float) -> float:
        """Return the delay before the next start, or fail if this role will never start."""
        if now - self.start_at >= SETTLED_SECONDS:
            self.has_settled, self.quick_exits = True, 0
        delay = RESTART_DELAYS[min(self.quick_exits, len(RESTART_DELAYS) - 1)]
        self.quick_exits += 1
        if not self.has_settled and status > 0:
            message = f"The {self.name} role cannot start; its error is above."
            if status == BadInput.exit_status:
                raise BadInput(message)
            if self.quick_exits >= FIRST_START_TRIES:
                raise Failure(message)
        self.start_at = now + delay
        return delay

    def send(self, number: signal.Signals) -> None:
        if self.child:
            self.child.send(number)


def _have_ended(roles: list[Role]) -> bool:
    return not any(role.child for role in roles)


class Supervisor:
    def __init__(
        self, *, trigger: Role, others: list[Role], has_unsent_alerts: Callable[[], bool]
    ) -> None:
        self._has_unsent_alerts = has_unsent_alerts
        self._trigger = trigger
        self._roles = [trigger, *others]
        self._descendants = Descendants()
        self._stop_requests = 0

    def run(
        self,
        *,
        is_ready: Callable[[], bool],
        greeting: str,
        serving: AbstractContextManager[None] | None = None,
    ) -> None:
        """Supervise until a signal asks to stop. Print the greeting once the roles are ready.

        `serving` is left before the roles are told to stop.
        """
        self._listen_for_signals()
        greeted = False
        try:
            with serving or nullcontext():
                while not self._stop_requests:
                    self.step(time.monotonic())
                    if not greeted and (greeted := is_ready()):
                        print(greeting, flush=True)
                    time.sleep(POLL_SECONDS)
            say(
                f"Draining: no new run starts, and running tasks have {DRAIN_SECONDS} s to end. "
                "Ctrl-C again stops them now."
            )
        finally:
            self._stop()

    def step(self, now: float) -> None:
        for role, status in self._reap():
            delay = role.plan_restart(status, now)
            how = f"exited with status {status}" if status >= 0 else f"got signal {-status}"
            say(f"The {role.name} role {how}; restarting it{f' in {delay} s' if delay else ''}.")
        for role in self._roles:
            role.start_if_due(now)

    def _listen_for_signals(self) -> None:
        def request_stop(*_: object) -> None:
            self._stop_requests += 1

        def hang_up(*_: object) -> None:
            # A closing terminal may send several, and none of them means "now".
            self._stop_requests = max(self._stop_requests, 1)

        signal.signal(signal.SIGINT, request_stop)
        signal.signal(signal.SIGTERM, request_stop)
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # As it is under nohup.
            signal.signal(signal.SIGHUP, hang_up)

    def _reap(self) -> list[tuple[Role, int]]:
        statuses = dict(self._descendants.reap())
        ended = []
        for role in self._roles:
            if role.child and role.child.pid in statuses:
                ended.append((role, statuses[role.child.pid]))
                role.child.kill_group()  # Orphaned gunicorn workers would keep the port.
                role.child = None
        return ended

    def _stop(self) -> None:
        first = [role for role in self._roles if not role.sends_alerts]
        for role in first:
            role.send(signal.SIGTERM)
        self._wait(DRAIN_SECONDS, lambda: _have_ended(first) or self._stop_requests > 1)
        if self._trigger.child:
            say(f"Stopping the running tasks. What is left in {STOP_SECONDS} s is killed.")
            self._trigger.send(signal.SIGINT)  # Two SIGTERMs in quick succession may count as one.
            self._wait(STOP_SECONDS, lambda: not self._trigger.child or self._stop_requests > 2)
        senders = [role for role in self._roles if role.sends_alerts]
        self._wait(
            ALERT_SECONDS,
            lambda: (
                _have_ended(senders) or self._stop_requests > 2 or not self._has_unsent_alerts()
            ),
        )
        for role in senders:
            role.send(signal.SIGTERM)
        self._wait(KILL_SECONDS, lambda: _have_ended(senders) or self._stop_requests > 2)
        self._wait(KILL_SECONDS, self._kill_the_rest)

    def _kill_the_rest(self) -> bool:
        self._descendants.kill()
        return not self._descendants.remaining()

    def _wait(self, seconds: float, is_done: Callable[[], bool]) -> None:
        deadline = time.monotonic() + seconds
        while not is_done() and time.monotonic() < deadline:
            time.sleep(POLL_SECONDS)
            self._reap()
