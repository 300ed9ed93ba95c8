"""A watcher's process: take on the task's user and confinement, then watch until the node goes.

It talks to `trigger.node.watches` in lines of JSON. The task's user may be unable to read this
code, so all is imported first.
"""

from __future__ import annotations

import json
import os
import select
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from tickwork.common import file_patterns
from trigger.runner import kernel
from trigger.runner.errors import StartError
from trigger.runner.isolation import accounts, confinement
from trigger.runner.isolation.project_users import ProjectUser
from trigger.watcher.arrivals import Arrivals

POLL_SECONDS = 1.0
# Then a new process takes over. It has the user's present groups, and the present mounts.
BLIND_SECONDS = 30.0


class _Node:
    def __init__(self) -> None:
        self._pulse_at = 0.0

    def pulse(self) -> None:
        """Show that nothing hangs."""
        if (now := time.monotonic()) >= self._pulse_at:
            self._pulse_at = now + POLL_SECONDS
            print("{}", flush=True)

    def known_files(self) -> Iterator[tuple[str, str]]:
        after = 0
        while after is not None:
            page = self._ask(after=after)
            after = page["after"]
            yield from ((file_patterns.unquoted(p), stamp) for p, stamp in page["stamps"].items())

    def report(self, problem: str, files: list[dict[str, str]], **absent: list[str]) -> int:
        return int(self._ask(problem=problem, files=files, **absent)["taken"])

    def sleep(self, seconds: float) -> None:
        if select.select([sys.stdin], [], [], seconds)[0]:
            raise EOFError
        self.pulse()

    def _ask(self, **question: Any) -> Any:
        print(json.dumps(question), flush=True)
        return json.loads(input())


def main() -> None:
    with suppress(EOFError, BrokenPipeError):
        _watch(json.loads(input()), _Node())
    os._exit(0)  # Python's own exit would complain of output that nobody reads.


def _watch(order: dict[str, Any], node: _Node) -> None:
    try:
        user = _give_up_rights(order)
    except (StartError, OSError) as error:
        node.report(f"its watcher cannot start. {error}", [])
        for _ in range(int(BLIND_SECONDS / POLL_SECONDS)):
            node.sleep(POLL_SECONDS)
        return
    patterns = [(each["pattern"], each["settle"]) for each in order["patterns"]]
    arrivals, saw_at = Arrivals(patterns, user, node), time.monotonic()
    while time.monotonic() < saw_at + BLIND_SECONDS:
        if not arrivals.step():
            node.sleep(POLL_SECONDS)
        if not arrivals.is_blind:
            saw_at = time.monotonic()


def _give_up_rights(order: dict[str, Any]) -> str:
    """Return the user's name."""
    user: accounts.User = order["user"]
    if not user and order["project"]:
        name, identity = order["project"]
        user = ProjectUser.of_node(name, identity, Path(order["node_folder"]))
    account = accounts.find_account(user)
    accounts.refuse_root(account, is_project_user=order["is_project_user"])
    kernel.become(account.uid, account.gid, account.groups)
    if order["confinement"]:
        confinement.enter(order["confinement"], order["protected"])
        kernel.drop_capabilities()  # As a task's `exec` does.
    return account.name
