"""Keeping a task from Tickwork's data and from other runs, where all have the same OS user.

In a user namespace or under Landlock, the kernel also keeps a process from the memory, variables
and open files of all that are outside.
"""

# pathlib would be a large part of the spawner's size.
# ruff: noqa: PTH103, PTH112, PTH113, PTH116, PTH120, PTH123

import os
from collections.abc import Iterator, Mapping
from functools import partial

from trigger.runner import kernel
from trigger.runner.isolation import landlock, mounts, ssh_config

# By absolute path with no links in it: "none", "read" or "write". The longest path counts.
# A socket's is "absent".
Rules = Mapping[str, str]

NAMESPACES, LANDLOCK = "namespaces", "landlock"


def best_way(data_folder: str) -> str:
    """What the kernel lets this user do; empty for neither. Only trying tells."""
    ways = [NAMESPACES, *([LANDLOCK] if landlock.version() >= landlock.FILES_VERSION else [])]
    trials = ((way, partial(enter, way, {data_folder: "none"})) for way in ways)
    return next((way for way, trial in trials if kernel.works_in_a_child(trial)), "")


def enter(way: str, rules: Rules) -> None:
    """Confine this process for good. It must `exec` next, which drops its rights to mount."""
    kernel.forbid_new_privileges()
    if way == NAMESPACES:
        _enter_namespaces(rules)
    elif sockets := [path for path in rules if rules[path] == "absent"]:
        raise OSError(f"only user namespaces could hide {sockets[0]}, so restart the node")
    landlock.restrict(rules if way == LANDLOCK else {})


def _enter_namespaces(rules: Rules) -> None:
    uid, gid = os.geteuid(), os.getegid()
    rules = {**dict.fromkeys(_movable_parents(rules), "write"), **rules}
    mounts.unshare(mounts.NEW_USERS | mounts.NEW_MOUNTS)
    ids = {"setgroups": "deny", "uid_map": f"{uid} {uid} 1", "gid_map": f"{gid} {gid} 1"}
    for name, text in ids.items():
        with open(f"/proc/self/{name}", "wb") as file:
            file.write(text.encode())
    ssh_config.copy_includes()
    covered = tuple(f"{path}/" for path in rules if rules[path] == "none")
    for path in rules:
        if rules[path] == "absent" and not path.startswith(covered):
            mounts.leave_out(path)
    mountable = sorted(path for path in rules if os.path.isdir(path) or os.path.isfile(path))
    originals = {path: os.open(path, os.O_PATH) for path in mountable}
    for path, original in originals.items():
        if not os.path.isfile(path):
            os.makedirs(path, exist_ok=True)  # It may be within one that is covered.
        if rules[path] == "none":
            mounts.cover(path)
        else:
            mounts.bind(f"/proc/self/fd/{original}", path)
    for path, original in originals.items():
        os.close(original)
        if rules[path] != "write":
            mounts.make_read_only(path)


def _movable_parents(rules: Rules) -> Iterator[str]:
    """Renamed, one would take a folder from under its rule. A mount point cannot be renamed."""
    guarded = tuple(f"{path}/" for path in rules)
    for path in (path for path in rules if not path.startswith(guarded)):
        while (path := os.path.dirname(path)) != "/":
            above = os.path.dirname(path)
            if os.access(above, os.W_OK) or os.stat(above).st_uid == os.geteuid():
                yield path
