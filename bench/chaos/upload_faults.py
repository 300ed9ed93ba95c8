"""Killing a web node while it stores an upload, just before one of the writes that do so."""

import re
import signal
import time
from collections.abc import Callable

import psutil

from bench.chaos.installation import Installation
from bench.chaos.load import Load
from bench.chaos.members import TIMEOUT, Web, comes_true, have_died
from bench.chaos.plan import Fault
from bench.chaos.tasks import BULKY

_WRITE = re.compile(
    rb"(INTO|UPDATE|DELETE FROM) `?tickwork_(blob|looseobject|script|bundle|tree|artifact)"
)
# The most that it lets pass. If an upload takes fewer, the count goes on with the next.
WRITES = {"script": 8, "bundle": 14, "artifact": 8}
LONGEST_WAIT = 8.0
LARGE = 700_000  # More than one part of a blob.


class _Trap:
    def __init__(self, web: Web, fault: Fault, writes: int) -> None:
        self.is_under_way: Callable[[], bool] = lambda: False
        self.killed: list[psutil.Process] = []
        self._web, self._fault = web, fault
        self._writes_left = int(fault.dice * writes)

    def inspect(self, request: bytes) -> None:
        if not self.killed and _WRITE.search(request) and self.is_under_way():
            self._writes_left -= 1
            if self._writes_left < 0:
                self.killed = self._web.end(signal.SIGKILL, down_for=self._fault.seconds)
                raise ConnectionResetError


def kill_web(fault: Fault, site: Installation, load: Load) -> bool:
    """It counts only if the upload was under way, and so got no answer."""
    kind, web = fault.kind.rpartition(" ")[2], site.webs[fault.target]
    comes_true(lambda: web.is_up, TIMEOUT)
    trap = _Trap(web, fault, WRITES[kind])
    web.links["database"].on_request = trap.inspect
    try:
        if kind == "artifact":
            was_cut = _await_artifact(trap, web, site, load)
        else:
            was_cut = _upload(trap, web, kind, load)
    finally:
        web.links["database"].on_request = None
    return have_died(trap.killed) and was_cut


def _upload(trap: _Trap, web: Web, kind: str, load: Load) -> bool:
    give_up_at = time.monotonic() + LONGEST_WAIT
    while not trap.killed and time.monotonic() < give_up_at:
        upload = load.new_upload(kind, LARGE)
        trap.is_under_way = lambda: True
        is_stored = load.try_upload(upload, web.name)
        trap.is_under_way = lambda: False
        if not is_stored:
            load.unanswered_uploads.append(upload)
            return True
    return False


def _await_artifact(trap: _Trap, web: Web, site: Installation, load: Load) -> bool:
    fronts = [agent.front for agent in site.agents.values()]
    trap.is_under_way = lambda: any(front.uploads[web.port] for front in fronts)
    for front in fronts:
        front.uploads_go_to = web.port
    load.wanted_runs.append(BULKY)
    was_cut = comes_true(lambda: trap.killed, LONGEST_WAIT)
    for front in fronts:
        front.uploads_go_to = None
    return was_cut
