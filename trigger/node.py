"""A trigger's outer loop: open a runner, join, run a session, and restart if either is lost."""

import fcntl
import functools
import logging
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

from django.conf import settings

from tickwork.common.errors import TickworkError
from tickwork.common.words import count_of
from tickwork.core.cluster import session
from tickwork.core.db.clock import SyncedClock
from tickwork.core.db.database import OUTAGES, explain
from tickwork.core.db.loops import Backoff
from tickwork.core.gateway import nodes
from tickwork.core.logs import logs
from tickwork.core.maintenance import startup
from trigger import journal_expiry, script_cache
from trigger.alarm import Alarm
from trigger.exits import Exit, ExitRequest
from trigger.joining import LOOK_INTERVAL, Joining
from trigger.notification_listener import NotificationListener
from trigger.options import Options
from trigger.runner import journal_format
from trigger.runner.client import RunnerClient, RunnerError, RunnerGone
from trigger.runner.clock import lease_clock
from trigger.runner.protocol import Shutdown
from trigger.script_cache import ScriptCache
from trigger.session import NodeContext, NodeSession
from trigger.shipper import Shipper
from trigger.starts import start_order
from trigger.workload import Workload

logger = logging.getLogger(__name__)

HANDOVER_WAIT = 2.0  # For a trigger of the same name that is just exiting.
SHUTDOWN_WAIT = 5.0


def run_node(options: Options) -> None:
    alarm, exit_request = Alarm(), ExitRequest()
    exit_request.listen()
    alarm.ring_on_signals()
    notifications = NotificationListener(settings.TICKWORK_REDIS_URL, alarm.ring)
    notifications.start()
    # The runner first: with a trigger attached, an outage freezes its tasks and does not kill them.
    with _only_trigger_of(options), closing(_open_runner(options)) as client:
        if not startup.await_database(alarm.sleep, give_up=lambda: exit_request.kind):
            return
        journal_expiry.loop(options.folder).start()
        script_cache.purging(options.folder / "scripts").start()
        context = NodeContext(options, SyncedClock(lease_clock), alarm, exit_request, notifications)
        lifetime = _RunnerLifetime(context, client, predecessor=None)
        lifetime.run()
        client.close()
        while not lifetime.is_final:
            with closing(_open_runner(options)) as client:
                lifetime = _RunnerLifetime(context, client, predecessor=lifetime)
                lifetime.run()


class _RunnerLifetime:
    """From opening a runner to shutting it down, losing it or detaching from it."""

    def __init__(
        self, context: NodeContext, client: RunnerClient, predecessor: "_RunnerLifetime | None"
    ) -> None:
        options = context.options
        cache = ScriptCache(options.folder / "scripts", context.alarm.ring)
        is_confined = bool(options.confinement(client.hello))
        prepare = functools.partial(start_order, node=options, cache=cache, is_confined=is_confined)
        self.is_final = False
        self._context = context
        self._client = client
        self._shipper = Shipper(options.folder, context.clock)
        self._workload: Workload = Workload(client, context.clock, prepare)
        if predecessor:
            self._workload.inherit(predecessor._workload)

    def run(self) -> None:
        try:
            session_id = self._join()
            if session_id:
                NodeSession(
                    self._context, self._client, session_id, self._workload, self._shipper
                ).run()
            self.is_final = bool(self._context.exit.kind)
            if not self.is_final:
                logger.info("The runner is replaced by one of this release")
            if session_id and self._context.exit.kind != Exit.DETACH:
                self._leave(session_id)
        except RunnerGone:
            logger.error("The runner has gone. A new one clears away what it left")
        except nodes.SessionExpired as error:
            logger.error("%s Its tasks are killed, and it joins again", error)
            self._shut_runner_down()
        except nodes.NameInUse:
            self._shut_runner_down()
            raise

    def _join(self) -> session.SessionId | None:
        """None if the trigger is told to exit first."""
        context, hello = self._context, self._client.hello
        joining = Joining(context.options, hello, self._shipper.journal_id, context.clock)
        is_waiting = False
        while True:
            try:
                if session_id := self._try_joining(joining):
                    return session_id
                wait = LOOK_INTERVAL
            except OUTAGES as error:
                if not is_waiting:
                    logger.warning("Joining must wait. %s", explain(error))
                is_waiting, wait = True, settings.TICKWORK_TIMING.heartbeat / 2
            if context.exit.kind:
                return None
            context.alarm.sleep(wait)

    def _try_joining(self, joining: Joining) -> session.SessionId | None:
        adopted = len(self._client.hello.tokens)
        if not adopted:
            # Results first, or joining would declare attempts crashed that ended well.
            self._workload.store_reports()
            self._shipper.catch_up()
        if session_id := joining.step():
            if not (adopted or journal_format.mismatch(self._context.options.folder)):
                logs.seal(session_id.node_id)
            adoption = f", and adopts {count_of(adopted, 'run')}" if adopted else ""
            logger.info("Node %s has joined%s", self._context.options.name, adoption)
        return session_id

    def _leave(self, session_id: session.SessionId) -> None:
        def report_and_leave() -> None:
            self._workload.store_reports()
            self._shipper.catch_up()
            nodes.leave(session_id, self._context.clock())

        self._shut_runner_down()
        leaving = Backoff("Leaving")
        while not leaving.attempt(report_and_leave) and self._context.exit.kind == Exit.DRAIN:
            self._context.alarm.sleep(leaving.wait)

    def _shut_runner_down(self) -> None:
        self._client.send(Shutdown())
        deadline = lease_clock() + SHUTDOWN_WAIT
        with suppress(RunnerGone):
            while (left := deadline - lease_clock()) > 0:
                self._context.alarm.sleep(left, self._client.fileno())
                for report in self._client.receive():
                    self._workload.handle_report(report)
            self._client.kill()


def _open_runner(options: Options) -> RunnerClient:
    with suppress(RunnerError):  # It may be killed as it starts, so try twice.
        return RunnerClient.open(options.folder, options.name)
    try:
        return RunnerClient.open(options.folder, options.name)
    except RunnerError as error:
        raise TickworkError(str(error)) from error


@contextmanager
def _only_trigger_of(options: Options) -> Iterator[None]:
    options.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    deadline = time.monotonic() + HANDOVER_WAIT
    with (options.folder / "trigger.lock").open("a") as lock:
        while True:
            with suppress(BlockingIOError):
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            if time.monotonic() > deadline:
                raise nodes.NameInUse(
                    f"A trigger named {options.name} is running already on this machine. "
                    "Give this one another name with --name."
                )
            time.sleep(0.05)
        yield
