"""The node's container engine, and what the node grants to containers."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from tickwork.common.capabilities import ENGINES
from tickwork.common.errors import Invalid
from tickwork.common.node_flags import CONTAINER_ENGINE, CONTAINER_GRANT

# Options of `run` in both engines, none of which takes the container from the runner.
GRANTABLE = (
    *("add-host", "cap-add", "device", "dns", "gpus", "group-add", "mount", "network"),
    *("privileged", "security-opt", "shm-size", "tmpfs", "ulimit", "volume"),
)
_GRANT = re.compile(r"(?:([A-Za-z0-9][\w.-]*):)?(?:--)?(([a-z-]+)(=.+)?)")
_SIGNS_OF_A_CONTAINER = ("/.dockerenv", "/run/.containerenv")  # Docker's, and Podman's.


class Grant(NamedTuple):
    project: str  # Empty for all.
    option: str


class Engine(NamedTuple):
    kind: str
    command: list[str]
    grants: list[Grant]
    rules: dict[str, str]  # Of confinement, for a rootless engine's store.

    def options_for(self, project: str) -> list[str]:
        return [grant.option for grant in self.grants if grant.project in ("", project)]


def find(chosen: str | None, grants: Sequence[str]) -> Engine | None:
    """Nothing is executed to find out, which would slow each start of the node."""
    if chosen not in (None, "none", *ENGINES):
        raise Invalid({CONTAINER_ENGINE.name: f"Give {', '.join(ENGINES)} or none."})
    granted = list(map(_grant, grants))
    for kind in ENGINES:
        if chosen not in (None, kind) or not (program := shutil.which(kind)):
            continue
        if kind == "podman":
            return Engine(
                kind, [program], granted, _rootless_store("containers", "storage/volumes")
            )
        socket = _docker_socket()
        if chosen:
            _refuse_remote_docker()
        # If it is named, it may start after the node.
        if chosen or (socket and not _is_in_a_container()):
            host = [f"--host=unix://{socket}"] if socket else []
            return Engine(kind, [program, *host], granted, _rootless_store("docker", "volumes"))
    if chosen in ENGINES:
        raise Invalid({CONTAINER_ENGINE.name: f"There is no {chosen} on this node's PATH."})
    return None


def _grant(text: str) -> Grant:
    found = _GRANT.fullmatch(text)
    # An option without its value would take the image's name for that.
    if not (found and found[3] in GRANTABLE and (found[4] or found[3] == "privileged")):
        raise Invalid(
            {
                CONTAINER_GRANT.name: "Give OPTION=VALUE or PROJECT:OPTION=VALUE, such as "
                f"volume=/data:/data:ro. The options are {', '.join(GRANTABLE)}."
            }
        )
    return Grant(found[1] or "", f"--{found[2]}")


def _docker_socket() -> str:
    """One that this user may use. An engine elsewhere could not reach a run's folders."""
    if host := os.environ.get("DOCKER_HOST"):
        places = [host.removeprefix("unix://")]
    else:
        runtime = os.environ.get("XDG_RUNTIME_DIR") or f"/run/user/{os.geteuid()}"
        places = [f"{runtime}/docker.sock", "/var/run/docker.sock"]
    return next((place for place in places if os.access(place, os.W_OK)), "")


def _refuse_remote_docker() -> None:
    if not (os.environ.get("DOCKER_HOST") or "unix://").startswith("unix://"):
        why = "Docker must run on this machine, so DOCKER_HOST must begin with unix://."
        raise Invalid({CONTAINER_ENGINE.name: why})


def _is_in_a_container() -> bool:
    """Docker's socket then leads to the host's engine, whose containers the node cannot see."""
    return any(Path(sign).exists() for sign in _SIGNS_OF_A_CONTAINER)


def _rootless_store(name: str, volumes: str) -> dict[str, str]:
    """It has every project's images. Its volumes are the user's own, which a job may back up."""
    if os.geteuid() == 0:
        return {}
    data = os.environ.get("XDG_DATA_HOME") or os.path.expanduser("~/.local/share")  # noqa: PTH111
    store = Path(data, name)
    with suppress(OSError):
        store.mkdir(0o700, parents=True, exist_ok=True)  # Only a folder that exists can be hidden.
        store = store.resolve()
        return {str(store): "none", str(store / volumes): "write"}
    return {}
