"""Run a command as a user who is not root, on a kernel that may lack some ways to confine.

python -m tests.support.ordinary_user LACKING COMMAND...
"""

import ctypes
import errno
import os
import platform
import pwd
import stat
import struct
import sys
from pathlib import Path

from trigger.runner import kernel
from trigger.runner.isolation import mounts

ROOT = Path(__file__).parents[2]
USER = pwd.getpwuid(os.geteuid()) if os.geteuid() else pwd.getpwnam("daemon")
CALLS = {"namespaces": {"x86_64": 272, "aarch64": 97}[platform.machine()], "landlock": 444}


def wrapper(*lacking):
    return [sys.executable, __file__, ",".join(lacking)]


def give(folder):
    for path in (folder, *folder.rglob("*")):
        os.lchown(path, USER.pw_uid, -1)


def open_the_way(paths):
    """Python or the checkout may be in root's home folder."""
    mounts.unshare(mounts.NEW_MOUNTS)
    originals = {path: os.open(path, os.O_PATH) for path in sorted(paths)}
    for path, original in originals.items():
        for parent in reversed(path.parents):
            parent.mkdir(exist_ok=True)
            if not parent.stat().st_mode & stat.S_IXOTH:
                mounts.cover(str(parent))
        if not path.exists():
            path.mkdir()
            mounts.bind(f"/proc/self/fd/{original}", str(path))


def refuse(calls):
    """With a seccomp filter, as a container's engine does."""
    load_number, jump_if_equal, answer = 0x20, 0x15, 0x06
    steps = [(load_number, 0, 0, 0)]
    for call in calls:
        steps += [(jump_if_equal, 0, 1, call), (answer, 0, 0, 0x50000 | errno.EPERM)]
    steps.append((answer, 0, 0, 0x7FFF0000))
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    kernel.forbid_new_privileges()
    program = struct.pack("HP", len(steps), ctypes.addressof(code))
    kernel.checked(kernel.LIBC.prctl(22, ctypes.c_ulong(2), program))


def main(lacking, *command):
    if os.geteuid() == 0:
        open_the_way({ROOT, *(Path(p).resolve() for p in (sys.prefix, sys.base_prefix))})
        os.setgroups([])
        os.setgid(USER.pw_gid)
        os.setuid(USER.pw_uid)
    refuse([CALLS[way] for way in lacking.split(",") if way])
    os.execv(command[0], command)


if __name__ == "__main__":
    main(*sys.argv[1:])
