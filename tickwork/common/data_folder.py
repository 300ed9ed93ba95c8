"""Where this machine's data folder is. The roles and the client commands must agree on it."""

import os
import stat
from pathlib import Path

from tickwork.common.errors import Misconfigured

DEFAULT = "~/.local/share/tickwork"
NODES = "nodes"
AGENT_CODE = "agent-code"
FULL_BELOW = 1024 * 1024  # Bytes. A write that failed leaves the little that it could not use.


def path() -> Path:
    """It may not exist. It still begins with `~` if that user has no home folder."""
    folder = os.environ.get("TICKWORK_HOME", "").strip() or DEFAULT
    return Path(os.path.expanduser(folder))  # noqa: PTH111 - It never raises.


def prepare() -> Path:
    """The folder, made private on first use."""
    folder = path()
    try:
        folder = folder.expanduser().absolute()
    except (RuntimeError, KeyError):
        raise _unusable(folder, "that user has no home folder") from None
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        mode = folder.stat().st_mode
        if mode & stat.S_ISVTX:
            # Making a folder such as /tmp private would lock everyone else out of it.
            raise _unusable(folder, "it is shared between users; name a folder inside it")
        if mode & 0o077:
            folder.chmod(0o700)
    except FileExistsError:
        raise _unusable(folder, "it is not a folder") from None
    except OSError as error:
        raise _unusable(folder, str(error.strerror)) from None
    return folder


def _unusable(folder: Path, why: str) -> Misconfigured:
    return Misconfigured(f"Cannot use {folder} as the data folder (TICKWORK_HOME): {why}.")


def of_node(home: Path, name: str) -> Path:
    return home / NODES / name


def is_full(folder: Path) -> bool:
    """Whether its disk has no room left for data, or for another file."""
    try:
        disk = os.statvfs(folder)
    except OSError:
        return False
    # Root may use a reserve. A total of 0 means that the file system sets no limit.
    is_root = os.geteuid() == 0
    blocks, files = (disk.f_bfree, disk.f_ffree) if is_root else (disk.f_bavail, disk.f_favail)
    lacks_bytes = disk.f_blocks > 0 and blocks * disk.f_frsize < FULL_BELOW
    return lacks_bytes or (disk.f_files > 0 and files == 0)
