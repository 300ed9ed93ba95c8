"""The OS users that tasks run as."""

from __future__ import annotations

import os
import pwd
from collections.abc import Callable
from functools import partial
from typing import NamedTuple, Union

from trigger.runner.clock import lease_clock
from trigger.runner.errors import StartError
from trigger.runner.isolation.project_users import ProjectUser
from trigger.runner.kernel import groups_of
from trigger.runner.loop import Loop

UNPRIVILEGED_USER = "nobody"
FRESH_SECONDS = 10
TIMEOUT_SECONDS = 30  # For a user of whom nothing is known.
REFRESH_TIMEOUT_SECONDS = 2  # Before the last answer is used again.


class Account(NamedTuple):
    name: str
    uid: int
    gid: int
    groups: list[int]
    home: str | None  # None if there is no such folder.
    is_unlisted: bool = False  # Whether the machine has no entry for it.


Answer = Union[Account, StartError]
User = Union[str, ProjectUser, None]  # None for the default user.


def isolates_tasks() -> bool:
    """Whether a task that names no user runs as another user than the trigger's."""
    return os.geteuid() == 0


class Accounts:
    """Looks users up in threads, as a directory server or a home folder's file server may hang."""

    def __init__(self, loop: Loop) -> None:
        self._loop = loop
        self._known: dict[User, tuple[Account, float]] = {}
        self._waiting: dict[User, list[Callable[[Answer], None]]] = {}  # A thread for each.

    def fresh(self, user: User) -> Account | None:
        account, found_at = self._known.get(user, (None, 0.0))
        return account if lease_clock() < found_at + FRESH_SECONDS else None

    def ask(self, user: User, callback: Callable[[Answer], None]) -> None:
        """`callback` is called once, in a later step of the loop."""
        if user not in self._waiting:
            self._waiting[user] = []
            self._loop.in_thread(partial(_answer_for, user), partial(self._on_answer, user))
        self._waiting[user].append(callback)
        timeout = REFRESH_TIMEOUT_SECONDS if user in self._known else TIMEOUT_SECONDS
        self._loop.call_at(lease_clock() + timeout, partial(self._give_up, user, callback))

    def _on_answer(self, user: User, answer: Answer) -> None:
        if isinstance(answer, Account):
            self._known[user] = answer, lease_clock()
        else:
            self._known.pop(user, None)
        for callback in self._waiting.pop(user):
            callback(answer)

    def _give_up(self, user: User, callback: Callable[[Answer], None]) -> None:
        if callback not in self._waiting.get(user, []):
            return
        self._waiting[user].remove(callback)
        if user in self._known:
            callback(self._known[user][0])
        else:
            whom = f"the user {user!r}" if isinstance(user, str) else "the task's user"
            callback(
                StartError(f"Looking up {whom} took more than {TIMEOUT_SECONDS} s on this node")
            )


def _answer_for(user: User) -> Answer:
    try:
        return find_account(user)
    except StartError as error:
        return error
    except OSError as error:
        return StartError(f"The task's user cannot be looked up: {error}")


def find_account(user: User) -> Account:
    if not isinstance(user, str) and not isolates_tasks():
        return _own_account()
    if isinstance(user, ProjectUser):
        number = user.number()
        return Account(user.name, number, number, [number], None, is_unlisted=True)
    name = user or UNPRIVILEGED_USER
    try:
        entry = pwd.getpwnam(name)
    except (KeyError, ValueError):
        raise StartError(f"There is no user {name!r} on this node") from None
    if entry.pw_uid != os.geteuid() and not isolates_tasks():
        raise StartError(f"Only a trigger that runs as root can run a task as {name!r}")
    return _from_entry(entry)


def refuse_root(account: Account, *, is_project_user: bool) -> None:
    if account.uid == 0 and is_project_user:
        raise StartError(f"A project's OS user cannot be root, as {account.name!r} is on this node")


def _own_account() -> Account:
    uid = os.geteuid()
    try:
        return _from_entry(pwd.getpwuid(uid))
    except KeyError:  # Containers often run under a number that has no name.
        return Account(str(uid), uid, os.getegid(), [], None)


def _from_entry(entry: pwd.struct_passwd) -> Account:
    groups = groups_of(entry.pw_name, entry.pw_gid)
    home = entry.pw_dir if os.access(entry.pw_dir, os.F_OK) else None
    return Account(entry.pw_name, entry.pw_uid, entry.pw_gid, groups, home)
