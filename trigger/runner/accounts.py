"""The OS users that tasks run as."""

import os
import pwd
from functools import lru_cache
from typing import NamedTuple

from trigger.runner.clock import lease_clock
from trigger.runner.errors import StartError

UNPRIVILEGED_USER = "nobody"
_CACHE_SECONDS = 10


class Account(NamedTuple):
    name: str
    uid: int
    gid: int
    groups: list[int]
    home: str | None  # None if there is no such folder.


def isolates_tasks() -> bool:
    """Whether a task that names no user runs as another user than the trigger's."""
    return os.geteuid() == 0


def find_account(user: str | None) -> Account:
    return _look_up(user, period=int(lease_clock() / _CACHE_SECONDS))


@lru_cache(maxsize=64)
def _look_up(user: str | None, period: int) -> Account:
    """`period` only expires the cache. A look-up may ask a directory server."""
    if user is None and not isolates_tasks():
        return _own_account()
    name = user or UNPRIVILEGED_USER
    try:
        entry = pwd.getpwnam(name)
    except (KeyError, ValueError):
        raise StartError(f"There is no user {name!r} on this node") from None
    if entry.pw_uid != os.geteuid() and not isolates_tasks():
        raise StartError(f"Only a trigger that runs as root can run a task as {name!r}")
    return _from_entry(entry)


def _own_account() -> Account:
    uid = os.geteuid()
    try:
        return _from_entry(pwd.getpwuid(uid))
    except KeyError:  # Containers often run under a number that has no name.
        return Account(str(uid), uid, os.getegid(), [], None)


def _from_entry(entry: pwd.struct_passwd) -> Account:
    groups = os.getgrouplist(entry.pw_name, entry.pw_gid)
    home = entry.pw_dir if os.access(entry.pw_dir, os.F_OK) else None
    return Account(entry.pw_name, entry.pw_uid, entry.pw_gid, groups, home)
