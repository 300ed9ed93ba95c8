"""Linux features that Python lacks, most of which tie processes to the runner."""

# pathlib would be a large part of the spawner's size.
# ruff: noqa: PTH116

import ctypes
import fcntl
import os
import signal
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_PR_SET_CHILD_SUBREAPER, _PR_SET_NO_NEW_PRIVS = 36, 38
LIBC = ctypes.CDLL(None, use_errno=True)
_MOST_GROUPS = 65536
_MFD_CLOEXEC = 1
_PIDFD_OPEN = 434  # On every common architecture. Some Pythons lack the call.
_CAPABILITY_VERSION = 0x20080522  # From linux/capability.h.
SIGNAL_SET_BYTES = 128
# From linux/posix_acl.h.
_ACL_VERSION, _ACL_NO_ID = 2, 0xFFFFFFFF
_ACL_OWNER, _ACL_USER, _ACL_GROUP, _ACL_MASK, _ACL_OTHER = 0x01, 0x02, 0x04, 0x10, 0x20


def checked(result: int) -> int:
    """The result of a C call that sets `errno`, unless that failed."""
    if result < 0:
        raise OSError(error := ctypes.get_errno(), os.strerror(error))
    return result


def memory_file(text: str) -> int:
    """A descriptor to read this text from a file that is on no disk."""
    descriptor = checked(LIBC.memfd_create(b"input", _MFD_CLOEXEC))  # Some Pythons lack the call.
    with os.fdopen(descriptor, "w+", encoding="utf-8", errors="replace", newline="") as file:
        file.write(text)
        file.seek(0)
        return os.dup(descriptor)


def adopt_orphans() -> None:
    """Become the parent of every descendant whose own parent exits."""
    LIBC.prctl(_PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))


def forbid_new_privileges() -> None:
    checked(LIBC.prctl(_PR_SET_NO_NEW_PRIVS, *map(ctypes.c_ulong, (1, 0, 0, 0))))


def become(uid: int, gid: int, groups: list[int]) -> None:
    """The saved ids change too, so there is no way back."""
    if uid != os.geteuid():
        os.setgroups(groups)
        os.setresgid(gid, gid, gid)
        os.setresuid(uid, uid, uid)


def drop_capabilities() -> None:
    header = ctypes.create_string_buffer(struct.pack("=Ii", _CAPABILITY_VERSION, 0))
    checked(LIBC.capset(header, bytes(24)))  # Three sets of 64 bits.


def works_in_a_child(trial: Callable[[], None]) -> bool:
    """For what cannot be undone. The caller has no other thread."""
    if (pid := os.fork()) == 0:
        try:
            trial()
            os._exit(0)
        finally:
            os._exit(1)
    return os.waitpid(pid, 0)[1] == 0


def signal_descriptor(number: int) -> int:
    """A descriptor that is readable while this signal, which must be blocked, is pending."""
    signals = ctypes.create_string_buffer(SIGNAL_SET_BYTES)
    LIBC.sigaddset(signals, number)
    return checked(LIBC.signalfd(-1, signals, os.O_CLOEXEC))


def exit_descriptor(pid: int) -> int:
    """A descriptor that is readable once this process has exited. It takes Linux 5.3."""
    return checked(LIBC.syscall(*map(ctypes.c_long, (_PIDFD_OPEN, pid, 0))))


@contextmanager
def as_owner_of(path: str) -> Iterator[None]:
    """Have this thread open files as the path's owner, if it is root.

    Root in a container usually lacks CAP_SYS_PTRACE, and cannot look into another user's process.
    """
    try:
        owner = os.stat(path) if os.geteuid() == 0 else None
    except OSError:
        owner = None
    if owner is None:
        yield
        return
    group, user = LIBC.setfsgid(owner.st_gid), LIBC.setfsuid(owner.st_uid)
    try:
        yield
    finally:
        LIBC.setfsuid(user)
        LIBC.setfsgid(group)


def groups_of(user: str, gid: int) -> list[int]:
    """`os.getgrouplist` would keep the interpreter's lock while a directory server hangs."""
    groups, count = (ctypes.c_uint * _MOST_GROUPS)(), ctypes.c_int(_MOST_GROUPS)
    if LIBC.getgrouplist(os.fsencode(user), ctypes.c_uint(gid), groups, ctypes.byref(count)) < 0:
        raise OSError(f"the groups of {user} cannot be listed")
    return list(groups[: count.value])


def grant_to_user(path: os.PathLike[str], uid: int) -> None:
    """Let this one user read and execute a private file of ours. Its group may hold other users."""
    allowed = os.R_OK | os.X_OK
    entries = [
        (_ACL_OWNER, allowed, _ACL_NO_ID),
        (_ACL_USER, allowed, uid),
        (_ACL_GROUP, 0, _ACL_NO_ID),
        (_ACL_MASK, allowed, _ACL_NO_ID),
        (_ACL_OTHER, 0, _ACL_NO_ID),
    ]
    acl = struct.pack("<I", _ACL_VERSION) + b"".join(struct.pack("<HHI", *e) for e in entries)
    try:
        os.setxattr(path, "system.posix_acl_access", acl)
    except (OSError, AttributeError):  # With no ACLs here, it stays private but can be edited.
        os.chown(path, uid, -1)


def kill_group_on_hangup(read_end: int, group: int) -> None:
    """Have the kernel kill a process group as soon as this pipe's write end closes."""
    fcntl.fcntl(read_end, fcntl.F_SETOWN, -group)
    fcntl.fcntl(read_end, fcntl.F_SETSIG, signal.SIGKILL)
    fcntl.fcntl(read_end, fcntl.F_SETFL, os.O_ASYNC)
