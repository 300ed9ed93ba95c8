"""What a confined task may not read or change: the installation's data, and the code it runs."""

from __future__ import annotations

import os
import sys
from functools import cache
from pathlib import Path

from tickwork.common import data_folder
from trigger.runner.interpreter import PACKAGES

_CGROUPS = ("/sys/fs/cgroup", "/sys/fs/cgroup/unified")  # There it could kill other runs.


@cache
def paths(data_home: Path, node_folder: Path, program: Path | None = None) -> dict[str, str]:
    """The rules of `runner.confinement`."""
    home = Path(os.path.expanduser("~")).resolve()  # noqa: PTH111 - It never raises.
    code = {sys.prefix, sys.base_prefix, str(PACKAGES), *filter(os.path.isabs, sys.path)}
    code.add(str(data_home / data_folder.AGENT_CODE))  # An adopted runner has older code there.
    ours = [folder for folder in _folders(*code) if _can_change(folder)]
    # A task keeps its user's own files, even if somebody has put their folder on PYTHONPATH.
    ours = [folder for folder in ours if not home.is_relative_to(folder)]
    outermost = [folder for folder in ours if set(folder.parents).isdisjoint(ours)]
    # The default one too: a demo, say, must not reach the real installation.
    data = _folders(data_home, os.path.expanduser(data_folder.DEFAULT))  # noqa: PTH111
    # It holds the working folders, so a link may lead it to a larger disk.
    for folder in _folders(node_folder.parent, node_folder):
        if not any(map(folder.is_relative_to, data)):
            data.append(folder)
    readable = dict.fromkeys(map(str, [*outermost, *_folders(*_CGROUPS)]), "read")
    if program and _is_exposed(program, data):  # The next start would run a changed one unconfined.
        readable[str(program)] = "read"
    return readable | dict.fromkeys(map(str, data), "none")


def _is_exposed(file: Path, hidden: list[Path]) -> bool:
    is_hidden = any(map(file.is_relative_to, hidden))
    return not is_hidden and file.exists() and any(map(_can_change, (file, *file.parents)))


def _folders(*paths: str | Path) -> list[Path]:
    return [Path(path).resolve() for path in paths if os.path.isdir(path)]  # noqa: PTH112


def _can_change(folder: Path) -> bool:
    return os.access(folder, os.W_OK) or folder.stat().st_uid == os.geteuid()
