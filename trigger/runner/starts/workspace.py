"""The runner's folder for what tasks need: working folders, pipes, scripts and the SDK."""

# pathlib would be a large part of what a start costs, and knows no folder descriptors.
# ruff: noqa: PTH102, PTH104, PTH208

from __future__ import annotations

import binascii
import fcntl
import json
import os
import stat
import time
from collections import defaultdict
from contextlib import suppress
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from trigger.runner.errors import StartError
from trigger.runner.interpreter import PACKAGES
from trigger.runner.isolation.accounts import Account, isolates_tasks
from trigger.runner.loop import Loop

SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
PASSABLE = 0o711  # Others can reach a name that they know, but cannot list the folder.
_COARSEST_FILE_TIME = 2.0
ARTIFACTS, ATTEMPT_NOTE = "own/artifacts", "attempt.json"  # In a run's folder.
# Below one folder: confined, that is one mount, within which a task can rename its files.
_OWN_FOLDERS = ("own", "own/work", "own/inputs", ARTIFACTS)
_PARTS = (*_OWN_FOLDERS, "control")  # What belongs to the task's user.

_State = tuple[int, ...]
_read_state = attrgetter("st_ino", "st_mode", "st_mtime_ns", "st_ctime_ns")


def new_workspace_path(node_folder: Path) -> Path:
    """Under root, a new name under TMPDIR, or under /tmp if a task's user could not get there."""
    name = f"tickwork-{os.urandom(8).hex()}"
    if not isolates_tasks():  # Confinement hides the data folder, and so every runner's runs.
        return node_folder.resolve() / name
    parent = Path(os.environ.get("TMPDIR") or "/tmp").resolve()
    is_usable = parent.is_dir() and all(
        folder.stat().st_mode & stat.S_IXOTH for folder in (parent, *parent.parents)
    )
    return (parent if is_usable else Path("/tmp")) / name


class _Folders(NamedTuple):
    """A folder with one user's control pipe and own folder, for work, inputs and artifacts.

    Making and removing them costs half a start, so untouched ones serve again under a new name.
    """

    path: str
    uid: int
    as_made: list[_State]

    def is_untouched(self) -> bool:
        try:
            return _state_of(self.path) == self.as_made
        except OSError:
            return False


def _make_folders(path: str, account: Account) -> _Folders:
    os.mkdir(path, PASSABLE)
    for folder in _OWN_FOLDERS:
        os.mkdir(f"{path}/{folder}", 0o700)
    os.mkfifo(f"{path}/control", 0o600)
    past = time.time() - _COARSEST_FILE_TIME  # Or a change within the same tick would not show.
    for part in (f"{path}/{name}" for name in _PARTS):
        os.utime(part, (past, past))
        if account.uid != os.geteuid():
            os.chown(part, account.uid, account.gid)
    return _Folders(path, account.uid, _state_of(path))


def _state_of(folders: str) -> list[_State]:
    return [_read_state(os.lstat(f"{folders}/{part}")) for part in _PARTS]


class Workspace:
    def __init__(self, path: Path, loop: Loop) -> None:
        self.path = path
        self._loop = loop
        self._spares: defaultdict[int, list[_Folders]] = defaultdict(list)  # By user.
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

    def _is_in_place(self) -> bool:
        try:
            return os.path.samestat(os.lstat(self.path), os.fstat(self._held))
        except FileNotFoundError:
            return False

    def run_folder(self, name: str) -> RunFolder:
        return RunFolder(f"{self.path}/{name}", self._sdk, self)

    def prepare(self, path: str, account: Account) -> _Folders:
        """This also puts back what a cleaner of temporary folders has removed."""
        folders = self._take_spare(path, account.uid)
        if folders is None and not self._is_in_place():
            removed = self._held
            self._create()  # Fails if another user has taken the name.
            os.close(removed)
        elif not os.access(f"{self._sdk}/tickwork/sdk/__init__.py", os.F_OK):
            self._install_sdk()
        try:
            return folders or _make_folders(path, account)
        except OSError:
            remove_folder(path)
            raise

    def _take_spare(self, path: str, uid: int) -> _Folders | None:
        spares = self._spares[uid]
        while spares:
            spare = spares.pop()
            if spare.is_untouched():
                os.rename(spare.path, path)
                return _Folders(path, uid, spare.as_made)
            self._discard(spare)
        return None

    def give_back(self, folders: _Folders, *, may_serve_again: bool) -> None:
        if may_serve_again and folders.is_untouched():
            self._spares[folders.uid].append(folders)
        else:
            self._discard(folders)

    def _discard(self, folders: _Folders) -> None:
        if self._is_in_place():  # Otherwise the name may be another user's by now.
            self._loop.in_thread(lambda: remove_folder(folders.path), lambda _: None)


