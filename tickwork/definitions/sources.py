"""The name under which a file manages its tasks, when it is not given one."""

import hashlib
import re
import socket
import subprocess
from pathlib import Path

from tickwork.spec.definition_file import MAX_SOURCE

GIT_TIMEOUT = 10
_HASH_LENGTH = 16


def default_source(file: Path) -> str:
    """In a git checkout, its `origin` and the path within it; else this machine and the path.

    A file's name alone would not do: every team has a `tasks.yaml`.
    """
    file = file.resolve()
    top = git(file.parent, "rev-parse", "--show-toplevel")
    origin = top and git(file.parent, "config", "--get", "remote.origin.url")
    if not (top and origin and file.is_relative_to(top)):
        return _fitted(_on_this_machine(file))
    return _fitted(f"{_repository(origin, Path(top))}/{file.relative_to(top).as_posix()}")


def repository_name(top: Path) -> str:
    """As its `origin` has it, since each clone's folder may be named otherwise."""
    origin = (git(top, "config", "--get", "remote.origin.url") or "").rstrip("/")
    return re.split("[/:]", origin)[-1].removesuffix(".git") or top.name


def _repository(url: str, top: Path) -> str:
    """The same over SSH and HTTPS, and without the password or token that a URL may hold."""
    remote = re.fullmatch(r"(?!file:)[a-z+]+://(?:[^/]*@)?([^/:]+)(?::\d*)?/(.+)", url)
    if remote := remote or re.fullmatch(r"(?:[^/]*@)?([^/:]+):(?!//)(.+)", url):
        return f"{remote[1].lower()}/{remote[2].strip('/').removesuffix('.git')}"
    if "://" in (path := url.removeprefix("file://")):
        return f"git:{_digest(url.rpartition('@')[2])}"
    folder = (top / path).resolve()
    return _on_this_machine(folder.parent if folder.name == ".git" else folder)


def _on_this_machine(path: Path) -> str:
    return f"{socket.gethostname()}:{path}"


def _fitted(name: str) -> str:
    """A name that had to be cut or mended ends in a hash of the whole, so it stays distinct."""
    if len(name) <= MAX_SOURCE and name.isprintable() and name == name.strip():
        return name
    readable = "".join(each if each.isprintable() else "?" for each in name)
    return f"{readable[_HASH_LENGTH + 1 - MAX_SOURCE :].strip()}#{_digest(name)}"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()[:_HASH_LENGTH]


def git(folder: Path, *arguments: str) -> str | None:
    """What it prints; None if it fails, or is not installed."""
    try:
        done = subprocess.run(
            ["git", *arguments], cwd=folder, capture_output=True, timeout=GIT_TIMEOUT, check=True
        )
    except (OSError, subprocess.SubprocessError):
        return None
    return done.stdout.decode(errors="surrogateescape").removesuffix("\n")
