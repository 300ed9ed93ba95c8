"""The artifacts of the attempts that were executing when their runner was killed.

Whoever clears up after it keeps its workspace for them, with a link in the node's folder. The node
then collects and sends them, so that a large one does not delay the next runner's start.
"""

from __future__ import annotations

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from trigger.runner.artifacts import Collection, Spool
from trigger.runner.masking.masker import Masker
from trigger.runner.starts.workspace import ARTIFACTS, ATTEMPT_NOTE, AttemptNote, remove_folder


class Abandoned(NamedTuple):
    note: AttemptNote
    artifacts: Path

    def collect(self, node_folder: Path) -> Collection:
        spool = Spool(node_folder, self.note.token)
        remove_folder(spool.folder)
        # Its secrets have gone with the runner, so no file can be cleared of holding one.
        files = Collection(spool, self.note.uid, Masker([]), withholds_all=self.note.has_secrets)
        return files.take(str(self.artifacts))


def keep_or_remove(workspace: Path, node_folder: Path) -> None:
    """Call once no process of its tasks is left. It may be repeated."""
    if not attempts_in(workspace):
        remove(workspace, node_folder)
        return
    with suppress(FileExistsError):
        _link_to(workspace, node_folder).symlink_to(workspace)


def workspaces(node_folder: Path) -> list[Path]:
    return [link.readlink() for link in node_folder.glob("abandoned-*")]


def attempts_in(workspace: Path) -> list[Abandoned]:
    """Those that have left something."""
    found = []
    for path in workspace.glob(f"*/{ATTEMPT_NOTE}") if _is_ours(workspace) else ():
        artifacts = path.parent / ARTIFACTS
        # A power cut may have emptied the note.
        with suppress(OSError, ValueError, TypeError), os.scandir(artifacts) as entries:
            if next(entries, None):
                found.append(Abandoned(AttemptNote(*json.loads(path.read_bytes())), artifacts))
    return found


def remove(workspace: Path, node_folder: Path) -> None:
    if _is_ours(workspace):
        remove_folder(workspace)
    _link_to(workspace, node_folder).unlink(missing_ok=True)


def _link_to(workspace: Path, node_folder: Path) -> Path:
    return node_folder / f"abandoned-{workspace.name}"


def _is_ours(workspace: Path) -> bool:
    """Once `/tmp` has been cleared, another user can take the name."""
    try:
        return workspace.lstat().st_uid == os.geteuid()
    except OSError:
        return False
