"""Keeping a confined task from the container engines that its node's user can use.

Whoever reaches an engine's socket has all of that user's files, and often the whole machine. An
engine's store has every project's images.
"""

from __future__ import annotations

import grp
import os
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

DOCKERS_SOCKET = "/var/run/docker.sock"
_SHARED_SOCKETS = (DOCKERS_SOCKET, "/run/podman/podman.sock")
_RUNTIME_FOLDERS = "/run/user"  # A user's own comes and goes with its logins.


def runtime_folder() -> Path:
    return Path(os.environ.get("XDG_RUNTIME_DIR") or f"{_RUNTIME_FOLDERS}/{os.geteuid()}")


def in_home(variable: str, default: str, name: str) -> Path:
    return Path(os.environ.get(variable) or os.path.expanduser(default), name)  # noqa: PTH111


def default_store(name: str) -> Path:
    return in_home("XDG_DATA_HOME", "~/.local/share", name)


@cache
def is_in_dockers_group() -> bool:
    with suppress(KeyError):
        return grp.getgrnam("docker").gr_gid in (os.getegid(), *os.getgroups())
    return False


def sockets() -> list[Path]:
    """Those that this user may use, or may as soon as Docker has started."""
    named = (os.environ.get(name, "") for name in ("DOCKER_HOST", "CONTAINER_HOST"))
    places = [
        *(Path(host.removeprefix("unix://")) for host in named if host.startswith("unix://")),
        *map(Path, _SHARED_SOCKETS),
        *(runtime_folder() / name for name in ("docker.sock", "podman/podman.sock")),
        in_home("DOCKER_CONFIG", "~/.docker", "desktop/docker.sock"),
    ]
    usable = [place for place in places if os.access(place, os.W_OK)]
    expected = [Path(DOCKERS_SOCKET)] if is_in_dockers_group() else []
    return sorted({place.resolve() for place in usable + expected})


def rules(stores: Iterable[str]) -> dict[str, str]:
    """For `runner.confinement`. `stores` are those that the node's own engine has named."""
    hidden = _folders(*stores, default_store("containers"), default_store("docker"))
    absent = sockets()
    if hidden or absent:  # A rootless engine has more sockets there, and systemd would call any.
        hidden += _folders(_RUNTIME_FOLDERS, runtime_folder())
    return dict.fromkeys(map(str, hidden), "none") | dict.fromkeys(map(str, absent), "absent")


def _folders(*paths: str | Path) -> list[Path]:
    return [Path(path).resolve() for path in paths if os.path.isdir(path)]  # noqa: PTH112
