"""Folders that are slow to make and quick to copy, kept between runs in the user's cache."""

import fcntl
import hashlib
import os
import shutil
from pathlib import Path

FOLDER = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tickwork-tests"
VERSIONS_KEPT = 4  # Of each name, for those who work on several branches.


def copy(name, inputs, make, destination):
    """Copy what `make(folder)` puts in an empty folder. It runs once for the same `inputs`."""
    versions = FOLDER / name
    versions.mkdir(parents=True, exist_ok=True)
    kept = versions / hashlib.sha256(repr(inputs).encode()).hexdigest()[:16]
    with (FOLDER / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not kept.exists():
            draft = versions / "draft"
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir(mode=0o700)
            make(draft)
            draft.rename(kept)
        os.utime(kept)
        shutil.copytree(kept, destination, dirs_exist_ok=True)
        for old in sorted(versions.iterdir(), key=os.path.getmtime)[:-VERSIONS_KEPT]:
            # Renamed first, so that half a folder is never taken for a whole one.
            shutil.rmtree(versions / "draft", ignore_errors=True)
            if old.exists():
                shutil.rmtree(old.rename(versions / "draft"))
