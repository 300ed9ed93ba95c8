"""Where this machine's data folder is. The roles and the client commands must agree on it."""

import os
from pathlib import Path

DEFAULT = "~/.local/share/tickwork"
FULL_BELOW = 1024 * 1024  # Bytes. A write that failed leaves the little that it could not use.


def path() -> Path:
    """It may not exist. It still begins with `~` if that user has no home folder."""
    folder = os.environ.get("TICKWORK_HOME", "").strip() or DEFAULT
    return Path(os.path.expanduser(folder))  # noqa: PTH111 - It never raises.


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
