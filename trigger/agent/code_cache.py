"""The agent's code, unpacked in the data folder under its file's digest.

It never runs from the downloaded file, which may be replaced or deleted while a runner lives.
"""

from __future__ import annotations

import os
import time
from contextlib import suppress
from pathlib import Path

from tickwork.common import data_folder
from tickwork.common.errors import TickworkError

PROGRAM = "agent.pyz"  # Each folder also has the file that it came from.
# Another agent in this data folder may be about to start from one that no process uses yet.
SPARED_SECONDS = 3600


def digest_of(program: bytes) -> str:
    from hashlib import sha256

    return sha256(program).hexdigest()[:16]


def unpack(home: Path, program: bytes) -> Path:
    # Imported late, as an agent that is at work has no use for their memory.
    import compileall
    import io
    import tempfile
    import zipfile

    folder = home / data_folder.AGENT_CODE / digest_of(program)
    folder.parent.mkdir(parents=True, exist_ok=True)
    if _is_whole(folder, program):
        os.utime(folder)
        return folder
    with tempfile.TemporaryDirectory(dir=folder.parent) as drafts:
        draft = Path(drafts, "new")
        try:
            zipfile.ZipFile(io.BytesIO(program)).extractall(draft)
        except zipfile.BadZipFile as error:
            raise TickworkError(f"{PROGRAM} is damaged ({error}). Download it again.") from None
        (draft / PROGRAM).write_bytes(program)
        # Or each process would compile for itself, and keep the memory that this takes.
        compileall.compile_dir(str(draft), ddir=str(folder), quiet=2)
        with suppress(OSError):  # Another agent may have been quicker.
            if folder.exists() and not _is_whole(folder, program):
                folder.rename(Path(drafts, "damaged"))
            draft.rename(folder)
    return folder


def _is_whole(folder: Path, program: bytes) -> bool:
    """A power cut just after unpacking can leave empty files."""
    import io
    import zipfile

    with suppress(OSError, zipfile.BadZipFile), zipfile.ZipFile(io.BytesIO(program)) as archive:
        files = {PROGRAM: program} | {name: archive.read(name) for name in archive.namelist()}
        return all((folder / name).read_bytes() == content for name, content in files.items())
    return False


def unused(home: Path) -> list[Path]:
    """A runner outlives an upgrade. Its command names its folder, as the agent's own does."""
    commands = b""
    for path in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            commands += (path / "cmdline").read_bytes()
    return [
        folder
        for folder in (home / data_folder.AGENT_CODE).iterdir()
        if os.fsencode(folder.name) not in commands
        and folder.stat().st_mtime < time.time() - SPARED_SECONDS
    ]


def upgrade_of(node_folder: Path, file_digest: str) -> Path:
    """The program that runs in place of that file, if the node was upgraded."""
    return node_folder / "upgrades" / f"{file_digest}.pyz"
