"""A node's outer loop: open a runner, join, run a session, and restart if either is lost."""

from __future__ import annotations

import fcntl
import functools
import logging
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

from tickwork.common.errors import Outage, TickworkError
from tickwork.common.synced_clock import SyncedClock
from tickwork.common.words import count_of
from tickwork.protocol import LOOK_INTERVAL, AccessEnded, NameInUse, SessionExpired, Welcome
from trigger.node import bundle_purge, file_cache, journal_expiry
from trigger.node.alarm import Alarm
from trigger.node.exits import Exit, ExitRequest
from trigger.node.file_cache import FileCache
from trigger.node.joining import Joining
from trigger.node.link import Link
from trigger.node.options import Options
from trigger.node.session import NodeContext, NodeSession
from trigger.node.shipper import Shipper
from trigger.node.starts import start_order
from trigger.node.transfers import Transfers
from trigger.node.workload import Workload
from trigger.runner.client import RunnerClient, RunnerError, RunnerGone
from trigger.runner.clock import lease_clock
from trigger.runner.protocol import Shutdown

logger = logging.getLogger(__name__)

HANDOVER_WAIT = 2.0  # For a process of the same name that is just exiting.
SHUTDOWN_WAIT = 5.0
UPLOAD_WAIT = 10.0  # Before joining or leaving. A slower upload brings its result late.


def run_node(options: Options, link: Link, exit_request: ExitRequest) -> None:
    alarm = Alarm()
    alarm.ring_on_signals()
    exit_request.listen()
    # The runner first: with a node attached, an outage freezes its tasks and does not kill them.
    with _only_trigger_of(options), closing(_open_runner(options)) as client:
        if not link.open(alarm, give_up=lambda: exit_request.kind):
            return
        journal_expiry.loop(link, options).start()
        file_cache.purging(link, options.folder / "scripts").start()
        bundle_purge.loop(link, options.cache).start()
        transfers = Transfers(link, options.folder, alarm.ring)
        context = NodeContext(
            options, link, SyncedClock(lease_clock), alarm, exit_request, transfers
        )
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
        self, context: NodeContext, client: RunnerClient, predecessor: _RunnerLifetime | None
    ) -> None:
        options, link, hello = context.options, context.link, client.hello
        cache = FileCache(link, hello.runner_id, options.folder / "scripts", context.alarm.ring)
        is_confined = bool(options.confinement(hello))
        transfers = context.transfers
        transfers.begin_session(hello.runner_id, hello.tokens)
        prepare = functools.partial(
            start_order, node=options, cache=cache, transfers=transfers, is_confined=is_confined
        )
        self.is_final = False
        self._context = context
        self._gateway = link.gateway
        self._client = client
        self._shipper = Shipper(link.gateway, options.folder, context.clock)
        self._workload: Workload = Workload(link.gateway, client, context.clock, transfers, prepare)
        if predecessor:
            self._workload.inherit(predecessor._workload)

    def run(self) -> None:
        try:
            if welcome := self._join():
                NodeSession(
                    self._context, self._client, welcome, self._workload, self._shipper
                ).run()
            self.is_final = bool(self._context.exit.kind)
            if not self.is_final:
                logger.info("The runner is replaced by one of this release")
            if welcome and self._context.exit.kind != Exit.DETACH:
                self._leave()
        except RunnerGone:
            logger.error("The runner has gone. A new one clears away what it left")
        except SessionExpired as error:
            logger.error("%s Its tasks are killed, and it joins again", error)
            self._shut_runner_down()
        except (NameInUse, AccessEnded):
            self._shut_runner_down()
            raise

    def _join(self) -> Welcome | None:
        """None if the node is told to exit first."""
        context = self._context
        joining = Joining(self._gateway, context.options, self._client.hello, context.clock)
        backoff = context.link.backoff("Joining")
        while True:
            try:
                if welcome := self._try_joining(joining):
                    return welcome
                wait = LOOK_INTERVAL
            except Outage as error:
                backoff.fail(error)
                wait = backoff.wait
            if context.exit.kind:
                return None
            context.alarm.sleep(wait)

    def _try_joining(self, joining: Joining) -> Welcome | None:
        self._context.clock.sync(self._gateway.now)
        adopted = len(self._client.hello.tokens)
        if not adopted:
            # Results first, or joining would declare attempts crashed that ended well.
            self._store_all()
        if welcome := joining.step():
            adoption = f", and adopts {count_of(adopted, 'run')}" if adopted else ""
            logger.info("Node %s has joined%s", self._context.options.name, adoption)
        return welcome

    def _store_all(self) -> None:
        self._context.transfers.await_uploads(UPLOAD_WAIT)
        self._workload.follow_transfers()
        self._workload.store_reports()
        self._shipper.catch_up()

    def _leave(self) -> None:
        def report_and_leave() -> None:
            with suppress(AccessEnded):  # No later try would fare better.
                self._store_all()
                self._gateway.leave(self._client.hello.runner_id)

        self._shut_runner_down()
        leaving = self._context.link.backoff("Leaving")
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
    with options.lock_file.open("a") as lock:
        while True:
            with suppress(BlockingIOError):
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            if time.monotonic() > deadline:
                raise NameInUse(
                    f"A node named {options.name} is running already on this machine. "
                    "Give this one another name with --name."
                )
            time.sleep(0.05)
        yield
