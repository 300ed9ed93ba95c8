"""The node's container engine, and what the node grants to containers."""

from __future__ import annotations

import logging
import os
import re
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from tickwork.common.capabilities import ENGINES
from tickwork.common.errors import Invalid
from tickwork.common.node_flags import CONTAINER_ENGINE, CONTAINER_GRANT
from trigger.node import engine_access

logger = logging.getLogger(__name__)

ASKING_SECONDS = 30.0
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
    stores: list[str]  # A rootless engine's folders.

    def options_for(self, project: str) -> list[str]:
        return [grant.option for grant in self.grants if grant.project in ("", project)]


class _Unusable(Exception):
    pass


def find(chosen: str | None, grants: Sequence[str]) -> Engine | None:
    """Only a rootless engine is asked anything, as that slows each start of the node."""
    if chosen not in (None, "none", *ENGINES):
        raise Invalid({CONTAINER_ENGINE.name: f"Give {', '.join(ENGINES)} or none."})
    granted = list(map(_grant, grants))
    for kind in ENGINES:
        if chosen not in (None, kind) or not (program := shutil.which(kind)):
            continue
        try:
            if found := (_podman if kind == "podman" else _docker)(program, bool(chosen)):
                return found._replace(grants=granted)
        except _Unusable as why:
            if chosen:
                raise Invalid({CONTAINER_ENGINE.name: str(why)}) from None
            logger.info("This node does not use %s. %s", kind.title(), why)
    if chosen in ENGINES:
        raise Invalid({CONTAINER_ENGINE.name: f"There is no {chosen} on this node's PATH."})
    return None


def _podman(program: str, is_chosen: bool) -> Engine:
    if os.geteuid() == 0:
        return Engine("podman", [program], [], [])
    store = engine_access.default_store("containers")
    settings = engine_access.in_home("XDG_CONFIG_HOME", "~/.config", "containers")
    # Asking it makes its store, which must be there before the first task if it is to be hidden.
    if not (is_chosen or any(map(os.path.isdir, [store, settings]))):
        raise _Unusable("Its user has never run it: run `podman info`, and restart the node.")
    info = _info("podman", [program])
    ids = info["host"].get("idMappings") or {}
    if min(len(ids.get(kind) or ()) for kind in ("uidmap", "gidmap")) < 2:
        raise _Unusable(
            "To unpack images, this user needs a range of ids in /etc/subuid and /etc/subgid. "
            "Add them, run `podman system migrate`, and restart the node."
        )
    return Engine("podman", [program], [], [info["store"]["graphRoot"], info["store"]["runRoot"]])


def _docker(program: str, is_chosen: bool) -> Engine | None:
    """If it is chosen, it may start after the node."""
    socket = _docker_socket()
    if not is_chosen and not os.access(socket, os.W_OK):
        return None
    if not is_chosen and _is_in_a_container():
        raise _Unusable(
            "The node is in a container. If Docker is in it too, give --container-engine."
        )
    if not socket.startswith("/"):  # An engine elsewhere could not reach a run's folders.
        raise _Unusable("Docker must run on this machine, so DOCKER_HOST must begin with unix://.")
    command, stores = [program, f"--host=unix://{socket}"], []
    with suppress(_Unusable, OSError):
        if Path(socket).stat().st_uid == os.geteuid() != 0:
            stores = [_info("docker", command)["DockerRootDir"]]
    return Engine("docker", command, [], stores)


def _info(kind: str, command: list[str]) -> Any:
    from trigger.runner.containers import engine

    try:
        return engine.Engine(kind, command).info(ASKING_SECONDS)
    except (engine.EngineError, OSError, ValueError) as error:
        raise _Unusable(f"`{kind} info` fails: {str(error).splitlines()[-1]}") from None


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
    if host := os.environ.get("DOCKER_HOST"):
        return host.removeprefix("unix://")
    own, shared = str(engine_access.runtime_folder() / "docker.sock"), engine_access.DOCKERS_SOCKET
    may_share = os.geteuid() == 0 or engine_access.is_in_dockers_group()
    usable = (place for place in (own, shared) if os.access(place, os.W_OK))
    return next(usable, shared if may_share else own)


def _is_in_a_container() -> bool:
    """Docker's socket then leads to the host's engine, whose containers the node cannot see."""
    return any(Path(sign).exists() for sign in _SIGNS_OF_A_CONTAINER)
