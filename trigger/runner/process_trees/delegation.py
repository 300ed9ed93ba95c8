"""Getting the use of the cgroup controllers that limit a run, where they are ours to use."""

import os
from contextlib import suppress
from pathlib import Path

from trigger.runner.process_trees.cgroups import Cgroup

# A cgroup that passes controllers on may hold no process itself, so its processes move here.
ROLES = "tickwork-roles"
_MARKS = ("user.delegate", "trusted.delegate")  # systemd's, for a unit with Delegate=yes.


def move_beside(own: Cgroup, name: str) -> None:
    """Enter a sibling of this cgroup, which is so left free for a supervisor to restart into."""
    roles = Cgroup(str(Path(own.path).parent)).child(name).child(ROLES)
    roles.create()
    roles.enter()


def parent_for_runs(own: Cgroup) -> Cgroup:
    """The cgroup in which a runner makes its own, with the controllers passed on if they may be."""
    path = Path(own.path)
    home = Cgroup(str(path.parent)) if path.name == ROLES else own
    if home.has_controllers() and not home.passes_controllers_on() and _is_delegated(home):
        with suppress(OSError):
            roles = home.child(ROLES)
            roles.create()
            for pid in home.own_pids():
                with suppress(ProcessLookupError):
                    roles.enter(pid)
            home.pass_controllers_on()
    return home


def _is_delegated(cgroup: Cgroup) -> bool:
    """Root can write to any cgroup, but must not rearrange one that somebody else manages."""
    for mark in _MARKS:
        with suppress(OSError):
            if os.getxattr(cgroup.path, mark) == b"1":
                return True
    return os.path.ismount(cgroup.path) and not cgroup.is_machines_root()  # A container's own.
