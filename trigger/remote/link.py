"""When an agent calls its gateway: when a long poll, in a thread of its own, gives it a reason."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from tickwork.common.errors import Outage
from tickwork.common.loops import Backoff
from tickwork.protocol import AccessEnded, SessionExpired
from tickwork.wire import LONGEST_WAIT, Wait, WaitReply
from trigger.node.alarm import Alarm
from trigger.node.link import Link, News, Standing
from trigger.remote.gateway import RemoteGateway
from trigger.remote.server import BadCertificate, Interruption

# The web node ends a wait whose `held` is out of date, unless the database has come back to it.
STALE_FOR = 1.0
# A wait that fails after this long was most likely cut by a proxy, for its silence.
CUT_AFTER = 1.0


class RemoteLink(Link):
    gateway: RemoteGateway
    longest_wait = 4.0
    purge_interval = 60.0

    def __init__(self, gateway: RemoteGateway) -> None:
        self.gateway = gateway

    def open(self, alarm: Alarm, give_up: Callable[[], object]) -> bool:
        self._ring = alarm.ring
        backoff = self.backoff("Connecting")
        while not give_up():
            try:
                self.gateway.server.check()
            except BadCertificate:
                raise
            except Outage as error:
                backoff.fail(error)
                alarm.sleep(backoff.wait)
            else:
                return True
        return False

    @contextmanager
    def session(self, session: str, extend_lease: Callable[[float], None]) -> Iterator[None]:
        self._session = session
        self._poll = _LongPoll(self.gateway, self._ring, self.backoff("Asking for work"))
        threading.Thread(target=self._poll.run, name="Asking for work", daemon=True).start()
        try:
            yield
        finally:
            self._poll.stop()

    def take_news(self) -> News:
        return self._poll.take_news()

    def step(self, standing: Standing) -> float:
        wait = Wait(
            self._session, held=standing.held(), claims=standing.can_claim, opens=standing.can_open
        )
        self._poll.ask(wait)
        return STALE_FOR

    def release(self) -> None:
        """Connections belong to no thread."""

    def backoff(self, work_name: str) -> Backoff:
        # Several tries must fit what is left of a lease when an outage ends.
        return Backoff(work_name, min(self.longest_wait, self.gateway.lease / 8))


@dataclass
class _Call:
    wait: Wait
    breaks: int  # The server's count when it began.
    interruption: Interruption = field(default_factory=Interruption)
    stale_since: float = math.inf

    def is_outdated_by(self, wait: Wait, breaks: int) -> bool:
        now = time.monotonic()
        self.stale_since = math.inf if wait.held == self.wait.held else min(self.stale_since, now)
        wants_more = wait.claims > self.wait.claims or wait.opens > self.wait.opens
        # If another connection has failed, this one may be dead without having noticed.
        return wants_more or breaks != self.breaks or now > self.stale_since + STALE_FOR


class _LongPoll:
    """`run` is for its own thread, and the rest for the main loop."""

    def __init__(self, gateway: RemoteGateway, ring: Callable[[], None], backoff: Backoff) -> None:
        self._gateway = gateway
        self._ring = ring
        self._backoff = backoff
        self._changed = threading.Condition()
        self._stopped = threading.Event()
        self._news = News()
        self._next: Wait | None = None  # None until the main loop has acted on the last news.
        self._call: _Call | None = None
        self._seconds = LONGEST_WAIT
        self._was_cut = False

    def take_news(self) -> News:
        with self._changed:
            news, self._news = self._news, News()
        return news

    def ask(self, wait: Wait) -> None:
        with self._changed:
            if any(self._news):
                return
            self._next = wait
            self._changed.notify()
            if self._call and self._call.is_outdated_by(wait, self._gateway.server.breaks):
                self._call.interruption.set()

    def stop(self) -> None:
        with self._changed:
            self._stopped.set()
            self._changed.notify()
            if self._call:
                self._call.interruption.set()

    def run(self) -> None:
        while call := self._begin():
            news = News(**vars(self._attempt(call)))
            with self._changed:
                self._call = None
                if any(news):
                    self._news, self._next = news, None
                    self._ring()
            self._stopped.wait(self._backoff.wait)

    def _begin(self) -> _Call | None:
        with self._changed:
            self._changed.wait_for(lambda: self._next or self._stopped.is_set())
            if self._next and not self._stopped.is_set():
                wait = replace(self._next, seconds=self._seconds)
                self._call = _Call(wait, self._gateway.server.breaks)
            return self._call

    def _attempt(self, call: _Call) -> WaitReply:
        began = time.monotonic()
        try:
            reply = self._gateway.wait(call.wait, call.interruption)
        except (AccessEnded, SessionExpired) as refusal:
            # The node's own calls are told the same, and it acts on that.
            self._backoff.fail(Outage(str(refusal)))
            return WaitReply(reconcile=True)
        except Exception as error:
            if not call.interruption.is_set:
                self._fail(error, lasted=time.monotonic() - began)
            return WaitReply()
        self._backoff.succeed()
        self._was_cut, self._seconds = False, min(LONGEST_WAIT, self._seconds + 0.1)
        return reply

    def _fail(self, error: Exception, lasted: float) -> None:
        is_cut = lasted > CUT_AFTER
        if not is_cut:
            self._backoff.fail(error)
        elif self._was_cut:
            self._seconds = min(self._seconds, max(CUT_AFTER, lasted / 2))
        self._was_cut = is_cut
