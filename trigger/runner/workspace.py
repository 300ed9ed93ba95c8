"""The runner's folder outside the data folder, where tasks can reach what they need."""

# pathlib would be a large part of what a start costs, and knows no folder descriptors.
# ruff: noqa: PTH108, PTH208

import fcntl
import os
import stat
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from trigger.runner.accounts import Account, isolates_tasks
from trigger.runner.interpreter import PACKAGES
from trigger.runner.loop import Loop

_SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
PASSABLE = 0o711  # Others can reach a name that they know, but cannot list the folder.


def new_workspace_path() -> Path:
    """A new name under TMPDIR, or under /tmp if a task's user could not get there."""
    parent = Path(os.environ.get("TMPDIR") or "/tmp").resolve()
    is_usable = parent.is_dir() and (
        not isolates_tasks()
        or all(folder.stat().st_mode & stat.S_IXOTH for folder in (parent, *parent.parents))
    )
    return (parent if is_usable else Path("/tmp")) / f"tickwork-{os.urandom(8).hex()}"


class Workspace:
    def __init__(self, path: Path, loop: Loop) -> None:
        self.path = path
        self._loop = loop
        # By owner alone: a folder's group is the runner's, which need not be its user's own.
        self._spare_folders: defaultdict[int, list[str]] = defaultdict(list)
        self._sdk = str(path / "sdk")
        self._sdk_files = {
            source.name: source.read_bytes() for source in (PACKAGES / "tickwork/sdk").glob("*.py")
        }
        self._create()

    def _create(self) -> None:
        self.path.mkdir(mode=PASSABLE)
        self._held = os.open(self.path, os.O_RDONLY)
        fcntl.flock(self._held, fcntl.LOCK_SH)  # systemd-tmpfiles spares a locked folder.
        self._install_sdk()

    def _install_sdk(self) -> None:
        # `tickwork` gets no __init__.py, so it does not hide a full installation from a task.
        package = Path(self._sdk, "tickwork", "sdk")
        package.mkdir(parents=True, exist_ok=True)
        for name, content in self._sdk_files.items():
            (package / name).write_bytes(content)

    def repair(self) -> None:
        """Put back what a cleaner of temporary folders has removed."""
        if not self._is_in_place():
            removed = self._held
            self._create()  # Fails if a stranger has taken the name.
            os.close(removed)
        elif not os.access(f"{self._sdk}/tickwork/sdk/__init__.py", os.F_OK):
            self._install_sdk()

    def _is_in_place(self) -> bool:
        try:
            return os.path.samestat(os.lstat(self.path), os.fstat(self._held))
        except FileNotFoundError:
            return False

    def place(self, name: str) -> "Place":
        return Place(f"{self.path}/{name}", self._sdk, self)

    def take_spare_folder(self, account: Account) -> str | None:
        spares = self._spare_folders[account.uid]
        return spares.pop() if spares else None

    def give_back(self, folder: str) -> None:
        """Keep an untouched folder to rename: on some disks, removing one takes half a start."""
        with suppress(OSError):
            status = os.lstat(folder)
            if status.st_mode == stat.S_IFDIR | 0o700 and _is_empty(folder):
                self._spare_folders[status.st_uid].append(folder)
            else:
                self._loop.in_thread(lambda: remove_folder(folder), lambda _: None)


class Place:
    """What one attempt has in the workspace. The spawner creates the folder and the pipe."""

    def __init__(self, folder: str, sdk: str, workspace: Workspace) -> None:
        self.folder = folder
        self.control = f"{folder}.control"
        # In the task's own folder, so that nothing need be created for a task that has none.
        self.output_file = f"{folder}/.tickwork-output"
        self._pause_file = f"{folder}.pause"
        self._pause_asked = False
        self._sdk = sdk
        self._workspace = workspace

    def environment(self, account: Account, own: dict[str, str]) -> dict[str, str]:
        return {
            "PATH": _SYSTEM_PATH,
            "HOME": account.home or self.folder,
            "USER": account.name,
            "LOGNAME": account.name,
            "LANG": "C.UTF-8",
            "PYTHONUNBUFFERED": "1",
            **own,
            "PYTHONPATH": ":".join(filter(None, [own.get("PYTHONPATH"), self._sdk])),
            "TICKWORK_CONTROL": self.control,
            "TICKWORK_OUTPUT": self.output_file,
            "TICKWORK_PAUSE_FILE": self._pause_file,
        }

    def working_folder(self, workdir: str | None, *, home: str) -> str:
        """As in a shell and under cron, `~` is whatever the task has as its HOME."""
        if not workdir:
            return self.folder
        return (home or "/") + workdir[1:] if workdir.startswith("~") else workdir

    def ask_to_pause(self, asked: bool) -> None:
        if asked == self._pause_asked:
            return
        with suppress(OSError):  # On a full disk the pause stays requested.
            if asked:
                Path(self._pause_file).touch()
            else:
                Path(self._pause_file).unlink(missing_ok=True)
            self._pause_asked = asked

    def remove(self) -> None:
        self.ask_to_pause(False)
        with suppress(OSError):
            os.unlink(self.control)
        self._workspace.give_back(self.folder)


def _is_empty(folder: str) -> bool:
    """Without listing it all: a task may leave a million files."""
    with os.scandir(folder) as entries:
        return next(entries, None) is None


def remove_folder(path: str | Path) -> None:
    """Remove all that can be, read-only folders too. Links and mounts are never followed."""
    with suppress(OSError, RecursionError):
        _remove(str(path), None, os.lstat(path).st_dev)


def _remove(name: str, parent: int | None, device: int) -> None:
    status = os.lstat(name, dir_fd=parent)
    if not stat.S_ISDIR(status.st_mode):
        os.unlink(name, dir_fd=parent)
        return
    if status.st_dev != device:
        return
    if os.geteuid() != 0:
        os.chmod(name, 0o700, dir_fd=parent)
    folder = os.open(name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=parent)
    try:
        for entry in os.listdir(folder):
            with suppress(OSError):
                _remove(entry, folder, device)
    finally:
        os.close(folder)
    os.rmdir(name, dir_fd=parent)