class AttemptNote(NamedTuple):
    """What it takes to keep an attempt's artifacts if its runner is killed."""

    token: str
    uid: int | None
    has_secrets: bool


class RunFolder:
    """What one attempt has in the workspace."""

    def __init__(self, path: str, sdk: str, workspace: Workspace) -> None:
        self._path = path
        self._folders: _Folders | None = None
        self.folder = f"{path}/own/work"
        self.inputs = f"{path}/own/inputs"
        self.artifacts = f"{path}/{ARTIFACTS}"
        self.bundle = f"{path}/own/bundle"
        self.staging = f"{path}/staging"  # For what is not yet the task's.
        self.control = f"{path}/control"
        self.container_pipes = f"{path}/container"
        self.output_file = f"{path}/own/outputs"
        self._pause_file = f"{path}/pause"
        self._pause_asked = False
        self._event_body = ""  # Its path, once it is there.
        self._note = ""  # Likewise.
        self._sdk = sdk
        self._workspace = workspace

    def prepare(self, account: Account) -> None:
        """Provide the folder and the pipe. Repeating it changes nothing."""
        if self._folders is None:
            self._folders = self._workspace.prepare(self._path, account)

    def give_event_body(self, encoded: str, account: Account) -> None:
        """Beside the task's own folder, where it cannot have laid a link. It may be repeated."""
        if self._event_body:
            return
        self._event_body = f"{self._path}/event-body"
        try:
            with open(self._event_body, "xb", opener=partial(os.open, mode=0o400)) as file:
                file.write(binascii.a2b_base64(encoded))
                if account.uid != os.geteuid():
                    os.fchown(file.fileno(), account.uid, account.gid)
        except OSError as error:
            raise StartError(f"The event's body cannot be written: {error.strerror}") from None

    def write_note(self, note: AttemptNote) -> None:
        self._note = f"{self._path}/{ATTEMPT_NOTE}"
        # On a full disk, the run matters more.
        with suppress(OSError), open(self._note, "x", opener=partial(os.open, mode=0o400)) as file:
            file.write(json.dumps(note))

    def environment(self, account: Account, own: dict[str, str]) -> dict[str, str]:
        return {
            "PATH": SYSTEM_PATH,
            "HOME": account.home or self.folder,
            "USER": account.name,
            "LOGNAME": account.name,
            # As LANG, it would have most programs open twelve files to learn nothing more.
            **({} if "LANG" in own else {"LC_CTYPE": "C.UTF-8"}),
            "PYTHONUNBUFFERED": "1",
            **own,
            "PYTHONPATH": ":".join(filter(None, [own.get("PYTHONPATH"), self._sdk])),
            "TICKWORK_CONTROL": self.control,
            "TICKWORK_OUTPUT": self.output_file,
            "TICKWORK_INPUTS": self.inputs,
            "TICKWORK_ARTIFACTS": self.artifacts,
            "TICKWORK_PAUSE_FILE": self._pause_file,
            **({"TICKWORK_EVENT_BODY": self._event_body} if self._event_body else {}),
        }

    def access(self) -> dict[str, str]:
        """What a confined task needs of the workspace."""
        readable = dict.fromkeys([self._path, self._sdk], "read")
        return readable | dict.fromkeys([f"{self._path}/own", self.control], "write")

    def may_have_artifacts(self) -> bool:
        try:
            state = _read_state(os.lstat(self.artifacts))
        except OSError as error:
            return not isinstance(error, FileNotFoundError)
        return self._folders is not None and state not in self._folders.as_made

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

    def remove(self, *, may_serve_again: bool) -> None:
        self.ask_to_pause(False)
        for path in filter(None, (self._event_body, self._note)):
            with suppress(OSError):
                Path(path).unlink()
        if self._folders is not None:
            self._workspace.give_back(self._folders, may_serve_again=may_serve_again)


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
